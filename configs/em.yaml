# Colour and texture by expectation-maximisation, with 2 to 5 models.
inputs: ../sample_images/coffee.png
task:
  segment: {working_size: 60000}
data_term:
  gaussian: {features: [lab, texture, position], sigma: 3}
solver: em
sweep:
  solver.em.k: [2, 3, 4, 5]
