extends: segment
plugins: [redness.py]
data_term:
  histogram: {features: [grey, redness]}
