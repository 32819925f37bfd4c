"""Pictures, figures and scores."""
