# Noisy points moved onto piecewise smooth curves, with sharp corners.
inputs: ../sample_images/geometry/curves.csv
task: smooth
data_term: tangent
regularizers:
  curvature: {weight: 4, truncation: 0.5, power: 2}
solver:
  local_expansion: {moves: 56}
