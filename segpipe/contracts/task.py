"""Tasks: turn an input into sites, and a solution into files and figures."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from segpipe.arrays import Array
from segpipe.contracts.plugin import Plugin
from segpipe.errors import SegpipeError
from segpipe.files import disk
from segpipe.files.blocks import Blocks, Labeller
from segpipe.files.images import IMAGE_SUFFIXES
from segpipe.files.ome_zarr import ZarrImage

if TYPE_CHECKING:
    from segpipe.pipeline import Pipeline

Row = dict[str, Any]
"""A row of results.csv, by column."""


@dataclass(frozen=True)
class Job:
    """One input under one point of the sweep."""

    input: Path
    pipeline: Pipeline
    progress: Callable[[float], None]  # Tells the progress bar what share of the job is done.
    others: tuple[Path, ...] = ()  # The input's further views.
    models: bytes | None = None  # What the task's `fit_batch` gave, if it has that step.


@dataclass(frozen=True)
class Batch:
    """All the inputs of one point of the sweep."""

    jobs: Sequence[Job]
    pipeline: Pipeline

    def each[Taken](self, function: Callable[[Job], Taken]) -> Iterator[Taken]:
        """What a function takes from each input, one at a time.

        An input on which it fails is passed over, since that input's own job says what is wrong.
        If it fails on all of them, the first failure is raised.
        """
        first, failures = None, 0
        for job in self.jobs:
            try:
                taken = function(job)
            except Exception as error:
                first, failures = first or error, failures + 1
            else:
                yield taken
        if first and failures == len(self.jobs):
            raise first


@dataclass(frozen=True)
class Outcome:
    """What a task made. The host does the writing, so a failure leaves nothing half-written."""

    files: dict[str, bytes] = field(default_factory=dict)
    rows: list[Row] = field(default_factory=list)  # For results.csv; `file` is one of `files`.
    message: str = ""  # For standard output.
    # The input and the result as 8-bit RGB, for the report and for comparing a sweep's points.
    pictures: tuple[Array, Array] | None = None
    energies: list[float] = field(default_factory=list)  # After each iteration, for the report.


@dataclass(frozen=True)
class Blockwise:
    """How to label one Zarr image. Its functions are pickled, and may be closures."""

    blocks: Blocks
    label: Labeller  # Its labels are from 0 to 65535.
    # Makes the job's other results from the finished labels.zarr and the sum of the counts.
    finish: Callable[[ZarrImage, Array], Outcome]


class Task(Plugin):
    """Write `run`; add `summarise` for what spans the jobs."""

    kind: ClassVar[str] = "task"

    suffixes: ClassVar[frozenset[str]] = IMAGE_SUFFIXES
    """The files that it takes from a folder."""
    needs: ClassVar[tuple[str, ...]] = ("data_term", "solver")
    """The keys that a config must have."""
    function: ClassVar[str | None] = None
    """The short function whose arguments `apply` takes."""

    @abstractmethod
    def run(self, job: Job) -> Outcome: ...

    def layer_names(self) -> list[str]:
        """The layers that it gives its sites, which other plugins' options may then name."""
        return []

    def views(self, pipeline: Pipeline, path: Path) -> int:
        """How many files like this one make one input."""
        return 1

    def among(self, found: list[Path]) -> list[Path]:
        """Which of the files in a folder are inputs."""
        return found

    def fits_batch(self, pipeline: Pipeline) -> bool:
        """Whether a run calls `fit_batch` before its jobs."""
        return False

    def fit_batch(self, batch: Batch) -> bytes:
        """What all the jobs share, as JSON. The run keeps it, and gives it to each as `models`."""
        raise SegpipeError(f"task '{self.name}' needs the method fit_batch")

    def works_in_blocks(self, pipeline: Pipeline) -> bool:
        """Whether a run calls `blockwise` for a Zarr image, in place of `run`."""
        return False

    def blockwise(self, job: Job) -> Blockwise:
        """It is called again when a run resumes, and must then label as it did before."""
        raise SegpipeError(f"task '{self.name}' needs the method blockwise")

    def apply(self, data: Any, pipeline: Pipeline) -> Any:
        """The result for data in memory, which short functions such as `segpipe.segment` return."""
        raise SegpipeError(f"task '{self.name}' works on files; use segpipe.run")

    def prepare(self, data: Any, pipeline: Pipeline) -> Any:
        """What `segpipe.prepare` returns: a problem that can be solved again."""
        raise SegpipeError(f"task '{self.name}' cannot prepare a problem to solve again")

    def summarise(self, rows: list[Row]) -> Outcome:
        """Files for the top of the run's folder, from all rows. Each has `input` and `point`."""
        return Outcome()


def beside(pattern: Path, source: Path) -> Path:
    """A path from a task's options, in which {stem} stands for the input's name."""
    return Path(str(pattern).replace("{stem}", disk.stem(source)))
