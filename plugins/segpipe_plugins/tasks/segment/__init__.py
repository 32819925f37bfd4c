"""`task` is the plugin, `problem` solves one image at the scale that `detail` chooses, and
`outputs` makes its files. `plain` finds the classes of colour that regions miss, with `survey`,
`palette` and `flat`.
"""
