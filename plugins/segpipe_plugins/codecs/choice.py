"""Choosing a method and its lambda for one image, by measured cost."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from types import ModuleType

from segpipe import parallel
from segpipe.arrays import Array
from segpipe.coding.quality import Quality
from segpipe_plugins.codecs.method import Draft, Drafter
from segpipe_plugins.codecs.palette import method as palette
from segpipe_plugins.codecs.planes import method as planes
from segpipe_plugins.codecs.predictors import method as predictors
from segpipe_plugins.codecs.survey import CROP, Survey
from segpipe_plugins.codecs.transform import method as transform

# Each has an `Encoder`, which is a Drafter for some colours, and `decode(streams, colours)`.
METHODS: dict[str, ModuleType] = {
    "transform": transform,
    "palette": palette,
    "planes": planes,
    "predictors": predictors,
}
EXACT = "palette", "predictors"
PRICES = 1e-6, 1e7

TRIAL_SHARE = 1 / 12  # Of the image, that methods are tried on.
MOST_CROPS = 10  # Along each side of a trial.
SMALL = (3 * CROP) ** 2  # An image this small is its own trial.
LARGE = 2_000_000  # Below this, a method whose trial came close is tried on the whole image too.
CLOSE = 1.12
NEAR_LOSSLESS = 1.5  # From this lambda up, rounding the values can beat a transform.


class Chooser:
    """`overhead` is the bytes of the file beside the colours' streams."""

    def __init__(self, colours: Array, methods: Sequence[str], overhead: int = 0) -> None:
        self.colours, self.methods, self.overhead = colours, methods, overhead
        self.survey = Survey(colours)
        self._encoders: dict[str, Drafter] = {}
        self._latest: dict[str, tuple[float, Draft]] = {}

    def meet(self, quality: Quality) -> Draft | None:
        """None if no method can. A result with loss is never larger than the one without."""
        if quality == Quality():
            return self.exact
        draft = self.cheapest(quality.setting) if quality.setting else self._searched(quality)
        if not set(EXACT) & set(self.methods):
            return draft
        if quality.bpp:
            allowed = quality.bpp * self.survey.area / 8 - self.overhead
        else:
            allowed = draft.size if draft else math.inf
        return self.exact if self._exact_may_take(allowed) and self.exact.size <= allowed else draft

    @cached_property
    def exact(self) -> Draft:
        return self.cheapest(math.inf)

    def cheapest(self, price: float) -> Draft:
        drafts = parallel.each(lambda name: self.draft(name, price), self._shortlist(price))
        return drafts[0] if len(drafts) == 1 else min(drafts, key=lambda each: _cost(each, price))

    def draft(self, method: str, price: float) -> Draft:
        if method not in self._encoders:
            self._encoders[method] = METHODS[method].Encoder(self.colours)
        if self._latest.get(method, (None,))[0] != price:
            self._latest[method] = price, self._encoders[method](price)
        return self._latest[method][1]

    def _searched(self, quality: Quality) -> Draft | None:
        """Search with the best method at a guess, and again if another is best where that ends."""
        size = self.colours.size

        def margin(draft: Draft) -> float:
            return quality.margin(
                lambda: 10 * math.log10(255**2 * size / draft.error) if draft.error else math.inf,
                lambda: 8 * (draft.size + self.overhead) / self.survey.area,
            )

        def search(drafter: Callable[[float], Draft], guess: float) -> tuple[float, Draft] | None:
            return quality.search(drafter, margin, guess, PRICES)

        if quality.psnr:
            price = 10 ** (min(quality.psnr, 140) / 7.5 - 6.4)
        else:
            price = 0.015 * min(max(quality.bpp or 0, 1e-3), 100) ** 2
        price = min(max(price, PRICES[0]), PRICES[1])
        found: dict[str, Draft | None] = {}
        while (method := self.cheapest(price).codec) not in found:
            result = search(lambda each: self.draft(method, each), price)
            if result and margin(result[1]) > 1 and result[1].nearby:
                result = search(result[1].nearby, result[0]) or result
            price, found[method] = result or (PRICES[bool(quality.psnr)], None)
            if self._plausible(price) == [method]:
                break
        drafts = [draft for draft in found.values() if draft]
        return min(drafts, key=lambda d: d.size if quality.psnr else d.error, default=None)

    @cached_property
    def _recurs(self) -> bool:
        survey = self.survey
        return (
            survey.flatness > 0.3 or survey.few_colours or survey.novelties.sum() < survey.area / 2
        )

    def _plausible(self, price: float) -> list[str]:
        if len(self.methods) == 1:
            return list(self.methods)
        survey, lossy = self.survey, price < math.inf
        graphic = self.colours.shape[2] > 1 and survey.flatness > 0.6
        suits = {
            "transform": lossy,
            "palette": self._recurs or survey.area <= SMALL,
            "planes": price < NEAR_LOSSLESS and survey.smoothness > 0.8 and not graphic,
            "predictors": price >= NEAR_LOSSLESS,
        }
        return [method for method in self.methods if suits[method]]

    def _shortlist(self, price: float) -> list[str]:
        methods = self._plausible(price)
        if len(methods) == 1 or self.survey.area <= SMALL:
            return methods
        costs = dict(
            zip(methods, parallel.each(lambda m: self._tried(m, price), methods), strict=True)
        )
        limit = min(costs.values()) * (CLOSE if self.survey.area < LARGE else 1)
        return [method for method in methods if costs[method] <= limit]

    @cached_property
    def _trial(self) -> "Chooser":
        side = round(math.sqrt(self.survey.area * TRIAL_SHARE) / CROP)
        return Chooser(self.survey.mosaic(min(max(side, 2), MOST_CROPS)), self.methods)

    def _tried(self, method: str, price: float) -> float:
        return _cost(self._trial.draft(method, price), price)

    def _exact_may_take(self, size: float) -> bool:
        """Whether to find out if an exact file has no more bytes, which takes a while."""
        novel = float(self.survey.novelties.sum())
        if self.survey.area <= SMALL or (self._recurs and 8 * size > novel / 10):
            return True
        if 8 * size < novel * 0.75:
            return False
        sample = Chooser(self.survey.mosaic(2)[:, :CROP], ["predictors"])
        return bool(size > 0.6 * sample.exact.size * novel / sample.survey.novelties.sum())


def _cost(draft: Draft, price: float) -> float:
    return 8 * draft.size + (price * draft.error if draft.error else 0)
