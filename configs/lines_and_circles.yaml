# Two kinds of model competing in one scene, each with its own label cost.
extends: circles
inputs: ../sample_images/geometry/lines_and_circles.csv
data_term:
  one_of:
    line: {usual_noise: 0.005, most_noise: 0.1, extent: 1, rate: 1}
    circle: {usual_noise: 0.005, most_noise: 0.06, extent: 1, rate: 1}
    outliers: {rate: 1, extra: 1.1}
regularizers:
  label_cost: {cost: {line: 50, circle: 60}}
