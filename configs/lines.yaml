# Line segments among points or an image's edges, with no count and no threshold.
inputs: ../sample_images/geometry/lines.csv
task:
  fit: {distinct: true, working_size: 3000}
data_term:
  one_of:
    line:
      usual_noise: 0.005
      most_noise: 0.1
      extent: 1
      extent_points: 1200
      rate: 1
    outliers: {rate: 1, extra: 1.1}
regularizers:
  label_cost: {cost: bic, factor: 3.45}
solver:
  pearl:
    sources: [samples, pairs, halves]
    proposals: 2400
    refits: 6
    iterations: 30
    patience: 3
    least_saving: 4
