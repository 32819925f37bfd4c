extends: circles
plugins: [ellipse.py]
data_term:
  one_of: [ellipse, outliers]
