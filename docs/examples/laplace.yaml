task: segment
plugins: [laplace.py]
data_term:
  laplace: {spread: 6}
regularizers:
  potts: {weight: 4}
  label_cost: {cost: 500}      # or bic, aic: from the model's number of parameters
solver: pearl
