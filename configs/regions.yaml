# The label-cost paper's compression: regions with a colour histogram each, or with your data term.
extends: compress
task:
  compress: {lambda: 0.01}  # bits for each unit of squared error; null is lossless
codecs: regions
