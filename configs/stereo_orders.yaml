# Figure: first-order smoothness (constant disparities with Potts) beside second-order.
extends: stereo
variants:
  first order:
    data_term:
      disparity: {slanted: false}
    regularizers:
      curvature: null
      potts: {weight: 4, floor: 0.1, cues: [{kind: step, of: lab, sigma: 0, weight: 1}]}
  second order: {}
