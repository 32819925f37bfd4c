# Figure: lines with differing noise, under one sigma for all and with one for each.
extends: lines
inputs: ../sample_images/geometry/mixed_noise.csv
sweep:
  data_term.one_of.line.sigma: [0.004, 0.025, null]
