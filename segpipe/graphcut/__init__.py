"""Minimising an energy over a fixed set of labels. `multilevel.solve` is the way in."""
