import itertools
from pathlib import Path

import cv2
import numpy as np
import pytest
from fitting_scenes import round_or_square
from plyfile import PlyData
from scenes import photograph

from segpipe import SegpipeError, fit, stereo
from segpipe.graphcut import fusion
from segpipe.graphcut.moves import Effort
from segpipe.grids import grid_edges

PRESETS = {2: "curves", 3: "surfaces"}


def pair(height=90, width=140):
    """A slanted wall behind a box: both views, and the left one's disparity."""
    rows, columns = np.indices((height, width), np.float32)
    wall, box = np.random.default_rng(0).uniform(0, 255, (2, height, width, 3)).astype("f4")
    wall = cv2.GaussianBlur(wall, (0, 0), 1)
    box = cv2.GaussianBlur(box, (0, 0), 1) * (1.4, 0.6, 0.6)

    def within(across):
        return (abs(rows - 45) < 20) & (abs(across - 80) < 20)

    behind = cv2.remap(wall, (columns + 3 + 0.04 * rows) / 0.98, rows, cv2.INTER_CUBIC)
    right = np.where(within(columns + 16)[..., None], np.roll(box, -16, axis=1), behind)
    views = np.where(within(columns)[..., None], box, wall), right
    truth = np.where(within(columns), 16, 3 + 0.04 * rows + 0.02 * columns)
    return *(view.clip(0, 255).astype(np.uint8) for view in views), truth


@pytest.mark.parametrize("submodular", [True, False])
def test_a_fusion_is_the_best_where_a_cut_can_say_and_never_worse(monkeypatch, submodular):
    monkeypatch.setattr(fusion, "EFFORT", Effort())
    rng, edges = np.random.default_rng(0), grid_edges((3, 3))
    choices = np.array(list(itertools.product((0, 1), repeat=9)))
    for _ in range(40):
        rises, costs = rng.normal(size=9), rng.random((2, 2, len(edges)))
        costs[0, 1] += submodular * np.maximum(
            costs[0, 0] + costs[1, 1] - costs[1, 0] - costs[0, 1], 0
        )
        energies = choices @ rises + costs[
            *choices[:, edges].transpose(2, 0, 1), range(len(edges))
        ].sum(axis=1)
        pairs = fusion.PairCosts(costs[0, 0], costs[1, 0], costs[0, 1], costs[1, 1])
        taken = fusion.Fuser(9, edges).fuse(rises, pairs)
        assert (
            energies[taken @ 2 ** np.arange(9)[::-1]]
            <= (energies.min() if submodular else energies[0]) + 1e-9
        )


@pytest.mark.parametrize("dimensions", PRESETS)
def test_a_round_shape_loses_its_noise_and_keeps_its_size(dimensions):
    scene = round_or_square(dimensions, False, outliers=0.1)
    points, inliers = scene[:, :-1], scene[:, -1] > 0
    result = fit(points, PRESETS[dimensions])
    radii = np.linalg.norm(result.points[inliers], axis=1)
    assert abs(radii.mean() - 1) < 0.005 and radii.std() < 0.01 and len(result.models) == 1
    assert np.median((result.normals * points).sum(axis=1)[inliers]) > 0.98
    far = abs(np.linalg.norm(points, axis=1) - 1) > 0.2
    assert not result.labels[far].any() and np.array_equal(result.points[far], points[far])
    assert np.all(np.diff([float(parts) for parts in result.history]) <= 1e-3)


@pytest.mark.parametrize(("dimensions", "count"), [(2, 1500), (2, 30_000), (3, 5000)])
def test_corners_and_edges_stay_sharp(dimensions, count):
    result = fit(
        round_or_square(dimensions, True, count, noise=0.02)[:, :-1] * 50 + 1e6, PRESETS[dimensions]
    )
    moved = (result.points - 1e6) / 50
    near = (np.sort(abs(moved))[:, -2] > 0.9) & (result.labels > 0)
    assert len(result.models) == 2 * dimensions
    assert np.mean(abs(result.normals[near]).max(axis=1) > 0.97) > 0.9
    assert np.median(abs(abs(moved[near]).max(axis=1) - 1)) < 0.008


def test_a_surface_is_written_with_its_normals(cli):
    np.save("ball.npy", round_or_square(3, False, 600, noise=0.01)[:, :3])
    assert cli("run", "surfaces", "ball.npy", "-o", "a").status == 0
    ball = PlyData.read("a/ball/surface.ply")["vertex"]
    assert np.median(sum(ball[axis] * ball[f"n{axis}"] for axis in "xyz")) == pytest.approx(
        1, abs=0.02
    )


@pytest.mark.parametrize("most", [24, None])
def test_slants_steps_and_occlusions_are_found(most):
    left, right, truth = pair()
    result, hidden = stereo(left, right // 5 * 4 + 10, most), np.s_[28:62, 52:60]
    errors = abs(result.disparity - truth)[~result.occluded]
    assert np.median(errors) < 0.12 and np.mean(errors > 1) < 0.02
    assert result.occluded[hidden].mean() > 0.8 and result.occluded[:, 20:].mean() < 0.06


def test_planes_from_half_the_size_need_hardly_any_further_move():
    left, right, truth = (each[:89, :139] for each in pair())
    solver = {"local_expansion": {"later_moves": 1}}
    config = {"extends": "stereo", "task": {"stereo": {"coarsest": 5000}}, "solver": solver}
    result = stereo(left, right, 24, config=config)
    assert len(result.history) == 1
    assert np.median(abs(result.disparity - truth)[~result.occluded]) < 0.2


def test_first_order_gives_whole_disparities_and_the_pfm_holds_them(cli):
    *views, truth = pair()
    for name, view in zip("lr", views, strict=True):
        cv2.imwrite(f"{name}.png", view)
    assert cli("run", "stereo_orders", "l.png", "r.png", "-o", "a").status == 0
    first, second = (cv2.imread(path, -1) for path in sorted(Path("a/l").glob("*/disparity.pfm")))
    assert np.mean(first % 1 == 0) > 0.98
    assert np.median(abs(second - truth)) < 0.12 < np.median(abs(first - truth)) < 0.4


def test_what_is_no_rectified_pair_is_refused_by_name():
    left, right, _ = pair()
    with pytest.raises(SegpipeError, match="different sizes, 140x90 and 600x400"):
        stereo(left, photograph())
    with pytest.raises(SegpipeError, match="left view first"):
        stereo(right, left)
    with pytest.raises(SegpipeError, match="must be above"):
        stereo(left, right, 0)
    with pytest.raises(SegpipeError, match="at least 12"):
        fit(np.eye(2), "curves")
