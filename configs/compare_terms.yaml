# Three data terms under the regions codec, one of them a local plugin, in one rate-distortion plot.
extends: rate_distortion
inputs: ../sample_images/chelsea.png
plugins: [plugins/cauchy.py]
codecs: [regions, jpeg]
sweep:
  data_term: [gaussian, histogram, cauchy]
