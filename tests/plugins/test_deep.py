"""These run the real DINOv2, which they download once. Few patches keep them quick."""

import json
import shutil
import socket
import sys
from pathlib import Path

import cv2
import huggingface_hub as hub
import numpy as np
import pytest
from PIL import Image
from scenes import agreement, in_new_process, photograph, planted

import segpipe
from segpipe.config.plan import Plan
from segpipe_plugins.deep import network
from segpipe_plugins.deep.dinov2 import Dinov2
from segpipe_plugins.deep.snapping import snapped

NAME = Dinov2().model
CAT = cv2.resize(photograph("chelsea"), (150, 100), interpolation=cv2.INTER_AREA)
CUP = cv2.resize(photograph("coffee"), (150, 100), interpolation=cv2.INTER_AREA)


def vectors(image, patches=24, **options):
    return Dinov2(patches=patches, **options).compute(image.astype(np.float32))


def semantic(image, patches=24, **options):
    return segpipe.segment(image, "semantic", features__dinov2__patches=patches, **options).labels


@pytest.fixture(scope="module")
def folder():
    """The model's place in the hub's cache."""
    vectors(CAT)
    return Path(hub.try_to_load_from_cache(NAME, "config.json")).parent


@pytest.fixture
def uncached(folder, tmp_path, monkeypatch):
    """As on a machine that has never loaded the model."""
    monkeypatch.setattr(hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(network, "load", network.load.__wrapped__)


def test_the_vectors_are_those_of_transformers_own_backbone(folder):
    import torch
    from transformers import Dinov2Backbone

    image = CAT[:56, :84]
    pixels = torch.tensor((image / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).float()
    with torch.no_grad():
        (maps,) = Dinov2Backbone.from_pretrained(folder)(pixels.permute(2, 0, 1)[None]).feature_maps
    expected = 100 * torch.nn.functional.normalize(maps)[0].permute(1, 2, 0).numpy()
    assert np.allclose(vectors(image, channels=384), expected, atol=0.02)


def test_fixed_axes_keep_the_distances_between_the_patches_of_two_images():
    whole, few = (vectors(CAT, channels=n) - vectors(CUP, channels=n) for n in (384, 64))
    ratios = np.linalg.norm(few, axis=-1) / np.linalg.norm(whole, axis=-1)
    assert ratios.min() > 0.7 and ratios.max() < 1.3


def test_snapping_undoes_the_blend_of_patches_across_a_boundary():
    image, truth = planted(120, 160, noise=3)
    sharp = np.eye(4, dtype=np.float32)[truth]
    blended = cv2.resize(cv2.GaussianBlur(sharp, (0, 0), 4), (16, 12))
    cells, values = snapped(blended, image.astype(np.float32))
    assert (
        abs(values[cells] - sharp).mean() < abs(cv2.resize(blended, (160, 120)) - sharp).mean() / 2
    )


def test_semantic_finds_a_cat_whose_colours_are_those_of_its_surroundings():
    grey = cv2.resize(photograph("chelsea")[..., 1], (180, 120), interpolation=cv2.INTER_AREA)
    ground = cv2.resize(photograph("camera")[-150:, -120:], (300, 200))
    ground = np.quantile(grey, ground.ravel().argsort().argsort() / ground.size).reshape(200, 300)
    truth = cv2.ellipse(np.zeros((200, 300), np.uint8), ((150, 100), (150, 115), 0), 1, -1)
    image = np.where(truth, np.pad(grey, [(40, 40), (60, 60)]), ground).astype(np.uint8)
    labels = semantic(image, 400)
    assert np.mean((labels != labels[0, 0]) == truth) > 0.93


@pytest.mark.parametrize("shape", [(1, 1), (3, 2), (1, 900), (2500, 5), (40, 50)])
def test_a_flat_image_of_any_shape_is_one_region(shape):
    labels = semantic(np.full((*shape, 3), 90, np.uint8), channel_axis=-1)
    assert np.array_equal(labels, np.ones(shape))


def test_grey_and_16_bits_give_what_their_rgb_does():
    grey = CUP[..., 1:2]
    assert np.allclose(vectors(grey), vectors(grey.repeat(3, axis=2)), atol=0.02)
    assert np.array_equal(semantic(grey[..., 0] * np.uint16(257)), semantic(grey[..., 0]))


@pytest.mark.parametrize(
    ("shape", "axis", "words"), [((6, 20, 20), None, "one by one"), ((20, 20, 6), -1, "6 channels")]
)
def test_volumes_and_many_bands_are_refused(shape, axis, words):
    with pytest.raises(segpipe.SegpipeError, match=words):
        semantic(np.zeros(shape, np.uint8), channel_axis=axis)


def test_a_kind_of_thing_keeps_its_label_across_a_batch_whatever_its_colour(tmp_path):
    paths = tmp_path / "colour.png", tmp_path / "grey.png"
    Image.fromarray(np.hstack([CAT, CUP])).save(paths[0])
    Image.fromarray(np.hstack([CUP, CAT])[..., 1]).save(paths[1])
    config = {
        "extends": "semantic_classes",
        "task": {"segment": {"classes": 2}},
        "features": {"dinov2": {"patches": 150}},
    }
    pipeline = Plan.of(config).first  # A run would load torch again, in its worker.
    batch = segpipe.Batch([segpipe.Job(path, pipeline, float) for path in paths], pipeline)
    (models := tmp_path / "models.json").write_bytes(pipeline.task.fit_batch(batch))
    a, b = (segpipe.segment(path, config, models=models).labels for path in paths)
    cat, cup = np.median(a[:, :150]), np.median(a[:, 150:])
    assert cat != cup
    assert np.mean(b == np.repeat([cup, cat], 150)) > 0.9


def test_the_label_cost_finds_planted_prototypes_and_a_result_labels_another_image():
    rng, (image, truth) = np.random.default_rng(0), planted()
    layer = rng.normal(0, 15, (4, 40))[truth] + rng.normal(0, 8, (*truth.shape, 40))
    config = {"extends": "semantic_classes", "data_term": {"prototypes": {"features": "mine"}}}
    found = segpipe.segment(image, config, layers={"mine": layer})
    assert agreement(found.labels, truth) == 1
    part = segpipe.segment(image[:, 50:], config, layers={"mine": layer[:, 50:]}, models=found)
    assert np.array_equal(part.labels, found.labels[:, 50:])


def test_the_model_is_loaded_once_and_a_cached_one_needs_no_network(folder, monkeypatch):
    monkeypatch.setattr(hub, "model_info", None)
    assert network.load(NAME, None) is network.load(NAME, None)
    assert network.load.__wrapped__(NAME, None).patch == 14


def test_only_a_download_is_announced(folder, uncached, monkeypatch, caplog):
    monkeypatch.setattr(hub, "model_info", lambda name, timeout: None)
    monkeypatch.setattr(hub, "snapshot_download", lambda name, **options: folder)
    local = vectors(CAT, model=str(folder))
    assert not caplog.text
    assert np.array_equal(vectors(CAT), local)
    assert f"downloading the model '{NAME}'" in caplog.text


@pytest.mark.parametrize("is_declared", [True, False])
def test_being_offline_is_one_line(uncached, monkeypatch, caplog, is_declared):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        client = hub.HfApi(f"http://127.0.0.1:{deaf.getsockname()[1]}")
        monkeypatch.setattr(hub, "model_info", client.model_info)
        monkeypatch.setattr(hub.constants, "HF_HUB_OFFLINE", is_declared)
        with pytest.raises(segpipe.SegpipeError, match=r"^[^\n]*go online once[^\n]*$"):
            vectors(CAT)
    assert not caplog.text


def test_without_the_extra_the_error_names_it(monkeypatch):
    monkeypatch.delitem(sys.modules, network.__name__)
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(segpipe.SegpipeError, match=r"segpipe\[deep\]"):
        vectors(CAT)


@pytest.mark.parametrize(
    ("change", "weights", "words"),
    [
        ({}, "pytorch_model.bin", "lacks config.json or model.safetensors"),
        ({"num_hidden_layers": 13}, "model.safetensors", "lacks weights"),
        ({"model_type": "bert", "patch_size": None}, "model.safetensors", "not a vision"),
        ({"model_type": "own", "auto_map": {"AutoConfig": "own.Own"}}, "model.safetensors", "code"),
    ],
)
def test_pickles_code_and_unsuitable_models_are_refused(folder, tmp_path, change, weights, words):
    config = json.loads((folder / "config.json").read_text())
    (tmp_path / "config.json").write_text(json.dumps(config | change))
    (tmp_path / "own.py").write_text("raise SystemExit")
    shutil.copy(folder / "model.safetensors", tmp_path / weights)
    with pytest.raises(segpipe.SegpipeError, match=words):
        vectors(CAT, model=str(tmp_path))


def test_the_plugins_are_imported_without_torch():
    code = "import sys, segpipe_plugins; print({'torch', 'transformers'} & {*sys.modules})"
    assert in_new_process("-c", code).stdout == "set()\n"
