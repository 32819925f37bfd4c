# Figure: the M-estimator at three sigmas: too small, about right, and too large.
inputs: ../sample_images/geometry/one_line.csv
task: fit
data_term:
  one_of: [line, outliers]
solver:
  m_estimator: {annealing: 0}
sweep:
  solver.m_estimator.sigma: [0.001, 0.03, 1]
