"""Palette colours, for screenshots and graphics. A pixel's label is its colour.

`search` chooses the colours and labels; `method` codes them as pixels that recur.
"""
