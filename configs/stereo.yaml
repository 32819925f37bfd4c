# Sub-pixel disparity from a rectified pair, with slanted planes (second-order smoothness).
pairs: [[../sample_images/geometry/room_left.jpg, ../sample_images/geometry/room_right.jpg]]
task: stereo
data_term: disparity  # {disparity: {max_disparity: 64}} gives the range
regularizers:
  curvature: {weight: 0.65, truncation: 0.8, kink: 0.07, contrast: true, floor: 0.1}
solver:
  local_expansion: {moves: 110, later_moves: 50}
