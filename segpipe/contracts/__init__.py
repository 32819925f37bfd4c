"""The six kinds of plugin. Each file is the reference for writing one."""
