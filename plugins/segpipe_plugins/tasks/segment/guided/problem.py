"""One image with what the user says of it, which may change from one solution to the next."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from segpipe import Energy, Pipeline, Prepared, Segmentation, SegpipeError, Sites, Solution
from segpipe.arrays import Array, Floats, Ints
from segpipe.imaging import Scene
from segpipe.report import score
from segpipe_plugins.regularizers.guides.box import Box
from segpipe_plugins.regularizers.guides.probabilities import Probabilities
from segpipe_plugins.regularizers.guides.seeds import Seeds
from segpipe_plugins.tasks.segment.guided.learned import Learned
from segpipe_plugins.tasks.segment.guided.networks import keep_sure_things
from segpipe_plugins.tasks.segment.guided.strokes import read_seeds
from segpipe_plugins.tasks.segment.problem import Reduction

CONTEXT = 2.0  # Around a box, so many times its size on each side is looked at.
COLLAPSED = 0.3
WEAKENING, MOST_WEAKENINGS = 1 / 3, 3  # Of the smoothness, for as long as a label collapses.
MOST_LABELS = 500  # Each has a cost at every site.
MOST_NUMBER = 65535

Spans = tuple[slice, ...]


@dataclass
class GuidedProblem(Prepared):
    """The `segpipe.Prepared` of a config with costs for labels at sites."""

    scene: Scene
    layers: dict[str, Array]
    pipeline: Pipeline
    reduction: Reduction
    detail: float
    truths: Ints | None
    seeds: Array | None = None
    box: Spans | None = None
    probabilities: Floats | None = None
    learned: Learned | None = None
    colours: dict[int, str] = field(default_factory=dict)  # Of each label's strokes.
    last: Solution | None = None
    _built: tuple[Spans, Energy] | None = None

    def guide(self, seeds: Any = None, box: Sequence[float] | None = None) -> None:
        if box is not None:
            self.box = _spans(box, self.scene.image.shape[:-1]) if len(box) else None
        if seeds is not None:
            labels, self.colours = read_seeds(seeds, self.scene)
            self.seeds = labels if labels.any() else None
            is_one_colour = len(self.colours) == 1 or set(labels[labels > 0].tolist()) == {255}
            if self.box and is_one_colour and labels[self.box].any():  # It marks the object.
                self.seeds = (labels > 0) * np.uint8(2)
                self.colours = dict.fromkeys([2], *self.colours.values()) if self.colours else {}
        if self.box and self.probabilities is not None and self.probabilities.shape[-1] != 2:
            raise SegpipeError("a box holds one object, so its probabilities must be of two labels")
        self.last = None

    def solve(
        self,
        detail: float | None = None,
        regions: int | None = None,
        resume: bool = False,
        progress: Callable[[float], object] | None = None,
    ) -> Segmentation:
        if regions or not 0 < (detail or self.detail) < np.inf:
            raise SegpipeError("`guided` takes a `detail` above 0, and no number of `regions`")
        numbers, window = self._numbers(), self._window()
        energy = self._energy(window, numbers).scaled(1 / (detail or self.detail))
        solution = self.pipeline.solve(energy, self.last if resume else None, progress)
        for _ in range(MOST_WEAKENINGS):
            if not _has_collapsed(energy, solution):
                break
            energy = energy.scaled(WEAKENING)
            solution = self.pipeline.solve(energy, None, progress)
        self.last = solution
        sites, extra = energy.sites, len(solution.models) - len(numbers)
        numbers = np.append(numbers, numbers[-1] + 1 + np.arange(extra))
        found = sites.layers.at_full_size(sites.spread(solution.labels + 1))
        labels = np.ones(self.scene.image.shape[:-1], np.int32)
        labels[window] = np.append(0, numbers).astype(np.int32)[found]
        self._enforce(labels, labels[window].shape[-1] / sites.layers.shape[-1])
        by_number = dict(zip(numbers.tolist(), solution.models, strict=True))
        facts: dict[str, Any] = dict(zip(("low", "high"), self.scene.range, strict=True))
        facts |= {f"stroke_{label}": colour for label, colour in self.colours.items()}
        return Segmentation(
            labels,
            [by_number.get(number) for number in range(1, numbers[-1] + 1)],
            solution.history,
            None,
            facts | {"strength": energy.strength} | solution.facts,
            self.scene,
            energy.term,
            None if self.truths is None else score(labels, self.truths),
        )

    def _numbers(self) -> Ints:
        """The labels that the user has named, in order."""
        named = max(
            2 * bool(self.box), 0 if self.probabilities is None else self.probabilities.shape[-1]
        )
        seeded: Any = [] if self.seeds is None else np.unique(self.seeds[self.seeds > 0])
        numbers = np.union1d(np.arange(1, named + 1), seeded).astype(np.int64)
        numbers = np.union1d(numbers, self.learned.numbers) if self.learned else numbers
        if len(numbers) < 2:
            raise SegpipeError(
                "this config needs `seeds` with two labels or more, a `box`, `probabilities` "
                "or `models`"
            )
        if len(numbers) > MOST_LABELS or numbers[-1] > MOST_NUMBER:
            raise SegpipeError(
                f"there may be {MOST_LABELS} labels, up to {MOST_NUMBER}; "
                f"these are {len(numbers)}, up to {numbers[-1]}"
            )
        return numbers

    def _window(self) -> Spans:
        """The part that is solved, so that a small box gets the whole working size."""
        shape = self.scene.image.shape[:-1]
        whole = tuple(slice(0, length) for length in shape)
        if (
            not self.box
            or self.probabilities is not None
            or any(each.shape[: len(shape)] != shape for each in self.layers.values())
        ):
            return whole
        margins = (max(round(CONTEXT * (span.stop - span.start)), 8) for span in self.box)
        window = tuple(
            slice(max(span.start - margin, 0), min(span.stop + margin, length))
            for span, margin, length in zip(self.box, margins, shape, strict=True)
        )
        if self.seeds is not None and (self.seeds > 1).sum() > (self.seeds[window] > 1).sum():
            return whole
        return window

    def _energy(self, window: Spans, numbers: Ints) -> Energy:
        """Only the costs for labels at sites are worked out anew for each stroke."""
        scene, seeds, box = self.scene, None, None
        if self.seeds is not None:
            ranks = np.zeros(numbers[-1] + 1, np.uint16)
            ranks[numbers] = np.arange(1, len(numbers) + 1)
            seeds = ranks[self.seeds[window]]
        if self.box:
            box = np.zeros(scene.image.shape[:-1], np.uint8)
            box[self.box] = 1
            box = box[window]
        guides = {"seeds": seeds, "box": box, "probabilities": self.probabilities}
        if is_built := self._built is not None and self._built[0] == window:
            sites = self._built[1].sites
        else:
            image, mask = scene.image[window], None if scene.mask is None else scene.mask[window]
            if mask is not None and not mask.any():
                raise SegpipeError("every pixel in and around the box is masked")
            is_whole = image.shape == scene.image.shape
            layers = {
                name: each if is_whole else each[window] for name, each in self.layers.items()
            }
            sites = Sites.of_image(image, mask, layers, scene.spacing, *self.reduction)
        if self.learned and self.probabilities is None:
            sites.offer(self.pipeline.features)
            features = self.pipeline.data_terms[0].features
            guides["probabilities"] = self.learned.probabilities(sites, features, numbers)
        for name, values in guides.items():
            sites.layers.give(name, values)
        energy = (
            self._built[1].with_new_site_costs()
            if is_built and self._built
            else self.pipeline.energy(sites)
        )
        if energy.pinned != len(numbers):
            unread = " or ".join(f"`{name}`" for name, each in guides.items() if each is not None)
            raise SegpipeError(f"this config's regularizers do not read {unread}; use `guided`")
        self._built = window, energy
        return energy

    def _enforce(self, labels: Ints, reduction: float) -> None:
        """What holds at the working size holds for every pixel too."""
        if self.probabilities is not None:
            keep_sure_things(labels, self.probabilities, reduction)
        if self.box:
            inside = labels[self.box].copy()
            labels[labels == 2] = 1
            labels[self.box] = inside
        if self.seeds is not None:
            np.copyto(labels, self.seeds, "unsafe", self.seeds > 0)
        if self.scene.mask is not None:
            labels *= self.scene.mask


def takes_guidance(pipeline: Pipeline) -> bool:
    return any(isinstance(each, Seeds | Box | Probabilities) for each in pipeline.regularizers)


def _has_collapsed(energy: Energy, solution: Solution) -> bool:
    """Whether smoothing has left a label a small part of the sites that clearly favour it.

    That happens in noise, where no boundary is clear enough to be cheap.
    """
    assert energy.site_costs is not None
    if "probabilities" in energy.sites.layers:  # They are noisy, and may well favour a false label.
        return False
    favoured = np.bincount(energy.site_costs.argmin(axis=1), minlength=energy.pinned)
    areas = np.bincount(solution.labels, minlength=len(favoured))[: len(favoured)]
    return bool((areas < COLLAPSED * favoured).any())


def _spans(box: Sequence[float], shape: tuple[int, ...]) -> Spans:
    """A box of four numbers runs through all of a volume's planes."""
    if len(box) not in (4, 2 * len(shape)):
        raise SegpipeError("a box is (x0, y0, x1, y1), or in a volume (x0, y0, z0, x1, y1, z1)")
    if max(box) <= 1 and not all(float(each).is_integer() for each in box):
        raise SegpipeError("a box is in pixels, not in shares of the image's sides")
    low, high = np.rint(box).astype(int).reshape(2, -1)[:, ::-1].clip(0, shape[-len(box) // 2 :])
    if (low >= high).any():
        size = "x".join(map(str, shape[::-1]))
        raise SegpipeError(
            f"the box {tuple(box)} holds no pixel of a {size} image; "
            "give its first corner, then the far one, x before y"
        )
    return (slice(0, shape[0]),) * (len(shape) - len(low)) + tuple(
        map(slice, low.tolist(), high.tolist(), strict=True)
    )
