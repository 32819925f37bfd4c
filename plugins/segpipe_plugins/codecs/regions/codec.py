from itertools import pairwise
from typing import Literal

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from segpipe import Codec, Encoded, Picture, Pipeline, parallel
from segpipe.coding.container import Container, damaged, storable_pixels
from segpipe.coding.distortion import black
from segpipe.coding.tiles import Tile, colour_channels, tiles
from segpipe_plugins.codecs.choice import PRICES
from segpipe_plugins.codecs.mdl import Noise, within_raw_size
from segpipe_plugins.codecs.method import Meter, finish, level_size, readers
from segpipe_plugins.codecs.regions.search import simplify
from segpipe_plugins.codecs.regions.stream import decode_tile, encode_tile


class Regions(Codec):
    """Regions with a colour model each, chosen by the config's data term, regularizers and solver.

    It minimises bits(J given L) + bits(L) + bits(models) + lambda x distortion(J, I) over a
    segmentation L and a simplified image J. Alpha is always kept exactly.
    """

    name = "regions"
    uses_energy = True

    lambdas: tuple[PositiveFloat, ...] = Field(
        (0.0003, 0.0008, 0.002, 0.005, 0.015, 0.05), min_length=1
    )
    """The points of its curve, in bits for each unit of distortion."""
    distortion: Literal["squared", "absolute"] = "squared"
    """Summed over pixels and channels, on a scale on which the peak is 255."""
    rounds: PositiveInt = 2
    """How many times it alternates between L and J."""

    def settings(self) -> list[float]:
        return list(self.lambdas)

    def encode(self, picture: Picture, setting: float | None, pipeline: Pipeline) -> Encoded:
        pixels = storable_pixels(picture).copy()
        spans, power = tiles(pixels.shape), 2 if self.distortion == "squared" else 1
        labels = np.zeros(pixels.shape[:2], np.int32)
        every_colour = pixels[..., : colour_channels(pixels.shape[2])]
        unit, low = level_size(every_colour), black(every_colour)
        if setting is not None:
            picture, setting = picture.stripped(), min(max(setting, PRICES[0]), PRICES[1])

        def write(span: Tile) -> tuple[Meter, float]:
            colours = every_colour[span]
            simple = simplify(colours - low, unit, setting, power, self.rounds, pipeline)
            colours[:], labels[span] = simple.pixels + low, simple.labels
            return encode_tile(pixels[span], simple.labels), simple.description_length

        meters, lengths = zip(*parallel.each(write, spans), strict=True)
        for before, span in pairwise(spans):
            labels[span] += labels[before].max() + 1
        streams, bits, _ = finish(meters, lambda: labels)
        data = Container.holding(picture, self.name, streams).pack()
        return within_raw_size(Encoded(data, labels, dict(bits), sum(lengths)), picture)

    def decode(self, data: bytes) -> Picture:
        container = Container.unpack(data)
        if container.codec == Noise.name:
            return Noise().decode(data)
        spans = tiles((container.height, container.width))
        if len(spans) != len(container.streams):
            raise damaged(f"it has {len(container.streams)} streams for {len(spans)} tiles")
        pixels, meters = container.blank(), readers(iter(container.streams), len(spans))
        parallel.each(lambda n: decode_tile(meters[n], pixels[spans[n]]), range(len(spans)))
        return container.picture(pixels)
