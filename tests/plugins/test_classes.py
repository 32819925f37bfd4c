"""The `classes` preset: what it finds, what a batch shares, and its work in blocks."""

import json
from pathlib import Path

import class_scenes
import numpy as np
import pytest
import zarr
from class_scenes import error, observe, phases
from classes import peers
from PIL import Image
from scenes import rows_of

import segpipe
from segpipe import SegpipeError, segment
from segpipe.config.plan import Plan
from segpipe.files import blocks as host_blocks
from segpipe_plugins.tasks.segment import task
from segpipe_plugins.tasks.segment.classes import blocks

MEANS = np.array([40, 120, 200])
ROWS, COLUMNS = np.mgrid[:64, :64]
THREE = phases((64, 64), [0.3, 0.3, 0.4], 4, np.random.default_rng(0))


def seen(truth, *settings, seed=1):
    return observe(MEANS[truth - 1], np.random.default_rng(seed), *settings)


def means_of(result):
    return [each["model"]["mean"][0] for each in result.described_models()]


@pytest.fixture(scope="module")
def lit():
    image = seen(THREE, 0, 6, "ramp", 0.6)
    return image, segment(image, "classes")


def test_it_finds_the_classes_under_uneven_light_and_reports_them_in_the_files_units(lit):
    image, result = lit
    assert error(result.labels, THREE) < 0.005
    assert means_of(result) == pytest.approx(MEANS * 0.7, rel=0.03)
    fractions = [each["fraction"] for each in result.described_models()]
    assert fractions == pytest.approx([0.3, 0.3, 0.4], abs=0.005)
    assert np.array_equal(segment(image, "classes", models=result).labels, result.labels)


def test_gain_and_offset_play_no_part(lit):
    image, result = lit
    other = segment(image * 1e-3 - 7, "classes")
    assert (other.labels == result.labels).mean() > 0.999
    assert means_of(other) == pytest.approx(np.array(means_of(result)) * 1e-3 - 7, abs=1e-3)


def test_the_history_ends_with_the_energy_of_the_answer(lit):
    problem = segpipe.prepare(lit[0], "classes", models=lit[1])
    result = problem.solve()
    energy = problem.energy.evaluate(result.models, result.labels.ravel() - 1)
    assert float(result.energy) == pytest.approx(float(energy))


def test_a_higher_label_cost_leaves_fewer_classes(lit):
    assert len(segment(lit[0], "classes", regularizers__label_cost__cost=1e7).models) == 1


@pytest.mark.parametrize(
    ("truth", "settings"),
    [
        pytest.param(ROWS * 0 + 1, (0, 0), id="constant"),
        pytest.param(ROWS * 0 + 1, (0, 2, "vignette", 0.5), id="only light"),
        pytest.param(1 + (COLUMNS < 32), (0, 15), id="two halves"),
        pytest.param(1 + (np.hypot(ROWS - 32, COLUMNS - 32) < 24), (0, 5, "ramp", 0.5), id="disc"),
        pytest.param(1 + ((ROWS % 16 == 8) | (ROWS == COLUMNS)), (0, 10), id="thin lines"),
        pytest.param(1 + (ROWS // 8 + COLUMNS // 8) % 2, (1, 0), id="blends"),
        pytest.param(np.where((ROWS < 4) & (COLUMNS < 5), 3, 1 + (ROWS > 32)), (0, 8), id="rare"),
    ],
)
def test_it_finds_as_many_classes_as_there_are(truth, settings):
    result = segment(seen(truth, *settings), "classes")
    assert len(result.models) == truth.max() and error(result.labels, truth) < 0.01


def test_a_blurred_edge_between_the_outer_classes_gets_no_rim_of_the_middle_one():
    truth = np.where(ROWS < 16, 2, np.where(np.hypot(ROWS - 42, COLUMNS - 32) < 16, 3, 1))
    labels = segment(seen(truth, 1, 3), "classes", classes=3).labels
    assert not (labels[20:] == 2).any() and error(labels, truth) < 0.01


def test_saturated_hot_and_masked_pixels_do_no_harm():
    image = np.where(ROWS < 8, np.nan, seen(THREE, 0, 12).clip(45, 195))
    image[30, 30] = 60_000
    labels = segment(image, "classes").labels
    assert not labels[:8].any() and error(labels[8:], THREE[8:]) < 0.01


def test_classes_of_one_brightness_are_told_apart_by_their_bands():
    spectra = 100 + np.array([np.linspace(-20, 20, 9), np.linspace(21, -19, 9)])
    image = spectra[THREE % 2] + np.random.default_rng(0).normal(0, 10, (64, 64, 9))
    result = segment(image, "classes", channel_axis=-1)
    assert np.array([model.mean for model in result.models]) == pytest.approx(spectra, abs=1)


def test_it_has_at_most_half_the_error_of_tuned_thresholds():
    for image, truth in class_scenes.volume(2, side=24), class_scenes.page(0, (96, 160)):
        labels = segment(image, "classes", classes=truth.max().item(), channel_axis=None).labels
        assert error(labels, truth) < min(peers(image, truth)[:2]) / 2


@pytest.mark.parametrize("present", [[2], [2, 3], [1, 3]])
def test_given_models_keep_their_labels_where_classes_are_absent(present):
    truth = np.take(present, THREE, mode="wrap")
    result = segment(seen(truth, 0, 6, "ramp", 0.3), "classes", models=[40, 120, 200])
    assert (result.labels == truth).mean() > 0.995 and means_of(result) == [40, 120, 200]


@pytest.mark.parametrize(
    ("config", "options", "message"),
    [
        ("segment", {"classes": 3}, "`classes` needs the preset"),
        ("classes", {"models": [1, 2], "solver": "pearl"}, "`models` needs the preset"),
        ("classes", {"models": [1, 2], "classes": 3}, "there are 2 `models`"),
        ("classes", {"models": [[1, 2, 3]]}, "the models have 3 bands"),
        ("classes", {"models": [{"size": 1}]}, "a mean for each class"),
        ("classes", {"models": [np.nan]}, "finite"),
        ("classes", {"regions": 3}, "set `classes`"),
    ],
)
def test_what_cannot_be_honoured_is_one_clear_error(config, options, message):
    with pytest.raises(SegpipeError, match=message):
        segment(THREE, config, **options)


def test_a_label_means_one_thing_across_a_batch_and_in_later_runs(cli):
    truths = {"a": THREE.clip(max=2), "b": THREE.clip(min=2), "later": THREE * 0 + 3}
    for seed, (name, truth) in enumerate(truths.items()):
        image = seen(truth, 0, 5, "ramp", 0.2 + seed / 10, seed=seed)
        Image.fromarray(image.round().astype("u1")).save(f"{name}.png")
    assert cli("run", "classes", "a.png", "b.png", "-o", "out", "-j1").status == 0
    models = Path("out/models.json").read_text()
    assert [float(row["fraction_1"]) > 0 for row in rows_of("out/results.csv")] == [True, False]
    assert "The models are those in" in cli("run", "classes", "later.png", "-o", "out", "-j1").out
    assert Path("out/models.json").read_text() == models and len(json.loads(models)) == 3
    for name, truth in truths.items():
        assert (np.asarray(Image.open(f"out/{name}/labels.png")) == truth).mean() > 0.995
    assert (segment("later.png", "classes", models="out/models.json").labels == 3).all()


def test_blocks_have_no_seams_and_their_energies_add_up(monkeypatch):
    for module in blocks, task:
        monkeypatch.setattr(module, "WHOLE", 1 << 16)
    monkeypatch.setitem(host_blocks.SIDES, 3, 24)  # Of the 12 blocks, 4 are then masked.
    truth = phases((40, 40, 72), [0.3, 0.3, 0.4], 3, np.random.default_rng(0))
    truth[..., 40:] = 0
    image, mask = seen(truth, 0.6, 10, "ramp", 0.4), truth > 0
    result = segment(image, "classes", classes=3, mask=mask, channel_axis=None)
    assert error(result.labels, truth) < 0.03 and not result.labels[~mask].any()
    source = blocks.Source.of(result.scene)
    label_cost = result.energy.label_cost
    label = blocks.Labeller(Plan.of("classes").first, source.reading, 1, result.models, label_cost)
    whole, counts = source.blocks(0, side=72).label(label)
    assert (whole != result.labels).mean() < 1e-4
    assert float(result.energy) == pytest.approx(float(label.totals(counts)[1]), rel=1e-3)


def test_a_zarr_image_is_labelled_in_blocks_on_a_dask_cluster(cli):
    from distributed import LocalCluster

    image, truth = np.full((64, 33_000), np.nan, np.float32), np.zeros((64, 33_000), int)
    image[:, 992:1056], truth[:, 992:1056] = seen(THREE, 0, 6), THREE  # Across two of 33 blocks.
    zarr.create_array("a.zarr", data=image, chunks=(64, 5000))
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "processes": False}
    with LocalCluster(n_workers=1, threads_per_worker=2, protocol="tcp", **local) as cluster:
        options = "--set", "task.segment.models=[40, 120, 200]", "--scheduler"
        status, _, err = cli(
            "run", "classes", "a.zarr", "-o", "out", *options, cluster.scheduler_address
        )
    assert (status, err) == (0, "")
    assert np.array_equal(zarr.open_array("out/a/labels.zarr", mode="r")[:], truth)
    written = json.loads(Path("out/a/models.json").read_text())
    assert [each["pixels"] for each in written] == np.bincount(THREE.ravel())[1:].tolist()
