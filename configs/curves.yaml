# Noisy points moved onto piecewise smooth curves, with sharp corners.
inputs: ../sample_images/geometry/curves.csv
task: smooth
data_term: tangent  # {tangent: {sigma: 0.03}} gives the noise
regularizers:
  curvature: {weight: 8, truncation: 0.5, power: 2, outlier: 0.15}
solver:
  local_expansion: {moves: 56}
