"""`task` is the plugin, `detail` chooses its scale, and `result` is what it makes."""
