"""Finding the plain structure that the `segment` preset's regions miss."""
