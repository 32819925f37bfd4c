"""`task` is the plugin, `features` finds points in images, and `result` is what it makes."""
