# Rigid bodies that move between two views, each with its fundamental matrix.
inputs: ../sample_images/geometry/motions.csv
task:
  fit: {distinct: true, working_size: 3000}
data_term:
  one_of:
    fundamental:
      noise: student
      freedom: 3.5
      reweightings: 1
      usual_noise: 0.005
      most_noise: 0.009
      extent: 0.65
      extent_points: 400
      rate: 0.65
    outliers: {rate: 0.65, extra: -0.7}
regularizers:
  potts: {weight: 2, nearest: 5, mutual: true}
  label_cost: {cost: bic, factor: 1.4}
solver:
  pearl:
    sources: [neighbourhoods, halves, pairs]
    proposals: 30
    refits: 2
    iterations: 30
    patience: 1
    least_saving: 30
