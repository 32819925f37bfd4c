# Noisy points moved onto piecewise smooth surfaces, with their normals and sharp creases.
extends: curves
inputs: ../sample_images/geometry/surfaces.ply
data_term:
  tangent: {dimensions: 3}
