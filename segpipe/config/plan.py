"""A whole config, validated before any work: a pipeline for each point of its sweep."""

import itertools
import json
import math
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import cv2

from segpipe.config import layers
from segpipe.config.nodes import Node
from segpipe.config.validate import SECTIONS, build, dump
from segpipe.errors import SegpipeError
from segpipe.pipeline import Pipeline
from segpipe.registry import Registry

MOST_POINTS = 10_000
RECORDED_VERSIONS = ("segpipe", "numpy", "scipy", "numba", "PyMaxflow", "pillow", "imagecodecs")


@dataclass(frozen=True)
class Plan:
    config: Node
    plugins: dict[Path, bytes]  # Each local file's source.
    pipelines: dict[str, Pipeline]  # By the name of their point; with no sweep, one named "".

    @classmethod
    def of(
        cls,
        source: layers.Source,
        settings: Iterable[tuple[str, Node]] = (),
        own_inputs: bool = False,
    ) -> Plan:
        """`own_inputs` says that it runs on the inputs that it names, so its `example` applies."""
        config = layers.load(source)
        if own_inputs and "example" in config.value:
            config = config.holding(layers.overlay(config, config.value["example"]).value)
        for key, value in settings:
            config = layers.assign(config, key, value)
            if key in (sweep := _entry(config, "sweep")).mapping("`sweep`"):  # That settles it.
                others = {name: values for name, values in sweep.value.items() if name != key}
                config = config.holding(config.value | {"sweep": sweep.holding(others)})
        registry, files = Registry(), {}
        for node in _entry(config, "plugins").each():
            path = node.path().resolve()
            try:
                registry.add_file(path)
            except SegpipeError as error:
                raise node.error(error) from error
            files[path] = path.read_bytes()
        pipelines = {name: build(point, registry) for name, point in _points(config).items()}
        if len({pipeline.task.name for pipeline in pipelines.values()}) > 1:
            raise config.error("every point of a sweep must have the same task")
        return cls(config, files, pipelines)

    @property
    def first(self) -> Pipeline:
        return next(iter(self.pipelines.values()))

    @property
    def columns(self) -> int | None:
        """How many points make a row, if they form a grid."""
        sweep = list(_entry(self.config, "sweep").value.values())
        is_grid = sweep and len(sweep[-1].value) < len(self.pipelines)
        return len(sweep[-1].value) if is_grid else None

    @property
    def inputs(self) -> list[Node]:
        return _entry(self.config, "inputs").each()

    @property
    def pairs(self) -> list[Node]:
        return _entry(self.config, "pairs").each()

    def resolved(self, inputs: Iterable[list[str]], plugins: list[str]) -> dict[str, Any]:
        """A config that makes this run again. Each point is a variant, spelled out in full."""
        config: dict[str, Any] = {}
        for names in inputs:
            if len(names) > 1:
                config.setdefault("pairs", []).append(names)
            else:
                config.setdefault("inputs", []).extend(names)
        if plugins:
            config["plugins"] = plugins
        if "" in self.pipelines:
            config |= dump(self.first)
        else:
            config["variants"] = {name: dump(each) for name, each in self.pipelines.items()}
        versions = {name: version(name) for name in RECORDED_VERSIONS}
        # OpenCV comes in packages of several names, so the module itself is asked.
        return config | {"versions": versions | {"opencv": cv2.__version__}}


def _entry(config: Node, key: str) -> Node:
    node: Node = config.value.get(key, config.holding(None))
    return config.holding({}) if node.value is None else node


def _points(config: Node) -> dict[str, Node]:
    """Every variant under every combination of the sweep's values."""
    variants = _entry(config, "variants").mapping("`variants`") or {"": config.holding({})}
    sweep = _entry(config, "sweep").mapping("`sweep`")
    for key, values in sweep.items():
        _check_varied(key.partition(".")[0], values)
        if not isinstance(values.value, list) or not values.value:
            raise values.error(f"give a list of values to sweep, as in `{key}: [1, 2, 4]`")
    if len(variants) * math.prod(len(values.value) for values in sweep.values()) > MOST_POINTS:
        raise config.error(f"a sweep has at most {MOST_POINTS:,} points")
    last_words = [key.rpartition(".")[2] for key in sweep]
    words = last_words if len(set(last_words)) == len(sweep) else list(sweep)
    points = {}
    for variant, changes in variants.items():
        base = config.holding(layers.overlay(config, changes).value)
        for key, node in changes.value.items():
            _check_varied(key, node)
        for chosen in itertools.product(*(node.value for node in sweep.values())):
            point = base
            for key, value in zip(sweep, chosen, strict=True):
                point = layers.assign(point, key, value)
            names = [f"{word}={_shown(value)}" for word, value in zip(words, chosen, strict=True)]
            points[", ".join(filter(None, [variant, *names]))] = point
    return points


def _check_varied(key: str, node: Node) -> None:
    if key in layers.RUN_KEYS:
        raise node.error(f"`{key}` cannot vary within a run; only {', '.join(SECTIONS)} and seed")


def _shown(node: Node) -> str:
    return json.dumps(node.plain(), ensure_ascii=False).replace('"', "")
