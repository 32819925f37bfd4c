# Phases, tissues, ink or land cover: a few classes of values, at full resolution.
inputs: ../sample_images/microscopy/phases.tif
task:
  segment:
    classes: null  # their number; by default the label cost chooses it
    models: null   # or their means, or an earlier run's models.json
data_term:
  shaded: {features: values}  # in the file's own units
regularizers:
  potts: {weight: 1.5, planar: 1.4, bypass: 0.3}
  label_cost: {cost: 15000, for_sites: 1000000}
solver: classify
