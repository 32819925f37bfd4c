"""A config and its inputs as jobs, and their results as a folder."""
