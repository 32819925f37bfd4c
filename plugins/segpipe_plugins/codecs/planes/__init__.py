"""Regions with a plane each, for depth maps and other piecewise smooth data.

`search` finds the regions with the shared solver, and `method` codes them and their planes.
"""
