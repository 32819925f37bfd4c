import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from fitting_scenes import facades, figures, house, moving_bodies, tracks
from PIL import Image
from scenes import photograph, rows_of
from scipy import optimize

from segpipe import SegpipeError, fit
from segpipe.report.scores import misclassification

SCENES = {
    "lines": figures(3, outliers=0.4),
    "circles": figures(0, 2, outliers=0.3),
    "planes": house(1500),
    "homographies": facades(4, 400, step=2),
    "motions": moving_bodies(),
    "trajectories": tracks(),
}
RNG = np.random.default_rng(0)
X = RNG.uniform(0, 10, 60)
SLOPE = np.column_stack([X, 2 * X + 1 + RNG.standard_t(2, 60)])


def solved(points, term, solver="direct"):
    return fit(points, {"task": "fit", "data_term": term, "solver": solver})


def slope_and_intercept(model):
    return np.array([-model["normal"][0], model["offset"]]) / model["normal"][1]


def distances(model, points):
    """From the described model alone."""
    if "normal" in model:
        return abs(points @ model["normal"] - model["offset"])
    if "radius" in model:
        return abs(np.linalg.norm(points - model["centre"], axis=1) - model["radius"])
    if "basis" in model:
        offsets = points - model["mean"]
        return abs(offsets - offsets @ model["basis"].T @ model["basis"]).mean(axis=1)
    mapped = np.column_stack([points[:, :2], np.ones(len(points))]) @ model["matrix"].T
    if model["kind"] == "homography":
        return np.linalg.norm(mapped[:, :2] / mapped[:, 2:] - points[:, 2:], axis=1)
    assert np.linalg.matrix_rank(model["matrix"]) == 2
    return abs((mapped[:, :2] * points[:, 2:]).sum(axis=1) + mapped[:, 2]) / np.hypot(*mapped.T[:2])


@pytest.mark.parametrize("preset", SCENES)
def test_planted_models_are_found_and_agree_with_the_labels(preset):
    points, truth = SCENES[preset][:, :-1], SCENES[preset][:, -1]
    result = fit(points, preset)
    assert len(result.models) == truth.max() and misclassification(result.labels, truth) < 0.1
    for label, model in enumerate(result.models, 1):
        assert np.median(distances(model, points[result.labels == label])) < np.ptp(points) / 150
    assert np.all(np.diff([float(parts) for parts in result.history]) < 0)


@pytest.mark.parametrize("preset", SCENES)
def test_units_origin_order_and_duplicates_change_nothing(preset):
    points = SCENES[preset][:, :-1]
    expected, order = fit(points, preset).labels, RNG.permutation(len(points))
    rows = np.append(order, [order[0]] * 40)
    assert np.array_equal(fit(points[rows], preset).labels, expected[rows])
    for moved in points * 1e-4, points * 30 + np.resize([5e5, 5.4e6], points.shape[1]):
        assert misclassification(fit(moved, preset).labels, expected) < 0.01


@pytest.mark.parametrize("preset", SCENES)
def test_extreme_scales_work_up_to_a_limit_that_is_named(preset):
    points = SCENES[preset][:, :-1]
    expected, unit = fit(points, preset).labels, points / abs(points).max()
    for scale in 1e99, 1e-99:
        result = fit(unit * scale, preset)
        assert misclassification(result.labels, expected) < 0.01
        assert len(result.models) == result.labels.max()
    for scale, words in (1e200, "too large to compute"), (1e-200, "too small to compute"):
        with pytest.raises(SegpipeError, match=words):
            fit(points * scale, preset)


@pytest.mark.parametrize("preset", ["lines", "circles", "planes", "homographies", "motions"])
@pytest.mark.parametrize("count", [40, 500, 8000])
def test_pure_noise_gives_no_model(preset, count):
    result = fit(np.random.default_rng(count).random((count, SCENES[preset].shape[1] - 1)), preset)
    assert not result.models and not result.labels.any()


def test_a_shape_that_is_covered_unevenly_is_one_model():
    rng = np.random.default_rng(0)
    x, y, noise = rng.normal(size=(3, 3000))
    assert len(fit(np.column_stack([x, 2 * x + noise / 30]), "lines").models) == 1
    assert len(fit(np.column_stack([x**3, y, y + noise / 50]), "planes").models) == 1


def test_a_plane_whose_matches_come_in_clumps_is_one_model():
    rng = np.random.default_rng(0)
    first = rng.uniform(0, 900, (4, 2)).repeat(400, axis=0) + rng.normal(0, 15, (1600, 2))
    matches = np.hstack([first, 0.9 * first + 20]) + rng.normal(0, 0.3, (1600, 4))
    assert len(fit(matches, "homographies").models) == 1
    assert len(fit(matches, "homographies", join=None).models) > 1


@pytest.mark.parametrize(("count", "noise"), [(20, 0.02), (60, 0.05), (1000, 0.05)])
def test_one_noisy_line_with_no_outliers_is_one_model(count, noise):
    for seed in range(3):
        x = (rng := np.random.default_rng(seed)).random(count)
        errors = rng.normal(0, noise, count)
        result = fit(np.column_stack([x, x / 2 + errors]))
        assert len(result.models) == 1 and np.mean(result.labels) > 0.9


def test_very_noisy_matches_are_still_one_plane():
    first, noise = RNG.random((400, 2)) * 600, RNG.normal(0, 6, (400, 4))
    assert len(fit(np.hstack([first, 1.1 * first + 9]) + noise, "homographies").models) == 1


def test_noise_free_data_is_fitted_exactly():
    steps = np.linspace(0, 1, 40)
    (upright,) = fit(np.column_stack([np.full(40, 3.0), steps]), "lines").models
    assert upright["normal"] == pytest.approx([1, 0]) and upright["offset"] == pytest.approx(3)
    (circle,) = fit(
        np.column_stack([np.cos(6 * steps), np.sin(6 * steps)]) * 2 + 5, "circles"
    ).models
    assert [*circle["centre"], circle["radius"]] == pytest.approx([5, 5, 2])
    (plane,) = fit(RNG.random((80, 3)) * [1, 1, 0], "planes").models
    assert plane["normal"] == pytest.approx([0, 0, 1])
    matrix = np.array([[1.1, 0.1, 5], [0, 0.9, -3], [1e-4, 0, 1]])
    first = RNG.random((1, 50, 2)) * 500
    (found,) = fit(
        np.hstack([first[0], cv2.perspectiveTransform(first, matrix)[0]]), "homographies"
    ).models
    assert found["matrix"] == pytest.approx(matrix, abs=1e-5)


@pytest.mark.parametrize(
    ("points", "preset", "words"),
    [
        (np.ones((50, 2)), "lines", "at least 2 distinct points, and there are 1"),
        (RNG.random((5, 4)), "motions", "at least 8"),
        (np.outer(X, [1, 2, 3, 1]), "homographies", "degenerate"),
        (np.outer(X, [1, 2, 3]), "planes", "degenerate"),
        (RNG.random((9, 3)), "lines", "takes the 2 coordinates x, y"),
        ([[1, 2], [3, np.nan]], "lines", "point 1"),
        ([[1, 2], [3]], "lines", "rectangular"),
        (SLOPE, "segment", "for segpipe.segment"),
    ],
)
def test_what_cannot_be_fitted_is_refused_by_name(points, preset, words):
    with pytest.raises(SegpipeError, match=words):
        fit(points, preset)


def test_each_error_gives_its_textbook_line():
    def line(**options):
        return slope_and_intercept(solved(SLOPE, {"line": options}).models[0])

    assert line(error="vertical") == pytest.approx(np.polyfit(*SLOPE.T, 1))
    run, rise = np.linalg.svd(SLOPE - SLOPE.mean(axis=0))[2][0]
    assert line()[0] == pytest.approx(rise / run)
    run, rise = np.linalg.svd((SLOPE - SLOPE.mean(axis=0)) / [1, 3])[2][0]
    assert line(covariance=[[1, 0], [0, 9]])[0] == pytest.approx(3 * rise / run)
    equations = np.column_stack([X, np.ones(60), np.eye(60), -np.eye(60)])
    bounds = [(None, None)] * 2 + [(0, None)] * 120
    median = optimize.linprog([0, 0] + [1] * 120, None, None, equations, SLOPE[:, 1], bounds).x[:2]
    assert line(error="absolute") == pytest.approx(median, abs=2e-3)


def test_a_prior_gives_the_most_probable_line():
    options = {"sigma": 4, "prior": {"angle": 40, "spread": 2}}
    centred = SLOPE - SLOPE.mean(axis=0)

    def cost(angle):
        errors = centred @ [-np.sin(angle), np.cos(angle)]
        return errors @ errors / 16 + (np.sin(angle - np.radians(40)) / np.radians(2)) ** 2

    best = optimize.minimize_scalar(cost, bounds=(0.5, 1.3)).x
    found = slope_and_intercept(solved(SLOPE, {"line": options}).models[0])[0]
    assert found == pytest.approx(np.tan(best), rel=1e-3) and 0.9 < found < 1.8


def test_a_circle_has_the_least_geometric_error():
    arc = np.column_stack([np.cos(X / 8), np.sin(X / 8)]) + RNG.normal(0, 0.03, (60, 2))
    best = optimize.least_squares(lambda c: np.hypot(*(arc - c[:2]).T) - c[2], [0, 0, 1]).x
    (circle,) = solved(arc, "circle").models
    assert [*circle["centre"], circle["radius"]] == pytest.approx(best, abs=1e-4)


@pytest.mark.parametrize(
    "solver", [{"ransac": {"threshold": 0.015}}, {"m_estimator": {"sigma": 0.01}}]
)
def test_one_line_is_found_among_outliers(solver):
    scene = figures(1, each=80, outliers=0.5)
    result = solved(scene[:, :2], {"one_of": ["line", "outliers"]}, solver)
    assert misclassification(result.labels, scene[:, 2]) < 0.05


@pytest.mark.parametrize("kind", ["line", "circle"])
@pytest.mark.parametrize(
    "solver",
    [
        {"sequential_ransac": {"threshold": 0.01, "least_inliers": 30}},
        {"j_linkage": {"threshold": 0.012, "least_inliers": 25}},
        {"hough": {"threshold": 0.012, "least_inliers": 30}},
        {"spectral": {"k": 2}},
        {"kmeans": {"k": 2}},
        {"em": {"k": 2}},
        {"sparse_em": {"k": 30, "sparsity": 15}},
    ],
    ids=lambda solver: next(iter(solver)),
)
def test_every_solver_finds_two_planted_models(solver, kind):
    scene = figures(
        *((2, 0) if kind == "line" else (0, 2)), each=120, outliers=0.15, noise=0.003, seed=2
    )
    result = solved(scene[:, :2], {"one_of": {kind: {"most_noise": 0.015}, "outliers": {}}}, solver)
    assert len(result.models) == 2 and misclassification(result.labels, scene[:, 2]) < 0.2


@pytest.mark.parametrize("solver", ["sequential_ransac", "hough", "spectral", "kmeans", "em"])
def test_a_solver_put_into_the_preset_finds_its_lines_among_many_points(solver):
    scene = figures(4, 0, 600, seed=9)
    config = {"extends": "lines", "regularizers": {"label_cost": None}, "solver": solver}
    assert misclassification(fit(scene[:, :2], config).labels, scene[:, 2]) < 0.15


def test_spectral_clustering_finds_no_outlier_on_an_exact_line():
    config = {"extends": "lines", "regularizers": {"label_cost": None}, "solver": "spectral"}
    assert fit(np.arange(60.0)[:, None] * (1, 2), config).labels.tolist() == [1] * 60


def test_ransacs_cost_counts_the_outliers():
    scene = figures(1, outliers=0.5)
    result = solved(scene[:, :2], {"line": {"threshold": 0.02}}, {"ransac": {"threshold": 0.02}})
    assert float(result.energy) == np.sum(distances(result.models[0], scene[:, :2]) > 0.02)


def test_lines_and_circles_compete():
    scene = figures(2, 1, outliers=0.3, seed=1)
    kinds = sorted(model["kind"] for model in fit(scene[:, :2], "lines_and_circles").models)
    assert kinds == ["circle", "line", "line"]


def test_a_large_cloud_is_labelled_from_a_sample():
    scene = house(30_000)
    assert (
        misclassification(fit(scene[:, :3], "planes", working_size=2500).labels, scene[:, 3]) < 0.03
    )


def test_two_views_are_matched_in_full_size_pixels(cli):
    first = cv2.resize(photograph(), (2400, 1600))
    matrix = np.array([[0.9, 0.1, 40], [-0.05, 1, 25], [2e-5, 0, 1]])
    cv2.imwrite("a.jpg", first)
    cv2.imwrite("b.jpg", cv2.warpPerspective(first, matrix, (2400, 1600)))
    assert cli("run", "homographies", "a.jpg", "b.jpg", "-o", "a").status == 0
    found = np.array(json.loads(Path("a/a/models.json").read_text())[0]["model"]["matrix"])
    corners = np.array([[[200.0, 200], [2200, 300], [1200, 1400]]])
    assert cv2.perspectiveTransform(corners, found) == pytest.approx(
        cv2.perspectiveTransform(corners, matrix), abs=0.5
    )
    assert Path("a/a/labels.csv").read_text().startswith("x1,y1,x2,y2,label")
    assert cli("run", "a/config.yaml", "-o", "b").status == 0
    assert "under `pairs:`" in cli("run", "homographies", "a.jpg", "b.jpg", "scene.png").err


def test_an_images_edges_give_its_circles():
    image = cv2.circle(np.full((300, 400), 40, np.uint8), (150, 140), 80, 220, -1, cv2.LINE_AA)
    (circle,) = fit(Image.fromarray(image), "circles").models
    assert [*circle["centre"], circle["radius"]] == pytest.approx([150, 140, 80], abs=0.8)


def test_a_chessboard_whose_edges_are_all_equally_steep_gives_its_lines():
    board = (np.indices((150, 150)) // 30).sum(axis=0) % 2 * 255
    offsets = sorted(abs(line["offset"]) for line in fit(board.astype(np.uint8)).models)
    assert offsets == pytest.approx(np.repeat([29.5, 59.5, 89.5, 119.5], 2), abs=0.2)


def test_a_ramp_has_no_edges():
    with pytest.raises(SegpipeError, match="no edges"):
        fit(np.tile(np.arange(256, dtype=np.uint8), (200, 1)))


def test_a_patch_of_texture_is_no_line():
    image = np.full((300, 400), 60, np.uint8)
    image[:, 300:] = 200
    grain = np.random.default_rng(0).integers(256, size=(10, 40), dtype=np.uint8)
    image[100:160, 20:260] = cv2.resize(grain, (240, 60), interpolation=cv2.INTER_CUBIC)
    result = fit(image)
    assert abs(result.models[0]["offset"]) == pytest.approx(299.5, abs=0.2)
    assert max(model["sigma"] for model in result.models) < 3


def test_labels_csv_keeps_the_rows_and_their_text(cli):
    scene = SCENES["lines"]
    rows = [
        f"{n:03};{y:.5f};{-x:.5f};{label:.0f};=é{n}".replace(".", ",")
        for n, (x, y, label) in enumerate(scene)
    ]
    Path("points.csv").write_text("\n".join(["ID;Y;X;Label;note", *rows]), "utf-16")
    assert "% misclassified" in cli("run", "lines", "points.csv", "-o", "a").out
    written = rows_of("a/points/labels.csv")
    assert list(written[7]) == ["ID", "Y", "X", "truth", "note", "label"]
    assert (written[7]["ID"], written[7]["note"]) == ("007", "'=é7")
    assert [float(row["X"]) for row in written] == pytest.approx(-scene[:, 0], abs=1e-5)
    assert misclassification(np.array([row["label"] for row in written]), scene[:, 2]) < 0.1
