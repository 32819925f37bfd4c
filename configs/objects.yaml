# Count and measure nuclei, grains or particles, bright or dark, with no size or threshold given.
inputs: ../sample_images/microscopy/nuclei.png
task:
  segment:
    detail: 1  # 2 splits more and keeps fainter objects; 0.5 joins more
data_term:
  blob:
    features: values  # as the file has them, with no range to clip them
    polarity: auto    # or bright, or dark
regularizers: [seams, object_cost]
solver: watershed
