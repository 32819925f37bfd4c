"""Tasks: turn an input into sites, and a solution into files and figures."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from segpipe.arrays import Array
from segpipe.contracts.plugin import Plugin
from segpipe.errors import SegpipeError
from segpipe.files.images import IMAGE_SUFFIXES

if TYPE_CHECKING:
    from segpipe.pipeline import Pipeline

Row = dict[str, Any]
"""A row of results.csv, by column."""


@dataclass(frozen=True)
class Job:
    """One input under one point of the sweep."""

    input: Path
    pipeline: "Pipeline"
    progress: Callable[[float], None]  # Tells the progress bar what share of the job is done.
    others: tuple[Path, ...] = ()  # The input's further views.


@dataclass(frozen=True)
class Outcome:
    """What a task made. The host does the writing, so a failure leaves nothing half-written."""

    files: dict[str, bytes] = field(default_factory=dict)
    rows: list[Row] = field(default_factory=list)  # For results.csv; `file` is one of `files`.
    message: str = ""  # For standard output.
    # The input and the result as 8-bit RGB, for the report and for comparing a sweep's points.
    pictures: tuple[Array, Array] | None = None
    energies: list[float] = field(default_factory=list)  # After each iteration, for the report.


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

    def views(self, pipeline: "Pipeline", path: Path) -> int:
        """How many files like this one make one input."""
        return 1

    def among(self, found: list[Path]) -> list[Path]:
        """Which of the files in a folder are inputs."""
        return found

    def apply(self, data: Any, pipeline: "Pipeline") -> Any:
        """The result for data in memory, which short functions such as `segpipe.segment` return."""
        raise SegpipeError(f"task '{self.name}' works on files; use segpipe.run")

    def prepare(self, data: Any, pipeline: "Pipeline") -> Any:
        """What `segpipe.prepare` returns: a problem that can be solved again."""
        raise SegpipeError(f"task '{self.name}' cannot prepare a problem to solve again")

    def summarise(self, rows: list[Row]) -> Outcome:
        """Files for the top of the run's folder, from all rows. Each has `input` and `point`."""
        return Outcome()


def beside(pattern: Path, source: Path) -> Path:
    """A path from a task's options, in which {stem} stands for the input's name."""
    return Path(str(pattern).replace("{stem}", source.stem))
