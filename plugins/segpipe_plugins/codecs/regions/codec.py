from collections import Counter
from typing import Literal

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from segpipe import Codec, Encoded, Pipeline, SegpipeError
from segpipe.coding.container import Container, damaged, storable_pixels
from segpipe.coding.tiles import colour_channels, tiles
from segpipe.files.images import Picture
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
    """Summed over pixels and channels, on a 0 to 255 scale."""
    rounds: PositiveInt = 2
    """How many times it alternates between L and J."""

    def settings(self) -> list[float]:
        return list(self.lambdas)

    def encode(self, picture: Picture, setting: float | None, pipeline: Pipeline) -> Encoded:
        pixels = storable_pixels(picture).copy()
        labels = np.zeros(pixels.shape[:2], np.int32)
        streams, length = [], 0.0
        bits: Counter[str] = Counter()
        power, regions = 2 if self.distortion == "squared" else 1, 0
        for tile in tiles(pixels.shape):
            colours = pixels[tile][..., : colour_channels(pixels.shape[2])]
            simple = simplify(colours, setting, power, self.rounds, pipeline)
            colours[:] = simple.pixels
            labels[tile] = simple.labels + regions
            stream, parts = encode_tile(pixels[tile], simple.labels)
            streams.append(stream)
            bits.update(parts)
            length, regions = length + simple.description_length, labels[tile].max() + 1
        data = Container.holding(picture, self.name, streams).pack()
        return Encoded(data, labels, dict(bits), length)

    def decode(self, data: bytes) -> Picture:
        container = Container.unpack(data)
        spans = tiles((container.height, container.width))
        if len(spans) != len(container.streams):
            raise damaged(f"it has {len(container.streams)} streams for {len(spans)} tiles")
        pixels = container.blank()
        try:
            for tile, stream in zip(spans, container.streams, strict=True):
                decode_tile(stream, pixels[tile])
        except SegpipeError as error:
            raise damaged(error) from error
        return container.picture(pixels)
