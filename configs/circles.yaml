# Circles among points or an image's edges.
inputs: ../sample_images/geometry/circles.csv
task:
  fit: {distinct: true, working_size: 2000}
data_term:
  one_of:
    circle:
      usual_noise: 0.005
      most_noise: 0.06
      extent: 1
      rate: 1
    outliers: {rate: 1, extra: 1.2}
regularizers:
  label_cost: {cost: bic, factor: 3.3}
solver:
  pearl:
    sources: [samples, pairs]
    proposals: 5000
    refits: 4
    extensions: 2400  # only for shapes of five or more points, such as an ellipse
    iterations: 30
    patience: 3
    least_saving: 4
