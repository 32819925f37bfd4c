"""Coding pixels exactly, for the methods that share it.

`values` codes one number. `repeats` codes whole pixels that recur, and falls back on `values`.
`table` lists the values or colours that an image uses, so that pixels become dense indices.
"""
