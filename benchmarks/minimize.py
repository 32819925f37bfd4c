"""Time `segpipe.minimize` beside bkgco, the label-cost paper's C++, and PyMaxflow's own expansion.

python benchmarks/minimize.py [PART]...

The parts are main, others, families, other-families, search, small, memory and scaling.
"""

import sys
from pathlib import Path

import bkgco
import numpy as np
from labelling_problems import (
    FAMILIES,
    OTHER_FAMILIES,
    OTHERS,
    PROBLEMS,
    Problem,
    colour,
    grid_edges,
    lines,
    volume,
)
from maxflow import fastmin
from measuring import in_new_process, megabytes, table, timed
from random_energies import random_energy
from skimage import data

import segpipe


def ours(problem, exact=False):
    costs, potts, edges, label_cost, metric = problem
    return float(segpipe.minimize(costs, potts, edges, label_cost, exact, metric=metric).energy)


def label_table(problem):
    count = problem.costs.shape[-1]
    return 1 - np.eye(count, dtype=np.int32) if problem.metric is None else problem.metric


def peer_setup(problem):
    *shape, count = problem.costs.shape
    if problem.edges is None and len(shape) == 2:
        peer = bkgco.GCO.grid(shape, count).set_data_cost(problem.costs)
        peer.set_smooth_cost(label_table(problem) * problem.potts)
    else:
        edges = grid_edges(shape) if problem.edges is None else problem.edges
        peer = bkgco.GCO(np.prod(shape), count).set_data_cost(problem.costs.reshape(-1, count))
        peer.set_smooth_cost(label_table(problem))
        weights = np.full(len(edges), problem.potts, np.int32)
        peer.set_neighbors((edges[:, 0].copy(), edges[:, 1].copy()), weights)
    return peer.set_label_cost(problem.label_cost) if problem.label_cost else peer


def peer(problem):
    return peer_setup(problem).expansion()


def peer_time_to(energy, problem):
    """How long bkgco's moves, label by label, take to reach an energy; or all that they take."""
    solver, seconds = timed(peer_setup, problem)
    count, idle, move = problem.costs.shape[-1], 0, 0
    while idle < count and solver.compute_energy() > energy:
        improved, took = timed(solver.alpha_expansion, move % count)
        seconds, idle, move = seconds + took, 0 if improved else idle + 1, move + 1
    return seconds


def pymaxflow(problem):
    costs = problem.costs.astype(float)
    pairs = label_table(problem) * float(problem.potts)
    return fastmin.energy_of_grid_labeling(costs, pairs, fastmin.aexpansion_grid(costs, pairs))


def compare(problems):
    table(
        "Problem", "Sites x labels", "bkgco", "Default", "To the same energy", "Exact", "PyMaxflow"
    )
    speeds, energies = [], []
    for name, make in problems.items():
        problem = make()
        ours(problem)  # Compiles the kernels.
        reference, seconds = timed(peer, problem)
        quick, quick_time = timed(ours, problem, repeats=3)
        exact, exact_time = timed(ours, problem, exact=True)
        same = peer_time_to(quick, problem) / quick_time
        plain = ""
        if problem.edges is None and not problem.label_cost:
            energy, took = timed(pymaxflow, problem)
            plain = f"{seconds / took:.1f}x, {energy / reference:.4f}"
        speeds.append((seconds / quick_time, same, seconds / exact_time))
        energies.append((quick / reference, exact / reference))
        count = problem.costs.shape[-1]
        print(
            f"| {name} | {problem.costs.size // count:,} x {count} | {seconds:.2f} s "
            f"| {speeds[-1][0]:.0f}x, {energies[-1][0]:.4f} | {same:.0f}x "
            f"| {speeds[-1][2]:.1f}x, {energies[-1][1]:.4f} | {plain} |"
        )
    mean, worst = np.exp(np.log(speeds).mean(axis=0)), np.max(energies, axis=0)
    print(
        f"| **Geometric mean, worst energy** | | | **{mean[0]:.1f}x, {worst[0]:.4f}** "
        f"| **{mean[1]:.1f}x** | **{mean[2]:.1f}x, {worst[1]:.4f}** | |"
    )


def families(problems):
    table("Problem", "Sites x labels", "bkgco", "Default", "Exact", "Default over exact")
    figures = []
    for name, make in problems.items():
        problem = make()
        ours(problem)
        reference, seconds = timed(peer, problem)
        quick, quick_time = timed(ours, problem, repeats=3)
        exact, exact_time = timed(ours, problem, exact=True, repeats=3)
        figures.append((seconds / quick_time, seconds / exact_time, quick / exact))
        count = problem.costs.shape[-1]
        print(
            f"| {name} | {problem.costs.size // count:,} x {count} | {seconds:.2f} s "
            f"| {figures[-1][0]:.1f}x, {quick / reference:.4f} "
            f"| {figures[-1][1]:.1f}x, {exact / reference:.4f} | {quick / exact:.4f} |"
        )
    mean, worst = np.exp(np.log(figures).mean(axis=0)), np.max(figures, axis=0)
    print(
        f"| **Geometric mean, worst energy** | | | **{mean[0]:.1f}x** | **{mean[1]:.1f}x** "
        f"| **{worst[2]:.4f}** |"
    )


def search():
    """The default's worst energies over `exact`'s, on seeds that no constant was tuned on."""
    for seeds, sites in (range(5000, 5500), (400, 20_000)), (range(6000, 6100), (20_000, 100_000)):
        found = []
        for seed in seeds:
            energy, description = random_energy(seed, sites)
            quick, exact = (float(segpipe.minimize(**energy, exact=e).energy) for e in (0, 1))
            found.append((quick / exact if exact else 1 + quick, seed, description))
        over = sum(ratio > 1.01 for ratio, *_ in found)
        print(f"{sites[0]:,} to {sites[1]:,} sites: {over} of {len(found)} are over 1.01.")
        for worst in sorted(found)[-3:]:
            print("{:.4f} at seed {}: {}".format(*worst))


def small():
    """Random costs on small grids, where the time goes on calls."""
    rng, lags = np.random.default_rng(0), []
    for side in 2, 3, 5, 8, 12, 17, 25, 40:
        for count in 2, 4, 10, 30, 100:
            for potts, label_cost in (10, 0), (40, 0), (10, 200), (40, 200):
                costs = rng.integers(100, size=(side, side, count), dtype=np.int32)
                problem = Problem(costs, potts, label_cost=label_cost)
                mine, theirs = (timed(solve, problem, repeats=5)[1] for solve in (ours, peer))
                lags.append((1000 * (mine - theirs), 1000 * theirs, side, count, potts, label_cost))
    print(f"Of {len(lags)} small problems, {sum(lag[0] > 1 for lag in lags)} lag by over 1 ms.")
    for lag in sorted(lags)[-3:]:
        print("{:+.2f} ms on {:.2f}: side {}, {} labels, potts {}, label cost {}".format(*lag))


def _peak_growth(solve, name):
    """The megabytes that one call adds to this process's peak. Linux only."""
    solve(colour(data.chelsea, 0.2, 2, 200))
    problem = PROBLEMS[name]()
    Path("/proc/self/clear_refs").write_text("5")
    before = megabytes("VmRSS:")
    solve(problem)
    return megabytes() - before


def memory():
    for name in filter(lambda name: "large" in name, PROBLEMS):
        mine, theirs = (in_new_process(_peak_growth, solve, name) for solve in (ours, peer))
        print(f"{name}: {mine:.0f} MB, bkgco {theirs:.0f} MB")


def scaling():
    """Ten times the sites: the same picture tiled, or a larger volume or scatter."""
    base = colour(data.coffee, 0.75, 4, 500)
    pairs = {
        "colour": (base, base._replace(costs=np.tile(base.costs, (2, 5, 1)), label_cost=500_000)),
        "volume": (volume(52), volume(112)),
        "lines": (lines(10_000), lines(100_000)),
    }
    for name, problems in pairs.items():
        usual, tenfold = (timed(ours, problem, repeats=5)[1] for problem in problems)
        print(
            f"{name}: {usual:.3f} s, and {tenfold / usual:.1f} times that for ten times the sites"
        )


if __name__ == "__main__":
    parts = {
        "main": lambda: compare(PROBLEMS),
        "others": lambda: compare(OTHERS),
        "families": lambda: families(FAMILIES),
        "other-families": lambda: families(OTHER_FAMILIES),
        "search": search,
        "small": small,
        "memory": memory,
        "scaling": scaling,
    }
    for part in sys.argv[1:] or parts:
        parts[part]()
