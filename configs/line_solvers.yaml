# Figure: many lines at low and at high noise, by four solvers.
extends: lines
inputs: [../sample_images/geometry/lines.csv, ../sample_images/geometry/noisy_lines.csv]
variants:
  sequential RANSAC:
    regularizers: {label_cost: null}
    solver: {sequential_ransac: {threshold: 0.015, least_inliers: 30}}
  J-linkage:
    regularizers: {label_cost: null}
    solver: {j_linkage: {threshold: 0.015, least_inliers: 20}}
  Hough modes:
    regularizers: {label_cost: null}
    solver: {hough: {threshold: 0.015, least_inliers: 30}}
  PEARL: {}
