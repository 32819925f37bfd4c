"""`task` is the plugin, `problem` solves one image, and `detail` chooses its scale."""
