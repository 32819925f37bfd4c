# The planes of a point cloud.
inputs: ../sample_images/geometry/house.ply
task:
  fit: {distinct: true, working_size: 8000}
data_term:
  one_of:
    plane:
      noise: student
      freedom: 6
      reweightings: 1
      least_noise: 0.0003
      most_noise: 0.05
      rate: 1
    outliers: {rate: 1, extra: 0.5}
regularizers:
  potts: {weight: 0.5, nearest: 6}
  label_cost: {cost: bic, factor: 4}
solver:
  pearl:
    sources: [neighbourhoods, halves, pairs]
    proposals: 150
    refits: 3
    probation: 0.3
    iterations: 30
    patience: 1
    least_saving: 50
