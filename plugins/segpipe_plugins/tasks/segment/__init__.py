"""`task` is the plugin, and `options` its options. `problem` solves one image at the scale that
`detail` chooses, and `outputs` makes its files. The folders hold what only some presets need.
"""
