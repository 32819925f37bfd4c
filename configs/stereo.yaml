# Sub-pixel disparity from a rectified pair, with slanted planes (second-order smoothness).
pairs: [[../sample_images/geometry/room_left.jpg, ../sample_images/geometry/room_right.jpg]]
task: stereo
data_term: disparity  # {disparity: {max_disparity: 64}} gives the range
regularizers:
  curvature:
    weight: 8
    truncation: 1
    floor: 0.1
    cues: [{kind: step, of: lab, sigma: 0, weight: 1}]
solver:
  local_expansion: {moves: 150}
