"""Linear predictors, for lossless and near-lossless coding. A block's label is its predictor.

`search` chooses them, `residuals` codes the pixels under them, and `method` ties the two together.
"""
