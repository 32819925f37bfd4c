# One .sgp file for each image, by whichever method describes it in the fewest bits.
inputs: ../sample_images/coffee.png
task: compress  # lossless; or {compress: {psnr: 38}}, or bpp, or lambda
codecs: mdl
# Only the `regions` codec minimises this energy.
data_term:
  histogram: {width: 4}
regularizers:
  potts: {weight: 3}
  label_cost: {cost: 60}
solver:
  pearl: {proposals: 64, iterations: 2, cells: 16000}
