"""Choosing a method and its lambda for one image, by measured cost."""

import math
from collections.abc import Sequence
from functools import cached_property, partial
from types import ModuleType

import numpy as np

from segpipe import parallel
from segpipe.arrays import Array
from segpipe.coding.quality import Quality
from segpipe_plugins.codecs import noise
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
    "noise": noise,
}
EXACT = "palette", "predictors", "noise"
PRICES = 1e-6, 1e7

TRIAL_SHARE = 1 / 12  # Of the image, that methods are tried on.
MOST_CROPS = 10  # Along each side of a trial.
SMALL = (3 * CROP) ** 2  # An image this small is its own trial.
LARGE = 2_000_000  # Below this, a method whose trial came close is tried on the whole image too.
CLOSE = 1.12
FRAMING = 6  # Bytes by which two methods' containers may differ.
SLACK = 4  # In windows: what a search may leave to `nearby` drafts.
USUAL_WORTH = 0.3  # In bits: lambda x error for each novel pixel, where a search starts.
PRICE_AT_ONE_BIT = 0.015  # The usual lambda at which a novel pixel takes a bit.
MOSTLY_FLAT, MOSTLY_SMOOTH = 0.4, 0.8  # Photographs seldom reach these shares of their pixels.
NEAR_LOSSLESS = 1.5  # From this lambda up, rounding the values can beat a transform.
MANY_VALUES, NOISY_BITS = 1000, 2
# A crop that takes this many bits a pixel shows what the whole image takes. Below that, most of its
# bits may go on learning a pattern, which the whole image also learns only once.
TELLING_RATE = 2.0


class Chooser:
    """`unit` is the image's `level_size`; `overhead` the file's bytes beside these streams."""

    def __init__(
        self, colours: Array, methods: Sequence[str], unit: float, overhead: int = 0
    ) -> None:
        self.colours, self.methods, self.overhead = colours, methods, overhead
        self.unit, self.survey = unit, Survey(colours, unit)
        self._encoders: dict[str, Drafter] = {}
        self._latest: dict[str, tuple[float, Draft]] = {}

    def meet(self, quality: Quality) -> Draft | None:
        """None if no method can. A result with loss is never larger than the one without."""
        if quality == Quality():
            return self.exact
        if quality.setting:
            draft: Draft | None = self.cheapest(min(max(quality.setting, PRICES[0]), PRICES[1]))
        else:
            draft = self._searched(quality)
        if quality.bpp or not set(EXACT) & set(self.methods):
            return draft
        allowed = draft.size + FRAMING if draft else math.inf
        return self.exact if self._exact_may_take(allowed) and self.exact.size <= allowed else draft

    def exact_may_fit(self, size: float) -> bool:
        """False only where an exact file is sure to have more bytes than this."""
        if not set(EXACT) & set(self.methods):
            return False
        if self.survey.area <= SMALL:
            return True
        sample = Chooser(self.survey.mosaic(2)[0], self.methods, self.unit)
        if 8 * sample.exact.size < TELLING_RATE * sample.survey.area:
            return True
        return size > 0.4 * sample.exact.size * self.survey.novelty / sample.survey.novelty

    @cached_property
    def exact(self) -> Draft:
        return self.cheapest(math.inf)

    def cheapest(self, price: float) -> Draft:
        methods = self._shortlist(price)
        if len(methods) > 1:
            costs = parallel.each(lambda method: self._cost(method, price), methods)
            return self.draft(methods[costs.index(min(costs))], price)
        return self.draft(methods[0], price)

    def draft(self, method: str, price: float) -> Draft:
        if method not in self._encoders:
            self._encoders[method] = METHODS[method].Encoder(self.colours, self.unit)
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

        if quality.psnr:
            allowed = 255**2 * size / 10 ** (min(quality.psnr, 140) / 10)
            price = USUAL_WORTH * self.survey.novelty / allowed
        else:
            bits = (quality.bpp or 0) * self.survey.area / self.survey.novelty
            price = PRICE_AT_ONE_BIT * min(bits, 100) ** 2
        price = min(max(price, PRICES[0]), PRICES[1])
        found: dict[str, Draft | None] = {}
        while (method := self.cheapest(price).codec) not in found:
            slack = SLACK if method in ("palette", "planes") and quality.psnr else 1
            result = quality.search(partial(self.draft, method), margin, price, PRICES, slack)
            if result and margin(result[1]) > 1 and result[1].nearby:
                result = quality.search(result[1].nearby, margin, result[0], PRICES) or result
            price, found[method] = result or (PRICES[bool(quality.psnr)], None)
            if self._plausible(price) == [method]:
                break
        drafts = [draft for draft in found.values() if draft]
        return min(drafts, key=lambda d: d.size if quality.psnr else d.error, default=None)

    @cached_property
    def _recurs(self) -> bool:
        survey = self.survey
        return (
            survey.flatness > MOSTLY_FLAT or survey.few_colours or survey.novelty < survey.area / 2
        )

    @cached_property
    def _is_deep_noise(self) -> bool:
        """`predictors` lists the values in use, which pays only while they are few."""
        rows = self.survey.rows
        many = (
            len(np.unique(rows)) > min(MANY_VALUES, rows.size / 8) if rows.itemsize > 1 else False
        )
        return many and noise.noisy_bits(self.colours) >= NOISY_BITS

    def _plausible(self, price: float) -> list[str]:
        if len(self.methods) == 1:
            return list(self.methods)
        survey, lossy = self.survey, price < math.inf
        graphic = self.colours.shape[2] > 1 and survey.flatness > MOSTLY_FLAT
        suits = {
            "transform": lossy,
            "palette": self._recurs or survey.area <= SMALL,
            "planes": price < NEAR_LOSSLESS and survey.smoothness > MOSTLY_SMOOTH and not graphic,
            "predictors": price >= NEAR_LOSSLESS,
            "noise": not lossy and self._is_deep_noise,
        }
        return [method for method in self.methods if suits[method]]

    def _shortlist(self, price: float) -> list[str]:
        methods = self._plausible(price)
        if len(methods) == 1 or self.survey.area <= SMALL:
            return methods
        trial, share = self._trial
        tried = parallel.each(lambda method: trial._cost(method, price), methods)
        # Only `palette` gains from what the crops have in common with the rest of the image.
        costs = dict(zip(methods, tried, strict=True))
        if "palette" in costs:
            costs["palette"] *= share
        limit = min(costs.values()) * (CLOSE if self.survey.area < LARGE else 1)
        close = [method for method in methods if costs[method] <= limit]
        # Crops miss what makes a graphic cheap, and may be all of a photograph within it.
        repeated = 1 - self.survey.novelty / self.survey.area
        graphic = min(self.survey.flatness, repeated) > MOSTLY_FLAT and "planes" not in close
        if graphic and "palette" in methods and "palette" not in close:
            close.append("palette")
        return close

    @cached_property
    def _trial(self) -> tuple["Chooser", float]:
        """Some crops, and how novel they are in the image, against how novel on their own."""
        side = round(math.sqrt(self.survey.area * TRIAL_SHARE) / CROP)
        mosaic, novelty = self.survey.mosaic(min(max(side, 2), MOST_CROPS))
        trial = Chooser(mosaic, self.methods, self.unit)
        return trial, min(1, novelty / trial.survey.novelty)

    def _cost(self, method: str, price: float) -> float:
        draft = self.draft(method, price)
        return 8 * draft.size + (price * draft.error if draft.error else 0)

    def _exact_may_take(self, size: float) -> bool:
        """Whether an exact file may have no more bytes, since making one takes a while."""
        if self.survey.area <= SMALL:
            return True
        if 8 * size < self.survey.novelty * (0.1 if self._recurs else 0.75):
            return False
        method = "palette" if self._recurs else "noise" if self._is_deep_noise else "predictors"
        sample = Chooser(self.survey.mosaic(2)[0], [method], self.unit)
        return size > 0.55 * sample.exact.size * self.survey.novelty / sample.survey.novelty
