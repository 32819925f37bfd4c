"""A napari widget over `segpipe.prepare`. It needs the `napari` extra."""
