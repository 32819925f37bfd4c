# Figure: K-means against PEARL at three label costs, on the plain energy.
inputs: ../sample_images/geometry/lines.csv
task: fit
data_term:
  one_of: {line: {sigma: 0.005}, outliers: {extra: -2}}
solver:
  pearl: {sources: [samples], proposals: 1000, refits: 1}
variants:
  K-means with 5 lines: {solver: {kmeans: {k: 5, start: samples}}}
  PEARL at 30 bits: {regularizers: {label_cost: {cost: 30}}}
  PEARL at 100 bits: {regularizers: {label_cost: {cost: 100}}}
  PEARL at 195 bits: {regularizers: {label_cost: {cost: 195}}}
