# EM with a Potts term, which also writes each pixel's confidence.
inputs: ../sample_images/coffee.png
task:
  segment: {working_size: 160000}
data_term:
  gaussian: {features: lab}
regularizers:
  potts: {weight: 2, contrast: true, floor: 0.2}
solver:
  em: {k: 5, iterations: 20}
