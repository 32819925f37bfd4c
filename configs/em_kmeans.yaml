# Figure: EM against K-means with the wrong number of lines, and sparse EM against label costs.
inputs: ../sample_images/geometry/lines.csv
task: fit
data_term:
  one_of: {line: {most_noise: 0.01, extent: 1}, outliers: {}}
variants:
  EM with 4: {solver: {em: {k: 4}}}
  K-means with 4: {solver: {kmeans: {k: 4}}}
  EM with 7: {solver: {em: {k: 7}}}
  K-means with 7: {solver: {kmeans: {k: 7}}}
  sparse EM from 50: {solver: {sparse_em: {start: samples, sparsity: 12}}}
  label costs:
    regularizers: {label_cost: {cost: 130}}
    solver: {pearl: {sources: [samples], proposals: 50, refits: 3, patience: 3}}
