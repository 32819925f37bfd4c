# Rigid bodies, from points tracked over many frames.
inputs: ../sample_images/geometry/trajectories.csv
task:
  fit: {distinct: true, working_size: 3000}
data_term:
  one_of:
    rigid_motion:
      noise: student
      freedom: 12
      reweightings: 1
      usual_noise: 0.0013
      least_noise: 0.0004
      extent: 0.3
      extent_points: 600
      rate: 0.3
    outliers: {rate: 0.3, extra: 10}
regularizers:
  potts: {weight: 10, nearest: 6}
  label_cost: {cost: 250, for_sites: 300}
solver:
  pearl:
    sources: [neighbourhoods, halves, pairs]
    proposals: 100
    refits: 2
    iterations: 30
    patience: 3
    least_saving: 8
