"""What the widget asks of segpipe. Nothing here touches Qt, so it runs on any thread."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml

import segpipe
from segpipe.arrays import Array
from segpipe.files import as_json

GUIDED = "guided"


class Request(NamedTuple):
    """The widget's state at one moment."""

    image: Any
    preset: str
    options: dict[str, Any]  # Of the task: those that the image layer settles.
    detail: float
    seeds: Array | None
    box: tuple[float, ...]


@dataclass
class Session:
    """It keeps the prepared problem for as long as the image and the preset stay the same."""

    request: Request | None = None
    problem: segpipe.Prepared | None = None
    result: segpipe.Segmentation | None = None

    def solve(self, request: Request, progress: Callable[[float], object]) -> segpipe.Segmentation:
        last, problem = self.request, self.problem
        if not (problem and last and last.image is request.image and last[1:3] == request[1:3]):
            problem = segpipe.prepare(np.asarray(request.image), request.preset, **request.options)
        self.request, self.problem, self.result = request, problem, None
        progress(0)
        if request.preset == GUIDED:
            seeds = np.zeros(_shape(request), np.uint8) if request.seeds is None else request.seeds
            problem.guide(seeds, request.box)
        self.result = problem.solve(request.detail, progress=progress)
        return self.result

    def save(self, path: Path) -> None:
        """Write a config for a batch. Strokes belong to one image, so their models go beside it."""
        if self.request is None or self.result is None:
            raise segpipe.SegpipeError("there is no result yet whose settings could be saved")
        options: dict[str, Any] = self.request.options | {"detail": round(self.request.detail, 3)}
        if self.request.preset == GUIDED:
            options["models"] = f"{path.stem}.models.json"
            path.with_name(options["models"]).write_bytes(as_json(self.result.described_models()))
        config = {"extends": self.request.preset, "inputs": None, "task": {"segment": options}}
        path.write_text(yaml.safe_dump(config, sort_keys=False), "utf-8")


def _shape(request: Request) -> tuple[int, ...]:
    shape: tuple[int, ...] = request.image.shape
    return shape if request.options.get("channel_axis", "auto") is None else shape[:-1]
