task: largest
plugins: [largest.py]
data_term: gaussian
regularizers:
  potts: {weight: 8}
  label_cost: {cost: 500}
solver: pearl
