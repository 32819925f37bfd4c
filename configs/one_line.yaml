# Figure: one line among outliers, by least squares, least absolute error and RANSAC.
inputs: ../sample_images/geometry/one_line.csv
task: fit
data_term:
  one_of: [line, outliers]
variants:
  least squares: {data_term: {line: {error: vertical}}, solver: direct}
  total least squares: {data_term: line, solver: direct}
  median line: {data_term: {line: {error: absolute}}, solver: direct}
  RANSAC: {solver: {ransac: {threshold: 0.025}}}
