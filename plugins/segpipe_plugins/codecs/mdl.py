"""The codecs that choose among segpipe's methods, or keep to one of them."""

from typing import ClassVar

import numpy as np
from pydantic import Field, PositiveFloat

from segpipe import Codec, Encoded, Pipeline, SegpipeError
from segpipe.coding.container import Container, damaged, storable_pixels
from segpipe.coding.quality import Quality
from segpipe.coding.tiles import colour_channels, tiles
from segpipe.files.images import Picture
from segpipe_plugins.codecs.choice import EXACT, METHODS, Chooser

ALPHA_METHOD = "palette"


class Mdl(Codec):
    """The shortest description: of the four methods, the one with the least bits + lambda x error.

    The error is squared, and summed over pixels and channels on a 0 to 255 scale. Alpha is always
    kept exactly.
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
        extra = Chooser(alpha, [ALPHA_METHOD]).exact.coded.streams if alpha.size else []
        # The longest name, and a kind and a length for each stream of the colours.
        overhead = len(Container.holding(picture, max(METHODS, key=len), extra).pack())
        overhead += 3 + 4 * len(tiles(pixels.shape))
        draft = Chooser(np.ascontiguousarray(colours), self.methods, overhead).meet(quality)
        if draft is None:
            raise quality.unmet(self.name)
        streams, bits, labels = draft.coded
        data = Container.holding(picture, draft.codec, streams + extra).pack()
        parts: dict[str, float] = {**bits} | ({"alpha": 8 * sum(map(len, extra))} if extra else {})
        return Encoded(data, labels(), parts, method=draft.codec)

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
            METHODS[ALPHA_METHOD].decode(streams, alpha)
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
