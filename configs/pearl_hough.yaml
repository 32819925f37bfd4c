# Figure: PEARL's first proposals and final models in Hough space.
extends: lines
solver:
  pearl: {sources: [samples, pairs], proposals: 1000, refits: 1, iterations: 15, patience: 3}
sweep:
  task.fit.show: [proposals, hough]
