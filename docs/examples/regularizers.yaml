task: segment
plugins: [regularizers.py]
data_term: gaussian
regularizers:
  shadows: {weight: 30}
  steps: {weight: 0.3}
  label_cost: {cost: 2000}
solver: pearl
