"""Choosing a method and its lambda for one image, by measured cost."""

import math
from collections.abc import Sequence
from functools import cached_property, partial

from segpipe import parallel
from segpipe.coding import Quality
from segpipe_plugins.codecs.method import Draft, Method
from segpipe_plugins.codecs.survey import CROP, MOSTLY_FLAT, Survey

Methods = Sequence[type[Method]]

LAMBDA_LIMITS = 1e-6, 1e7
TRIAL_SHARE = 1 / 12  # Methods are first tried on crops that cover this share of the image.
MOST_CROPS = 10  # A trial has at most this many along each side.
# In an image of fewer pixels, a method whose trial costs within CLOSE of the best is tried in full.
LARGE, CLOSE = 2_000_000, 1.12
FRAMING = 6  # Two methods' containers may differ by this many bytes.
SLACK = 4  # A search may stop this many tolerances from its target if `requantise` can go on.
USUAL_DISTORTION = 0.3  # A search starts where lambda x error is this for each novel pixel.
LAMBDA_AT_ONE_BIT = 0.015  # At about this lambda, a novel pixel takes one bit.
# A crop that takes this many bits a pixel shows what the whole image takes. Below that, most of its
# bits may go on learning a pattern, which the whole image also learns only once.
TELLING_RATE = 2.0
# A lossless file is sure, or else likely, to take this share of what its crops suggest.
SURE_SHARE, LIKELY_SHARE = 0.4, 0.55
# It takes at least these bits for each novel pixel: in a repetitive image, and in any other.
LEAST_REPETITIVE_RATE, LEAST_RATE = 0.1, 0.75


def limited(lambda_: float) -> float:
    return min(max(lambda_, LAMBDA_LIMITS[0]), LAMBDA_LIMITS[1])


class Chooser:
    """Picks among methods, of which the earlier wins a tie.

    `overhead` is the file's bytes beside these streams. The first of the lossless `estimators` that
    suits the image is used to estimate whether a lossless file is worth making.
    """

    def __init__(
        self, image: Survey, methods: Methods, overhead: int = 0, estimators: Methods = ()
    ) -> None:
        self.image, self.methods = image, methods
        self.overhead, self.estimators = overhead, estimators
        self.lossless = any(method.lossless for method in methods)
        self._encoders: dict[type[Method], Method] = {}
        self._latest: dict[type[Method], tuple[float, Draft]] = {}

    def meet(self, quality: Quality) -> Draft | None:
        """Return None if no method can. A result with loss is never larger than the one without."""
        if quality == Quality():
            return self.exact
        draft = (
            self.cheapest(limited(quality.setting)) if quality.setting else self._search(quality)
        )
        if quality.bpp or not self.lossless:
            return draft
        allowed = draft.size + FRAMING if draft else math.inf
        return (
            self.exact if self._exact_is_likely(allowed) and self.exact.size <= allowed else draft
        )

    def exact_may_fit(self, size: float) -> bool:
        """This is false only where a lossless file is sure to have more bytes than `size`."""
        if not self.lossless or self.image.is_small:
            return self.lossless
        rate, estimate = self._estimate_exact(self.methods)
        return rate < TELLING_RATE or size > SURE_SHARE * estimate

    @cached_property
    def exact(self) -> Draft:
        return self.cheapest(math.inf)

    def cheapest(self, lambda_: float) -> Draft:
        methods = self._shortlist(lambda_)
        costs = self._costs(methods, lambda_) if len(methods) > 1 else [0.0]
        return self.draft(methods[costs.index(min(costs))], lambda_)

    def draft(self, method: type[Method], lambda_: float) -> Draft:
        if method not in self._encoders:
            self._encoders[method] = method(self.image)
        if self._latest.get(method, (None,))[0] != lambda_:
            self._latest[method] = lambda_, self._encoders[method].draft(lambda_)
        return self._latest[method][1]

    def _search(self, quality: Quality) -> Draft | None:
        """Search with the best method at a guess, and again if another is best where that ends."""
        image = self.image
        signal = 255**2 * image.colours.size

        def margin(draft: Draft) -> float:
            return quality.margin(
                lambda: 10 * math.log10(signal / draft.error) if draft.error else math.inf,
                lambda: 8 * (draft.size + self.overhead) / image.area,
            )

        if quality.psnr:  # Both guesses are capped, so that no request overflows.
            allowed = signal / 10 ** (min(quality.psnr, 140) / 10)
            lambda_ = limited(USUAL_DISTORTION * image.novelty / allowed)
        else:
            bits = (quality.bpp or 0) * image.area / image.novelty
            lambda_ = limited(LAMBDA_AT_ONE_BIT * min(bits, 100) ** 2)
        found: dict[type[Method], Draft | None] = {}
        while (best := self.cheapest(lambda_)).method not in found:
            method, slack = best.method, SLACK if best.requantise and quality.psnr else 1
            del best  # A draft can be large, and the search replaces it.
            result = quality.search(
                partial(self.draft, method), margin, lambda_, LAMBDA_LIMITS, slack
            )
            if result and margin(result[1]) > 1 and (requantise := result[1].requantise):
                result = quality.search(requantise, margin, result[0], LAMBDA_LIMITS) or result
            lambda_, found[method] = result or (LAMBDA_LIMITS[bool(quality.psnr)], None)
            if self._suitable(lambda_) == [method]:
                break
        drafts = [draft for draft in found.values() if draft]
        return min(drafts, key=lambda d: d.size if quality.psnr else d.error, default=None)

    def _suitable(self, lambda_: float) -> list[type[Method]]:
        only = len(self.methods) == 1
        return [method for method in self.methods if only or method.suits(self.image, lambda_)]

    def _shortlist(self, lambda_: float) -> list[type[Method]]:
        """The suitable methods that do well enough on crops to be tried on the whole image."""
        image, methods = self.image, self._suitable(lambda_)
        if len(methods) == 1 or image.is_small:
            return methods
        trial, share = self._trial
        # Only a method that copies gains from what the crops share with the rest of the image.
        tried = zip(methods, trial._costs(methods, lambda_), strict=True)
        costs = {method: cost * share if method.copies else cost for method, cost in tried}
        limit = min(costs.values()) * (CLOSE if image.area < LARGE else 1)
        close = [method for method in methods if costs[method] <= limit]
        # Crops miss what makes a graphic cheap, and may be all of a photograph within it.
        graphic = min(image.flatness, 1 - image.novelty / image.area) > MOSTLY_FLAT
        if graphic and not any(method.piecewise for method in close):
            close += [method for method in methods if method.copies and method not in close]
        return close

    @cached_property
    def _trial(self) -> tuple[Chooser, float]:
        """A chooser for some crops, and their novelty in the image over their novelty alone."""
        side = round(math.sqrt(self.image.area * TRIAL_SHARE) / CROP)
        crops, novelty = self.image.mosaic(min(max(side, 2), MOST_CROPS))
        return Chooser(crops, self.methods), min(1, novelty / crops.novelty)

    def _costs(self, methods: Methods, lambda_: float) -> list[float]:
        def cost(method: type[Method]) -> float:
            draft = self.draft(method, lambda_)
            return 8 * draft.size + (lambda_ * draft.error if draft.error else 0)

        return parallel.each(cost, methods)

    def _exact_is_likely(self, size: float) -> bool:
        """Whether a lossless file may well have no more bytes, since making one takes a while."""
        image = self.image
        if image.is_small:
            return True
        if 8 * size < image.novelty * (LEAST_REPETITIVE_RATE if image.repetitive else LEAST_RATE):
            return False
        first = [method for method in self.estimators if method.suits(image, math.inf)][:1]
        return size > LIKELY_SHARE * self._estimate_exact(first or self.methods)[1]

    def _estimate_exact(self, methods: Methods) -> tuple[float, float]:
        """The lossless bits a pixel of four crops, and the bytes that they imply for the image."""
        crops = self.image.mosaic(2)[0]
        size = Chooser(crops, methods).exact.size
        return 8 * size / crops.area, size * self.image.novelty / crops.novelty
