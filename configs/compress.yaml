# One .sgp file for each image, by regions with a colour histogram each.
inputs: ../sample_images/coffee.png
task:
  compress: {lambda: 0.01}  # bits for each unit of squared error; null is lossless
codecs: regions
data_term:
  histogram: {width: 8}
regularizers:
  potts: {weight: 1.5}      # about what the file spends on an edge of a boundary
  label_cost: {cost: 200}
solver:
  pearl: {proposals: 48, iterations: 3}
