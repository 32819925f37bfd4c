"""The label-cost paper's compression scheme, with real bytes.

`search` chooses the regions and the simplified image, `stream` codes them; `codec` is the plugin.
"""
