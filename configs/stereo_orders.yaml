# Figure: first-order smoothness (constant disparities with Potts) beside second-order.
extends: stereo
variants:
  first order:
    data_term:
      disparity: {slanted: false}
    regularizers:
      curvature: null
      potts: {weight: 0.8, contrast: true, floor: 0.05}
  second order: {}
