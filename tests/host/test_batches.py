"""A batch shares its models, and a Zarr image is labelled block by block."""

import json
import subprocess
import sys
import time
from pathlib import Path

import nibabel
import numpy as np
import pytest
import zarr
from scenes import rows_of
from scipy.ndimage import maximum_filter

from segpipe import Picture
from segpipe.files.blocks import Blocks
from segpipe.files.images import open_image

# Its model is the mean of the batch. Label 2 is wherever a neighbour is above that.
PLUGIN = """
import json
import os
import time
from pathlib import Path

import numpy as np
from scipy.ndimage import maximum_filter

import segpipe
from segpipe.contracts.task import Blockwise
from segpipe.files.blocks import Blocks
from segpipe.files.images import open_image, read_image
from segpipe.files.labels import encode_labels

HOME = Path(FOLDER)


def note(*words):
    with (HOME / "notes.log").open("a") as file:
        file.write(" ".join(map(str, words)) + "\\n")


class Bright(segpipe.Task):
    name = "bright"
    needs = ()
    offset: float = 0
    in_blocks: bool = True

    def fits_batch(self, pipeline):
        return True

    def fit_batch(self, batch):
        def mean(job):
            blocks = Blocks(open_image(job.input)).sample(1, batch.pipeline.rng())
            return next(blocks).picture.pixels.mean()

        note("fit")
        return json.dumps(np.mean(list(batch.each(mean))) + self.offset).encode()

    def labels(self, pixels, job):
        return 1 + (maximum_filter(pixels, 3) > json.loads(job.models))

    def run(self, job):
        note(job.input.name)
        picture = read_image(job.input)
        files = encode_labels("labels", self.labels(picture.pixels, job), picture)
        return segpipe.Outcome(files, [{"level": json.loads(job.models)}])

    def works_in_blocks(self, pipeline):
        return self.in_blocks

    def blockwise(self, job):
        def label(block):
            note(*block.origin)
            while min(block.origin) and (HOME / "wait").exists():
                time.sleep(0.02)
            if min(block.origin) and (HOME / "die").exists():
                os.kill(os.getpid(), 9)
            labels = self.labels(block.picture.pixels, job)
            return labels, np.bincount(labels[block.core].ravel(), minlength=3)

        def finish(labels, counts):
            return segpipe.Outcome(rows=[{"bright": counts[2], "rows": labels.shape[0]}])

        return Blockwise(Blocks(open_image(job.input), margin=1, side=8), label, finish)


@segpipe.hookimpl
def segpipe_tasks():
    return [Bright]
"""
COMMAND = "run", "c.yaml", "-o", "out", "-j1"
SPARKS = (np.random.default_rng(0).random((12, 20, 20)) < 0.02).astype("u1")
BLOCKS = 2 * 3 * 3
EXPECTED = 1 + maximum_filter(SPARKS, 3)


@pytest.fixture
def notes(cli, tmp_path):
    """Sets up the config, and gives a function that lists what has begun since its last call."""
    Path("bright.py").write_text(PLUGIN.replace("FOLDER", repr(str(tmp_path))))
    Path("c.yaml").write_text("plugins: bright.py\ninputs: in\ntask: bright\n")
    Path("in").mkdir()

    def begun():
        lines = Path("notes.log").read_text().splitlines()
        Path("notes.log").unlink()
        return lines

    return begun


def flat(name, value):
    nibabel.Nifti1Image(np.full((4, 5, 6), value, "u1"), np.eye(4)).to_filename(name)


def levels():
    return {row["input"]: row["level"] for row in rows_of("out/results.csv")}


def assert_labelled_whole():
    row, *_ = rows_of("out/results.csv")
    assert np.array_equal(zarr.open_array("out/a/labels.zarr", mode="r")[:], EXPECTED)
    assert (row["bright"], row["rows"]) == (str((EXPECTED == 2).sum()), "12")
    assert not list(Path("out/.segpipe").glob("*.unfinished"))


def test_models_are_fitted_once_and_stay_when_more_inputs_join(cli, notes):
    flat("in/a.nii.gz", 10), flat("in/b.nii", 30), flat("later.nii", 200)
    Path("in/bad.png").write_text("unreadable")
    assert "1 of 3 jobs failed" in cli(*COMMAND).err and notes().count("fit") == 1
    assert json.loads(Path("out/models.json").read_text()) == 20
    found = [nibabel.load(f"out/{name}/labels.nii.gz").get_fdata().mean() for name in "ab"]
    Path("in/bad.png").unlink()
    assert cli(*COMMAND, "later.nii").status == 0 and notes() == ["later.nii"]
    assert found == [1, 2] and list(levels().values()) == ["20"] * 3
    Path("out/models.json").unlink()
    assert "leaves out 1 jobs" in cli(*COMMAND).out and notes() == ["fit", "a.nii.gz", "b.nii"]
    assert levels() == {"in/a.nii.gz": "80", "in/b.nii": "80"}


def test_each_point_has_its_models_and_a_zarr_folder_is_one_input(cli, notes):
    zarr.create_array("in/a.ome.zarr", data=SPARKS, chunks=(5, 5, 5))
    with Path("c.yaml").open("a") as file:
        file.write("sweep: {task.bright.offset: [0, 5], task.bright.in_blocks: [false]}\n")
    assert cli(*COMMAND).status == 0
    low, high = (json.loads(path.read_text()) for path in sorted(Path("out").glob("models-*")))
    assert (low, high) == (SPARKS.mean(), SPARKS.mean() + 5)
    low, high = (zarr.open_array(path)[:] for path in sorted(Path("out/a").glob("*/labels.zarr")))
    assert np.array_equal(low, EXPECTED) and (high == 1).all()
    assert "2 of 2 jobs were done" in cli(*COMMAND, "in/a.ome.zarr").out


def test_blocks_in_memory_have_no_seams_and_know_where_they_are():
    positions = np.arange(SPARKS.size).reshape(SPARKS.shape)

    def label(block):
        first = block.layers["positions"].pixels.flat[0]
        assert first == np.ravel_multi_index(block.origin, block.whole)
        pixels = block.picture.pixels
        return 1 + maximum_filter(pixels, 3), np.array([pixels[block.core].sum(), 1])

    layers = {"positions": Picture(positions, axes="ZYX")}
    labels, counts = Blocks(Picture(SPARKS, axes="ZYX"), 1, layers, side=8).label(label)
    assert np.array_equal(labels, EXPECTED) and counts.tolist() == [SPARKS.sum(), BLOCKS]


def test_an_image_far_beyond_memory_can_be_sampled(tmp_path):
    zarr.create_array(tmp_path / "a.zarr", shape=(1 << 15,) * 3, chunks=(64,) * 3, dtype="u1")
    blocks = list(
        Blocks(open_image(tmp_path / "a.zarr"), side=16).sample(4, np.random.default_rng(0))
    )
    assert [block.origin[0] >> 13 for block in blocks] == [0, 1, 2, 3]


def test_a_block_that_kills_its_worker_loses_no_other(cli, notes):
    zarr.create_array("in/a.zarr", data=SPARKS, chunks=(1, 20, 20), zarr_format=2)
    Path("die").touch()
    assert "process died" in cli(*COMMAND).err and not Path("out/a").exists()
    first = notes()
    Path("die").unlink()
    assert f"of {BLOCKS} blocks were done already" in cli(*COMMAND).out
    assert {line for line in set(first) & set(notes()) if "0" in line.split()} == set()
    assert_labelled_whole()


def test_a_killed_run_on_a_dask_cluster_resumes_with_the_missing_blocks(cli, notes):
    from distributed import LocalCluster

    zarr.create_array("in/a.zarr", data=SPARKS, chunks=(5, 7, 9))
    Path("wait").touch()
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=2, **local) as cluster:
        command = *COMMAND, "--scheduler", cluster.scheduler_address
        with subprocess.Popen([sys.executable, "-m", "segpipe", *command]) as run:
            while len(list(Path("out/.segpipe").rglob("*.npy"))) < 3 and run.poll() is None:
                time.sleep(0.02)
            run.kill()
        done = {
            " ".join(str(max(8 * int(n) - 1, 0)) for n in path.with_suffix("").parts[-3:])
            for path in Path("out/.segpipe").rglob("*.npy")
        }
        assert 3 <= len(done) < BLOCKS and "fit" in notes() and not Path("out/a").exists()
        Path("wait").unlink()
        status, out, err = cli(*command)
    assert (status, err) == (0, "") and f"{len(done)} of {BLOCKS} blocks were done" in out
    again = set(notes())
    assert len(again | done) == BLOCKS and not again & {"fit", *done}
    assert_labelled_whole()
