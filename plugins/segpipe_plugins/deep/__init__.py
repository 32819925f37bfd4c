"""Learned features. Only `network` imports the libraries of the `deep` extra, on first use."""
