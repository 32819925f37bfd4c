# Colour and texture by expectation-maximisation, with 2 to 5 models.
inputs: ../sample_images/coffee.png
task:
  segment: {working_size: 60000}
data_term:
  - gaussian: {features: lab, sigma: 5}
  - gaussian: {features: texture, covariance: diagonal, weight: 0.2}
  - gaussian: {features: position, weight: 0.5}
solver: em
sweep:
  solver.em.k: [2, 3, 4, 5]
