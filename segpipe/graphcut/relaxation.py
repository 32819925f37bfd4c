"""The linear-programming relaxation, whose optimum no labelling can beat."""

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from segpipe.arrays import Ints
from segpipe.errors import SegpipeError
from segpipe.graphcut.graph import INDEX
from segpipe.graphcut.problem import Problem

MOST_VARIABLES = 500_000


def relax(problem: Problem) -> tuple[Ints, float]:
    """Returns each site's likeliest label, and the lower bound.

    The variables are x[p, l], each site's share of each label; y[S] >= sum of x[p, l] over l in S,
    for each subset; and those of the edges. A Potts edge has z[l] >= x[p, l] - x[q, l], at its
    weight each. An edge with tables has a plan z[a, b] that moves p's shares onto q's.
    """
    costs, graph, tables, label_costs = problem
    sites, count = costs.shape
    *ends, weights = graph.edges()
    edges, subsets = len(weights), len(label_costs.costs)
    variables = costs.size + subsets + edges * count ** (1 if tables is None else 2)
    if variables > MOST_VARIABLES:
        raise SegpipeError(
            f"the linear program would have {variables:,} variables, over the limit of "
            f"{MOST_VARIABLES:,}; use expansion, or fewer sites or labels"
        )
    each_label, each_site = sparse.eye_array(count), sparse.eye_array(sites, format="csr")
    p, q = (sparse.kron(each_site[end], each_label) for end in ends)
    membership = sparse.coo_array(
        (np.ones(len(label_costs.subsets)), (label_costs.subsets, label_costs.members())),
        shape=(subsets, count),
    )
    ones = np.ones((1, count))
    rows = [
        [sparse.kron(each_site, ones), None, None],
        [
            sparse.kron(each_site, membership),
            -sparse.kron(np.ones((sites, 1)), sparse.eye_array(subsets)),
            None,
        ],
    ]
    if tables is None:
        edge_costs = weights[:, 0].repeat(count)
        rows.append([p - q, None, -sparse.eye_array(edges * count)])
    else:
        edge_costs = np.tensordot(weights, np.vstack([1 - np.eye(count)[None], tables]), 1).ravel()
        for shares, margin in (
            (p, sparse.kron(each_label, ones)),
            (q, sparse.kron(ones, each_label)),
        ):
            rows.append([shares, None, -sparse.kron(sparse.eye_array(edges), margin)])
    matrix = sparse.block_array(rows, format="csr")
    least = costs.min(axis=1, keepdims=True).astype(float)
    objective = np.concatenate([(costs - least).ravel(), label_costs.costs, edge_costs])
    allowed = np.isfinite(objective)
    unit = np.median(objective[allowed & (objective > 0)]) if (objective[allowed] > 0).any() else 1
    equal = np.arange(matrix.shape[0]) < sites
    equal[sites * (1 + subsets) :] = tables is not None
    result = linprog(
        np.where(allowed, objective, 0) / unit,
        A_ub=matrix[~equal],
        b_ub=np.zeros((~equal).sum()),
        A_eq=matrix[equal],
        b_eq=np.arange(equal.sum()) < sites,
        bounds=np.column_stack([np.zeros(variables), allowed]),
    )
    if not result.success:
        raise SegpipeError(f"the linear program was not solved: {result.message}")
    labels = result.x[: costs.size].reshape(costs.shape).argmax(axis=1).astype(INDEX)
    return labels, float(result.fun * unit + least.sum())
