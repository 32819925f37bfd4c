# Regions as a person would draw them, with DINOv2's help. It needs: pip install 'segpipe[deep]'
extends: segment
task:
  segment: {adapt: 0.3}
features:
  dinov2: {axes: own, channels: 32, snap: true, bandwidth: 35}
data_term:
  - histogram: {features: lab, width: 14, weight: 0.33}
  - gaussian: {features: dinov2, covariance: none, sigma: 15.5}
regularizers:
  potts:
    weight: 2600
    floor: 0.0009
    level: 1.4
    centre: 0.57
    cues:
      - {kind: gradient, of: lab, sigma: 0, weight: 0.36}
      - {kind: gradient, of: chroma, sigma: 1, weight: 0.27}
      - {kind: step, of: grey, sigma: 0, weight: 0.44}
      - {kind: step, of: lab, sigma: 1, weight: 0.33}
      - {kind: histogram, of: lab, sigma: 2, weight: 0.33, snap: true}
      - {kind: histogram, of: lab, sigma: 4, weight: 0.66, snap: true}
      - {kind: histogram, of: texture, clusters: 16, sigma: 4, weight: 0.4, snap: true}
      - {kind: gradient, of: texture, sigma: 1, weight: 0.16, snap: true}
      - {kind: gradient, of: dinov2, sigma: 0, weight: 0.1}
  label_cost: {cost: 700}
