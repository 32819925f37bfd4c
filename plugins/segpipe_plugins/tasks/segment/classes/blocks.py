"""Classes of an image of any size: they are fitted to windows from all over it, and then label it
block by block."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from segpipe import Energy, EnergyParts, Model, Picture, Pipeline, SegpipeError, Sites
from segpipe.arrays import Array, Bools, Floats, Ints
from segpipe.files import Block, Blocks, ZarrImage
from segpipe.imaging import ChannelAxis, NoPixelsError, Scene
from segpipe_plugins.data_terms.shading.classes import Classes, Request
from segpipe_plugins.data_terms.shading.layout import Layout
from segpipe_plugins.tasks.segment.classes.models import asking

VALUES = "values"  # The layer that holds the pixels in the file's own units.
WHOLE = 1 << 21  # An image of up to so many pixels is one block, and windows add up to as many.
# For a plane and for a volume, in pixels: a window's side without its margin, and that margin.
WINDOWS = {2: (32, 6), 3: (10, 3)}
MARGINS = {2: 16, 3: 6}  # Of a block. Hardly a label depends on anything further away.
DRAWS = 1, 4, 16, 64  # Where most is masked, so many times more windows are looked at.

Image = Picture | ZarrImage


class Reading(NamedTuple):
    """The task's options of these names."""

    channel_axis: ChannelAxis = "auto"
    alpha: bool | None = None
    range: tuple[float, float] | None = None
    spacing: tuple[float, ...] | None = None
    unit: str | None = None

    def scene(self, picture: Picture, mask: Picture | None = None) -> Scene:
        picture = picture.with_alpha(self.alpha).with_spacing(self.spacing, self.unit)
        scene = Scene.of(picture, self.channel_axis, self.range, mask.pixels if mask else None)
        if self.spacing and not scene.spacing:
            raise SegpipeError(
                f"`spacing` needs a number for each axis of {scene.image.shape[:-1]}"
            )
        return scene


@dataclass(frozen=True)
class Source:
    """An image whose axes are clear, and which may stay on the disk."""

    image: Image
    mask: Image | None
    reading: Reading

    @classmethod
    def of(cls, scene: Scene) -> Source:
        axes = "ZYX"[1 - scene.values.ndim :]
        image = Picture(scene.values, axes=f"{axes}C", last_channel="band", spacing=scene.spacing)
        mask = None if scene.mask is None else Picture(scene.mask, axes=axes)
        return cls(image, mask, Reading(range=scene.range))

    def blocks(self, margin: int, side: int | None = None) -> Blocks:
        return Blocks(self.image, margin, {"mask": self.mask} if self.mask else {}, side)

    def survey(self, pipeline: Pipeline, request: Request) -> tuple[Energy, Scene]:
        """The energy on the whole image if it is small, or else on windows side by side."""
        shape = self.image.shape
        if math.prod(shape) <= WHOLE:
            ((_, block),) = self.blocks(0, max(shape)).read([(0,) * len(shape)])
            scene = self.reading.scene(block.picture, block.layers.get("mask"))
        else:
            scene, layout = self._windows(pipeline.rng())
            request = replace(request, layout=layout)
        return _energy(scene, asking(pipeline, request)), scene

    def _windows(self, rng: np.random.Generator) -> tuple[Scene, Layout]:
        side, margin = WINDOWS[len(self.image.shape)]
        blocks = self.blocks(margin, side)
        shape = tuple(each + 2 * margin for each in blocks.sides)
        count = WHOLE // math.prod(shape)
        for factor in DRAWS:
            found = list(self._filled(blocks.sample(factor * count, rng), shape, margin))
            if 2 * len(found) >= count:
                break
        if not found:
            raise NoPixelsError
        kept = np.unique(np.linspace(0, len(found) - 1, count).astype(int))
        values, masks, inner, origins, spacings = zip(*(found[n] for n in kept), strict=True)
        axes = "ZYX"[-len(shape) :]
        picture = Picture(np.concatenate(values, axis=-2), axes=f"{axes}C", last_channel="band")
        reading = Reading(range=self.reading.range, spacing=spacings[0])
        scene = reading.scene(picture, Picture(np.concatenate(masks, axis=-1), axes=axes))
        return scene, Layout(
            self.image.shape, shape, np.array(origins), np.concatenate(inner, axis=-1)
        )

    def _filled(
        self, windows: Iterator[Block], shape: tuple[int, ...], margin: int
    ) -> Iterator[tuple[Array, Bools, Bools, Ints, Any]]:
        """Those with any site in their core, padded to one shape where the image ends."""
        for window in windows:
            if not (scene := _scene_of(window, self.reading._replace(range=(0, 255)))):
                continue
            mask = np.ones(window.picture.shape, bool) if scene.mask is None else scene.mask
            inner = np.zeros_like(mask)
            inner[window.core] = mask[window.core]
            if inner.any():
                before = np.array([margin - span.start for span in window.core])
                pads = list(zip(before, np.subtract(shape, mask.shape) - before, strict=True))
                values = np.pad(scene.values, [*pads, (0, 0)], "symmetric")
                mask, inner = np.pad(mask, pads, "symmetric"), np.pad(inner, pads)
                yield values, mask, inner, window.origin - before, scene.spacing


@dataclass(frozen=True)
class Labeller:
    """Labels a block under models that were fitted to its image. It holds none of the image."""

    pipeline: Pipeline
    reading: Reading
    strength: float
    models: Sequence[Model]
    label_cost: float

    @classmethod
    def fitted(
        cls, source: Source, pipeline: Pipeline, request: Request, strength: float
    ) -> tuple[Labeller, Blocks]:
        """And the blocks that it is for."""
        energy, scene = source.survey(pipeline, request)
        solution = pipeline.solve(energy.scaled(strength))
        models = Classes(energy.term).without_sites(solution.models)
        reading, shape = source.reading._replace(range=scene.range), source.image.shape
        blocks = source.blocks(
            MARGINS[len(shape)], max(shape) if math.prod(shape) <= WHOLE else None
        )
        return cls(pipeline, reading, strength, models, solution.energy.label_cost), blocks

    def __call__(self, block: Block) -> tuple[Ints, Floats]:
        """Its counts are the core's pixels by label from 0, its data cost and its smoothness."""
        labels, costs = np.zeros(block.picture.shape, np.uint8), (0.0, 0.0)
        if scene := _scene_of(block, self.reading):
            layout = Layout(block.whole, labels.shape, np.array([block.origin]))
            pipeline = asking(self.pipeline, Request(layout=layout, fitted=self.models))
            energy = _energy(scene, pipeline).scaled(self.strength)
            solution = pipeline.solve(energy)
            labels = energy.sites.spread(solution.labels.astype(np.uint8) + 1)
            core = np.zeros(labels.shape, bool)
            core[block.core] = True
            costs = _costs_within(energy, solution.models, solution.labels, energy.sites.pick(core))
        counts = np.bincount(labels[block.core].ravel(), minlength=len(self.models) + 1)
        return labels, np.append(counts, costs)

    def reporting(self, progress: Callable[[float], object], blocks: Blocks) -> Any:
        """The same, which also says what share of these blocks it has begun."""
        begun = iter(np.linspace(0, 1, math.prod(blocks.grid), endpoint=False).tolist())

        def label(block: Block) -> tuple[Ints, Floats]:
            progress(next(begun))
            return self(block)

        return label

    def totals(self, counts: Floats) -> tuple[Ints, EnergyParts]:
        """Each class's pixels and the whole image's energy, from the sum of the blocks' counts."""
        data, smoothness = counts[-2:].tolist()
        return counts[1:-2].astype(int), EnergyParts(data, smoothness, self.label_cost)


def _scene_of(block: Block, reading: Reading) -> Scene | None:
    try:
        return reading.scene(block.picture, block.layers.get("mask"))
    except NoPixelsError:
        return None


def _energy(scene: Scene, pipeline: Pipeline) -> Energy:
    sites = Sites.of_image(scene.image, scene.mask, {VALUES: scene.values}, scene.spacing)
    return pipeline.energy(sites)


def _costs_within(
    energy: Energy, models: list[Model], labels: Ints, core: Bools
) -> tuple[float, float]:
    """Of these sites' data and of their edges. Each cut edge counts at one of its ends."""
    costs = np.take_along_axis(Classes(energy.term).class_costs(models), labels[:, None], axis=1)
    graph = energy.graph
    weights = graph.weights.ravel() * core.repeat(np.diff(graph.first) * graph.weights.shape[1])
    within = replace(energy, graph=graph._replace(weights=weights.reshape(graph.weights.shape)))
    parts = within.evaluate(models, labels, costs[core].sum(dtype=float))
    return parts.data, parts.smoothness
