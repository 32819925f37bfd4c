# Regions as a person would draw them, with DINOv2's help. It needs: pip install 'segpipe[deep]'
extends: segment
task:
  segment: {plain: false}
features:
  dinov2: {axes: own, channels: 8, snap: true, bandwidth: 40}
data_term:
  - histogram: {features: lab, width: 14}
  - gaussian: {features: dinov2, covariance: none, sigma: 20}
regularizers:
  potts:
    weight: 6000
    floor: 0.0004
    level: 3
    centre: 0
    cues:
      - {kind: gradient, of: lab, sigma: 0, weight: 0.33}
      - {kind: gradient, of: chroma, sigma: 1, weight: 0.25}
      - {kind: step, of: grey, sigma: 0, weight: 0.4}
      - {kind: step, of: lab, sigma: 1, weight: 0.3}
      - {kind: histogram, of: lab, sigma: 2, weight: 0.25, snap: true}
      - {kind: histogram, of: lab, sigma: 4, weight: 0.5, snap: true}
      - {kind: histogram, of: texture, clusters: 16, sigma: 4, weight: 0.3, snap: true}
      - {kind: gradient, of: dinov2, sigma: 0, weight: 1.1}
  label_cost: {cost: 1300}
