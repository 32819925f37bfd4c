# Regions as a person would draw them, with no tuning.
inputs: ../sample_images/coffee.png
task:
  segment:
    detail: 1            # 2 is finer, 0.5 coarser; or ask for `regions: 10`
    adapt: 0.2           # 0 holds the strength fixed across a batch
    working_size: 38600  # boundaries are then placed at full size
    sharpen: true
    plain: true          # print, pores and many small things are labelled at full size
data_term:
  - histogram: {features: lab, width: 14}
  - histogram: {features: texture, clusters: 16, weight: 0.2}
regularizers:
  potts:
    weight: 7000
    for_sites: 38600
    floor: 0.0001
    level: 1.8
    centre: 1
    cues:
      - {kind: gradient, of: lab, sigma: 0, weight: 0.65}
      - {kind: gradient, of: chroma, sigma: 1, weight: 0.5}
      - {kind: step, of: grey, sigma: 0, weight: 0.8}
      - {kind: step, of: lab, sigma: 1, weight: 0.6}
      - {kind: histogram, of: lab, sigma: 2, weight: 0.6, snap: true}
      - {kind: histogram, of: lab, sigma: 4, weight: 1.2, snap: true}
      - {kind: histogram, of: texture, clusters: 16, sigma: 4, weight: 0.75, snap: true}
      - {kind: gradient, of: texture, sigma: 1, weight: 0.3, snap: true}
  label_cost: {cost: 600, for_sites: 38600}
solver:
  pearl: {start: merging, cells: 1200, sources: [pieces, colours], iterations: 2, band: 0}
