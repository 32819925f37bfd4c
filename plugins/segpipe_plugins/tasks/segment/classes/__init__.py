"""The models that a batch shares, and the blocks of a large image, for the `classes` preset."""
