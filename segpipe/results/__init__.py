"""What the short functions return, and the tables and pictures that come of it."""
