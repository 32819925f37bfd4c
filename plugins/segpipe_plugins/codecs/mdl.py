"""The codecs that choose among segpipe's methods, or keep to one of them."""

from functools import cache
from typing import ClassVar

import numpy as np
from pydantic import Field, PositiveFloat

from segpipe import Codec, Encoded, Picture, Pipeline, SegpipeError
from segpipe.coding.container import Container, damaged, storable_pixels
from segpipe.coding.quality import Quality
from segpipe.coding.tiles import colour_channels, tiles
from segpipe_plugins.codecs import noise
from segpipe_plugins.codecs.choice import EXACT, METHODS, Chooser
from segpipe_plugins.codecs.method import Draft, level_size

ALPHA_METHOD = "palette"
ROUNDING = 1e-9  # A ceiling that was worked out from a file's size admits that file.


class Mdl(Codec):
    """The shortest description: of the five methods, the one with the least bits + lambda x error.

    The error is squared, and summed over pixels and channels on a scale on which the peak is 255.
    Alpha is always kept exactly.
    """

    name = "mdl"
    methods: ClassVar[tuple[str, ...]] = tuple(METHODS)

    lambdas: tuple[PositiveFloat, ...] = Field(
        (0.0003, 0.001, 0.003, 0.01, 0.04, 0.15), min_length=1
    )
    """The points of its curve, in bits for each unit of squared error."""

    def settings(self) -> list[float]:
        return list(self.lambdas)

    def encode(self, picture: Picture, setting: float | None, pipeline: Pipeline) -> Encoded:
        return self.meet(picture, Quality(setting=setting), pipeline)

    def meet(self, picture: Picture, quality: Quality, pipeline: Pipeline) -> Encoded:
        if quality == Quality() and not set(self.methods) & set(EXACT):
            raise SegpipeError(f"{self.name} always loses something; give a psnr, bpp or lambda")
        pixels = storable_pixels(picture)
        colours, alpha = np.split(pixels, [colour_channels(pixels.shape[2])], axis=2)
        lossy_picture = picture.stripped()

        @cache
        def alpha_streams(method: str) -> list[bytes]:
            return Chooser(alpha, [method], 1).exact.coded.streams if alpha.size else []

        def packed(draft: Draft, source: Picture) -> Encoded:
            encoded = _packed(source, draft, alpha_streams(_alpha_method(draft.codec)))
            return within_raw_size(encoded, source)

        # The longest name, and a kind and a length for each stream of the colours.
        longest = max(METHODS, key=len)
        overhead = len(
            Container.holding(lossy_picture, longest, alpha_streams(ALPHA_METHOD)).pack()
        )
        overhead += 3 + 4 * len(tiles(pixels.shape))
        chooser = Chooser(
            np.ascontiguousarray(colours), self.methods, level_size(colours), overhead
        )
        ceiling = (quality.bpp or 0) * colours[..., 0].size / 8 * (1 + ROUNDING)
        if quality.bpp and chooser.exact_may_fit(ceiling):
            for source in picture, lossy_picture:
                if len((exact := packed(chooser.exact, source)).data) <= ceiling:
                    return exact
        draft = chooser.meet(quality)
        if draft is None:
            raise quality.unmet(self.name)
        return packed(draft, picture if quality == Quality() else lossy_picture)

    def decode(self, data: bytes) -> Picture:
        container = Container.unpack(data)
        if container.codec not in METHODS:
            raise damaged(f"{container.codec!r} is no method")
        if len(container.streams) < len(tiles((container.height, container.width))):
            raise damaged("it has too few streams")
        pixels, streams = container.blank(), iter(container.streams)
        colours, alpha = np.split(pixels, [colour_channels(pixels.shape[2])], axis=2)
        METHODS[container.codec].decode(streams, colours)
        if alpha.size:
            METHODS[_alpha_method(container.codec)].decode(streams, alpha)
        if next(streams, None) is not None:
            raise damaged("it has too many streams")
        return container.picture(pixels)


class Transform(Mdl):
    """For photographs: DCT blocks, whose labels are their shapes. It is never exact."""

    name = "transform"
    methods = (name,)


class Palette(Mdl):
    """For screenshots and graphics: few colours, and pixels that recur."""

    name = "palette"
    methods = (name,)


class Planes(Mdl):
    """For depth maps and other piecewise smooth data: regions with a plane each. Never exact."""

    name = "planes"
    methods = (name,)


class Predictors(Mdl):
    """For lossless and near-lossless coding: a linear predictor for each block."""

    name = "predictors"
    methods = (name,)

    lambdas: tuple[PositiveFloat, ...] = Field((0.05, 0.15, 0.5, 2, 8), min_length=1)
    """The points of its curve, in bits for each unit of squared error."""


class Noise(Mdl):
    """For noisy 16-bit data: the low bits as they are, the rest by `predictors`. Always exact."""

    name = "noise"
    methods = (name,)

    lambdas: tuple[PositiveFloat, ...] = Field((1,), min_length=1)
    """It makes the same file at every lambda."""


def within_raw_size(encoded: Encoded, picture: Picture) -> Encoded:
    """The raw values in place of a file that is longer, as one of pure noise can be."""
    pixels = storable_pixels(picture)
    if len(encoded.data) <= pixels.nbytes:
        return encoded
    colours, alpha = np.split(pixels, [colour_channels(pixels.shape[2])], axis=2)
    bits = 8 * pixels.itemsize
    extra = noise.split(alpha, bits).coded.streams if alpha.size else []
    return min(
        encoded, _packed(picture, noise.split(colours, bits), extra), key=lambda e: len(e.data)
    )


def _alpha_method(method: str) -> str:
    return method if method == Noise.name else ALPHA_METHOD


def _packed(picture: Picture, draft: Draft, alpha_streams: list[bytes]) -> Encoded:
    streams, bits, labels = draft.coded
    data = Container.holding(picture, draft.codec, streams + alpha_streams).pack()
    parts: dict[str, float] = {**bits}
    if alpha_streams:
        parts["alpha"] = 8 * sum(map(len, alpha_streams))
    return Encoded(data, labels(), parts, method=draft.codec)
