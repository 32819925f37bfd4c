"""Sets of sites as the rows of a sparse matrix, which is how models are fitted in bulk."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from segpipe.arrays import Floats, Ints, Matrix

__all__ = ["by_label", "compact", "from_members", "stacked", "sums"]


def by_label(labels: Ints, count: int | None = None) -> Matrix:
    """A row for each label, with a one for each of its sites."""
    shape = (int(labels.max()) + 1 if count is None else count, len(labels))
    starts = np.arange(len(labels) + 1, dtype=np.int32)
    return sparse.csc_array((np.ones(len(labels)), labels.astype(np.int32), starts), shape)


def from_members(members: Sequence[Ints] | Ints, size: int) -> Matrix:
    """A row for each list of sites. The lists may overlap."""
    if isinstance(members, np.ndarray):
        starts = np.arange(len(members) + 1) * members.shape[1]
        sites = members.ravel()
    else:
        starts = np.cumsum([0, *map(len, members)])
        sites = np.concatenate([[], *members])
    indices = sites.astype(np.int32), starts.astype(np.int32)
    return sparse.csr_array((np.ones(len(sites)), *indices), (len(members), size))


def sums(groups: Matrix, values: Matrix) -> Floats:
    """Each group's weighted sum of rows, as a dense array."""
    if sparse.issparse(values):
        groups = sparse.csr_array(groups)
    total = groups @ values
    dense: Floats = total.toarray() if sparse.issparse(total) else total
    return dense


def compact(labels: Ints, pinned: int = 0) -> tuple[Ints, Ints]:
    """The labels in use or among the first `pinned`, and the labelling renumbered to those."""
    used = np.bincount(labels, minlength=pinned) > 0
    used[:pinned] = True
    return np.flatnonzero(used), (np.cumsum(used) - 1).astype(labels.dtype)[labels]


def stacked(parts: Sequence[Matrix]) -> Matrix:
    """All their rows, which stay dense if all are."""
    if any(map(sparse.issparse, parts)):
        return sparse.vstack([sparse.csr_array(part, dtype=float) for part in parts], format="csr")
    return np.vstack(parts)
