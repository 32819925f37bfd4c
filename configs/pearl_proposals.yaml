# Figure: PEARL's final energy against its number of proposals, in chart.png.
extends: lines
task:
  fit: {chart: energy}
solver:
  pearl: {sources: [samples], refits: 2, iterations: 2}
sweep:
  solver.pearl.proposals: [3, 10, 30, 100, 300, 1000]
  seed: [0, 1, 2]
