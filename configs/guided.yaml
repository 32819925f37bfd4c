# Regions from strokes, a box or a network's probabilities, along the image's own boundaries.
inputs: ../sample_images/coffee.png
example:  # only for that input
  task:
    segment: {box: [70, 10, 490, 395]}
task:
  segment: {working_size: 38600, sharpen: true}
data_term:
  histogram: {features: lab, clusters: 64, weight: 0.3}
regularizers:
  seeds: {}
  box: {}
  probabilities: {}
  potts:
    weight: 80
    for_sites: 38600
    floor: 0.001
    cues:
      - {kind: gradient, of: lab, sigma: 0, weight: 0.35}
      - {kind: gradient, of: chroma, sigma: 1, weight: 0.27}
      - {kind: step, of: grey, sigma: 0, weight: 0.43}
      - {kind: step, of: lab, sigma: 1, weight: 0.32}
      - {kind: histogram, of: lab, sigma: 2, weight: 0.32, snap: true}
      - {kind: histogram, of: lab, sigma: 4, weight: 0.65, snap: true}
solver:
  pearl: {sources: [], iterations: 1}
