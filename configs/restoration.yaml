# Piecewise-constant restoration of a grey image, over 24 fixed levels.
inputs: ../sample_images/camera.png
task: segment
data_term:
  gaussian: {covariance: none, sigma: 16}
regularizers:
  truncated_linear: {weight: 0.06, truncation: 45}
solver:
  expansion: {levels: 24}
