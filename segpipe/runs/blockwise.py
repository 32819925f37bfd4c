"""A job on a Zarr image that may exceed memory, whose blocks are handed to the workers.

Only this process reads the image and writes the labels, so workers need no shared disk. A block's
counts are written after its labels, and so mark it as done.
"""

import io
import math
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import cloudpickle
import numpy as np

from segpipe.arrays import Array
from segpipe.config.plan import Plan
from segpipe.contracts.task import Job
from segpipe.errors import SegpipeError
from segpipe.files import disk
from segpipe.files.blocks import Block, Blocks, Index, Labeller, label_core
from segpipe.files.ome_zarr import is_zarr, open_zarr
from segpipe.files.zarr_labels import ZarrLabels
from segpipe.runs.parcel import Call, Parcel, Progress, Result
from segpipe.runs.slots import Slot
from segpipe.runs.workers import Connect, hand_out, result_of

LABELS = "labels.zarr"
DEPTH = np.uint16


def in_blocks(slot: Slot, plan: Plan) -> bool:
    pipeline = plan.pipelines[slot.point]
    return pipeline.task.works_in_blocks(pipeline) and is_zarr(slot.views[0])


@dataclass
class BlockJob:
    """Its steps are `prepare`, `label` and `finish`. The first two give a failure, or None."""

    parcel: Parcel
    folder: Path  # For what is done so far. It is named after the job's key.
    blocks: Blocks = field(init=False)
    labeller: bytes = field(init=False)
    finisher: bytes = field(init=False)

    @property
    def labels(self) -> Path:
        return self.folder / LABELS

    def prepare(self, here: Connect) -> Result | None:
        result = result_of(replace(self.parcel, step=_blockwise), here)
        if result.error:
            return result
        self.blocks, self.labeller, self.finisher = result.value
        if not self.labels.is_dir():  # Whatever is there was made for another key.
            shutil.rmtree(self.folder.parent, ignore_errors=True)
        return None

    def count(self) -> int:
        return math.prod(self.blocks.grid)

    def missing(self) -> list[Index]:
        return [index for index in np.ndindex(self.blocks.grid) if not self._mark(index).exists()]

    def label(self, missing: list[Index], anywhere: Connect, progress: Progress) -> Result | None:
        """After a failure no block is begun, and those under way are kept."""
        failures: list[Result] = []
        header = open_zarr(Path(self.parcel.views[0])).blank.header
        assert header is not None
        shape, done = self.blocks.image.shape, self.count() - len(missing)
        with disk.writing(self.labels):
            labels = ZarrLabels(self.labels, header.content, shape, self.blocks.sides, DEPTH)

        def calls() -> Iterator[tuple[Index, Call]]:
            try:
                for index, block in self.blocks.read(missing):
                    if failures:
                        return
                    yield index, Call(self.parcel.plugins, self.labeller, (block,))
            except SegpipeError as error:
                failures.append(Result(error=str(error)))

        def ended(index: Index, result: Result) -> None:
            nonlocal done
            if result.error:
                failures.append(result)
                return
            core, counts = result.value
            with disk.writing(self.labels):
                labels.write(self.blocks.spans(index), core)
            disk.write(self._mark(index), counts)
            done += 1
            progress(done / self.count())

        hand_out(calls(), anywhere, ended)
        return failures[0] if failures else None

    def finish(self, here: Connect) -> Result:
        for path in self.labels.rglob("*.partial"):  # Zarr's, of a chunk that a kill cut short.
            path.unlink()
        marks = map(self._mark, np.ndindex(self.blocks.grid))
        counts = sum(disk.as_array(disk.read(mark)) for mark in marks)
        arguments = open_zarr(self.labels), counts
        return result_of(Call(self.parcel.plugins, self.finisher, arguments), here)

    def _mark(self, index: Index) -> Path:
        return self.folder.joinpath("counts", *map(str, index)).with_suffix(".npy")


def _blockwise(job: Job) -> tuple[Blocks, bytes, bytes]:
    blockwise = job.pipeline.task.blockwise(job)
    functions: tuple[Callable[..., object], ...] = (
        partial(_label, blockwise.label),
        blockwise.finish,
    )
    labeller, finisher = map(cloudpickle.dumps, functions)
    return blockwise.blocks, labeller, finisher


def _label(labeller: Labeller, block: Block) -> tuple[Array, bytes]:
    """The core's labels, and its counts as an NPY file."""
    labels, counts = label_core(labeller, block)
    if labels.min() < 0 or labels.max() > np.iinfo(DEPTH).max:
        raise SegpipeError(f"a block's labels must be from 0 to {np.iinfo(DEPTH).max}")
    np.save(file := io.BytesIO(), counts, allow_pickle=False)
    return labels.astype(DEPTH), file.getvalue()
