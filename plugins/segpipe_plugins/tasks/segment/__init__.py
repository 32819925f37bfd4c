"""`task` is the plugin, `detail` chooses its scale, and `result` is what it makes.

`plain` describes the image by classes of colour instead, with `survey`, `palette` and `flat`.
"""
