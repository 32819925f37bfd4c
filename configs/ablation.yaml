# What each regularizer does: the plain per-pixel energy, with and without them.
inputs: ../sample_images/coffee.png
task:
  segment: {working_size: 300000}
data_term: gaussian
solver:
  pearl: {sources: []}
variants:
  Chan-Vese:
    data_term:
      gaussian: {covariance: none}
    regularizers:
      potts: {weight: 40}
    solver:
      pearl: {proposals: 2, sources: []}
  smoothness only:
    regularizers:
      potts: {weight: 12}
  label costs only:
    regularizers:
      label_cost: {cost: 15000, for_sites: 150000}
  smoothness and label costs:
    regularizers:
      potts: {weight: 12}
      label_cost: {cost: 15000, for_sites: 150000}
