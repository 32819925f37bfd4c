"""The `segment` task: `task` is the plugin, `detail` chooses its scale, `result` is what it makes."""
