"""`task` is the plugin, `problem` solves one image at the scale that `detail` chooses, and
`outputs` makes its files.
"""
