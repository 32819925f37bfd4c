"""The parts of the `shaded` term.

`plateaus` samples the pixels that are no blends, `search` finds classes and a `light` among them,
`optics` allows for blur, and `calibration` refits all of that to a labelling.
"""
