# Figure: planes with label costs only, smoothness only and both, and by spectral clustering.
extends: homographies
task:
  fit: {join: null}
variants:
  label costs only: {regularizers: {potts: null}}
  smoothness only: {regularizers: {label_cost: null}}
  both: {}
  spectral clustering: {regularizers: {potts: null, label_cost: null}, solver: spectral}
