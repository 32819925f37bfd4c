# The planes of a scene, from two views or a table of matches.
pairs: [[../sample_images/geometry/room_left.jpg, ../sample_images/geometry/room_right.jpg]]
task:
  fit: {distinct: true, working_size: 3000, join: 0.018}
data_term:
  one_of:
    homography:
      noise: student
      freedom: 2.5
      reweightings: 1
      usual_noise: 0.002
      least_noise: 0.0004
      most_noise: 0.002
      extent: 0.25
      extent_points: 2000
      rate: 0.1
    outliers: {rate: 0.1, extra: 0}
regularizers:
  potts: {weight: 0.6, nearest: 7, mutual: true}
  label_cost: {cost: bic, factor: 3}
solver:
  pearl:
    sources: [neighbourhoods, halves, pairs]
    proposals: 110
    refits: 2
    probation: 0.55
    iterations: 30
    patience: 2
    least_saving: 8
