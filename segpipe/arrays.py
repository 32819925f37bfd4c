"""Names for the array types in signatures."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

__all__ = ["Array", "Bools", "Floats", "Ints", "Matrix"]

Array = NDArray[Any]  # An array of any type.
Floats = NDArray[np.floating[Any]]  # An array of floats of any precision.
Ints = NDArray[np.integer[Any]]  # An array of whole numbers of any width.
Bools = NDArray[np.bool_]  # An array of booleans.
Matrix = Any  # A two-dimensional array, dense or one of SciPy's sparse ones.
