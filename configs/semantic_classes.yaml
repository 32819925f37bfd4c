# The same kind of thing gets the same label across a folder of photographs. It needs segpipe[deep].
extends: classes
inputs: ../sample_images/chelsea.png
task:
  segment: {working_size: 38600}
features:
  dinov2: {channels: 384, snap: true, bandwidth: 35}
data_term:
  prototypes: {features: dinov2, sigma: 20}
regularizers:
  potts: {weight: 1, planar: 1, bypass: 0}
  label_cost: {cost: 6000, for_sites: 38600}
