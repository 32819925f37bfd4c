"""The codecs that choose among segpipe's methods, or keep to one of them."""

from functools import cache
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field, PositiveFloat

from segpipe import Codec, Encoded, Picture, Pipeline, SegpipeError
from segpipe.coding import Container, Quality, damaged, split_alpha, storable_pixels, tile_slices
from segpipe_plugins.codecs.choice import Chooser, Methods
from segpipe_plugins.codecs.method import Draft, Method
from segpipe_plugins.codecs.noise import NoiseMethod
from segpipe_plugins.codecs.palette.method import PaletteMethod
from segpipe_plugins.codecs.planes.method import PlanesMethod
from segpipe_plugins.codecs.predictors.method import PredictorsMethod
from segpipe_plugins.codecs.survey import Survey
from segpipe_plugins.codecs.transform.method import TransformMethod

METHODS: Methods = TransformMethod, PaletteMethod, PlanesMethod, PredictorsMethod, NoiseMethod
BY_NAME = {method.name: method for method in METHODS}
ESTIMATORS = PaletteMethod, NoiseMethod, PredictorsMethod  # The most specialised comes first.
ROUNDING = 1e-9  # A ceiling that was worked out from a file's size admits that file.

_HELP = (
    "The points of its rate-distortion curve, in bits for each unit of distortion on a scale on "
    "which the peak is 255. A higher lambda gives a larger file with less error."
)
Lambdas = Annotated[tuple[PositiveFloat, ...], Field(min_length=1, description=_HELP)]


class Mdl(Codec):
    """The shortest description: of the five methods, the one with the least bits + lambda x error.

    The error is squared, and summed over pixels and channels on a scale on which the peak is 255.
    Alpha is always kept exactly.
    """

    name = "mdl"
    methods: ClassVar[Methods] = METHODS

    lambdas: Lambdas = (0.0003, 0.001, 0.003, 0.01, 0.04, 0.15)

    def settings(self) -> list[float]:
        return list(self.lambdas)

    def encode(self, picture: Picture, setting: float | None, pipeline: Pipeline) -> Encoded:
        return self.meet(picture, Quality(setting=setting), pipeline)

    def meet(self, picture: Picture, quality: Quality, pipeline: Pipeline) -> Encoded:
        if quality == Quality() and not any(method.lossless for method in self.methods):
            raise SegpipeError(f"{self.name} always loses something; give a psnr, bpp or lambda")
        colours, alpha = split_alpha(storable_pixels(picture))
        image, stripped = Survey(np.ascontiguousarray(colours)), picture.stripped()

        @cache
        def alpha_streams(method: type[Method]) -> list[bytes]:
            return method(Survey(alpha, 1)).draft(np.inf).code().streams if alpha.size else []

        def packed(draft: Draft, source: Picture) -> Encoded:
            encoded = _packed(source, draft, alpha_streams(_alpha_method(draft.method)))
            return within_raw_size(encoded, source)

        # Allow for the longest name, and for a kind and a length for each stream of the colours.
        empty = Container.holding(stripped, max(BY_NAME, key=len), alpha_streams(PaletteMethod))
        overhead = len(empty.pack()) + 3 + 4 * len(image.tiles)
        chooser = Chooser(image, self.methods, overhead, ESTIMATORS)
        ceiling = (quality.bpp or 0) * image.area / 8 * (1 + ROUNDING)
        if quality.bpp and chooser.exact_may_fit(ceiling):
            for source in picture, stripped:
                if len((exact := packed(chooser.exact, source)).data) <= ceiling:
                    return exact
        draft = chooser.meet(quality)
        if draft is None:
            raise quality.unmet(self.name)
        return packed(draft, picture if quality == Quality() else stripped)

    def decode(self, data: bytes) -> Picture:
        container = Container.unpack(data)
        if (method := BY_NAME.get(container.codec)) is None:
            raise damaged(f"{container.codec!r} is no method")
        if len(container.streams) < len(tile_slices((container.height, container.width))):
            raise damaged("it has too few streams")
        pixels, streams = container.blank(), iter(container.streams)
        colours, alpha = split_alpha(pixels)
        method.decode(streams, colours)
        if alpha.size:
            _alpha_method(method).decode(streams, alpha)
        if next(streams, None) is not None:
            raise damaged("it has too many streams")
        return container.picture(pixels)


class Transform(Mdl):
    """For photographs: DCT blocks, whose labels are their shapes. It is never exact."""

    name = TransformMethod.name
    methods = (TransformMethod,)


class Palette(Mdl):
    """For screenshots and graphics: few colours, and pixels that recur."""

    name = PaletteMethod.name
    methods = (PaletteMethod,)


class Planes(Mdl):
    """For depth maps and other piecewise smooth data: a plane for each region, never exact."""

    name = PlanesMethod.name
    methods = (PlanesMethod,)


class Predictors(Mdl):
    """For lossless and near-lossless coding: a linear predictor for each block."""

    name = PredictorsMethod.name
    methods = (PredictorsMethod,)

    lambdas: Lambdas = (0.05, 0.15, 0.5, 2, 8)


class Noise(Mdl):
    """For noisy 16-bit data: the low bits as they are, and the rest by `predictors`."""

    name = NoiseMethod.name
    methods = (NoiseMethod,)

    lambdas: Lambdas = (1,)
    """The points of its curve. One is enough, as it makes the same exact file at every lambda."""


def within_raw_size(encoded: Encoded, picture: Picture) -> Encoded:
    """Store the raw values in place of a file that is longer, as one of pure noise can be."""
    pixels = storable_pixels(picture)
    if len(encoded.data) <= pixels.nbytes:
        return encoded
    colours, alpha = (NoiseMethod.split(part, 8 * part.itemsize) for part in split_alpha(pixels))
    raw = _packed(picture, colours, [] if pixels.shape[2] % 2 else alpha.code().streams)
    return min(encoded, raw, key=lambda each: len(each.data))


def _alpha_method(method: type[Method]) -> type[Method]:
    return method if method is NoiseMethod else PaletteMethod


def _packed(picture: Picture, draft: Draft, alpha_streams: list[bytes]) -> Encoded:
    streams, bits, labels = draft.code()
    data = Container.holding(picture, draft.method.name, streams + alpha_streams).pack()
    parts: dict[str, float] = {**bits}
    if alpha_streams:
        parts["alpha"] = 8 * sum(map(len, alpha_streams))
    return Encoded(data, labels(), parts, method=draft.method.name)
