# One .sgp file for each image, by regions with a colour histogram each.
inputs: ../sample_images/coffee.png
task:
  compress: {lambda: 0.01}  # bits for each unit of squared error; null is lossless
codecs: regions
data_term:
  histogram: {width: 4}
regularizers:
  potts: {weight: 3}
  label_cost: {cost: 60}
solver:
  pearl: {proposals: 64, iterations: 2}
