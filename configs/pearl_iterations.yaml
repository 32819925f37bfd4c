# Figure: PEARL iteration by iteration, over its first proposals.
extends: lines
task:
  fit: {show: proposals}
solver:
  pearl: {sources: [samples, pairs], proposals: 30, refits: 2, patience: 15}
sweep:
  solver.pearl.iterations: [1, 2, 3, 7, 15]
