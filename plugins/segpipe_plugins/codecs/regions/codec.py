from itertools import pairwise
from typing import Literal

import numpy as np
from pydantic import PositiveInt

from segpipe import Codec, Encoded, Picture, Pipeline, coding, parallel
from segpipe.coding import Container, Tile, damaged, split_alpha, storable_pixels, tile_slices
from segpipe_plugins.codecs.choice import limited
from segpipe_plugins.codecs.mdl import Lambdas, Noise, within_raw_size
from segpipe_plugins.codecs.method import Bitstream, Coded, read_tiles
from segpipe_plugins.codecs.regions.search import simplify
from segpipe_plugins.codecs.regions.stream import decode_tile, encode_tile


class Regions(Codec):
    """Regions with a colour model each, chosen by the config's data term, regularizers and solver.

    It minimises bits(J given L) + bits(L) + bits(models) + lambda x distortion(J, I) over a
    segmentation L and a simplified image J. Alpha is always kept exactly.
    """

    name = "regions"
    uses_energy = True

    lambdas: Lambdas = (0.0003, 0.0008, 0.002, 0.005, 0.015, 0.05)
    distortion: Literal["squared", "absolute"] = "squared"
    """The measure of error, summed over pixels and channels on a scale on which the peak is 255.
    `squared` gives the best PSNR. `absolute` allows a few large errors, and needs more lambda."""
    rounds: PositiveInt = 2
    """The number of times that it alternates between L and J. More refine it, and take longer."""

    def settings(self) -> list[float]:
        return list(self.lambdas)

    def encode(self, picture: Picture, setting: float | None, pipeline: Pipeline) -> Encoded:
        pixels = storable_pixels(picture).copy()
        spans, power = tile_slices(pixels.shape), 2 if self.distortion == "squared" else 1
        labels = np.zeros(pixels.shape[:2], np.int32)
        every_colour = split_alpha(pixels)[0]
        unit, low = coding.peak(every_colour) / 255, coding.black(every_colour)
        if setting is not None:
            picture, setting = picture.stripped(), limited(setting)

        def write(span: Tile) -> tuple[Bitstream, float]:
            colours = every_colour[span]
            simple = simplify(colours - low, unit, setting, power, self.rounds, pipeline)
            colours[:], labels[span] = simple.pixels + low, simple.labels
            return encode_tile(pixels[span], simple.labels), simple.description_length

        written, lengths = zip(*parallel.each(write, spans), strict=True)
        for before, span in pairwise(spans):
            labels[span] += labels[before].max() + 1
        streams, bits, _ = Coded.of(written, lambda: labels)
        data = Container.holding(picture, self.name, streams).pack()
        return within_raw_size(Encoded(data, labels, dict(bits), sum(lengths)), picture)

    def decode(self, data: bytes) -> Picture:
        container = Container.unpack(data)
        if container.codec == Noise.name:
            return Noise().decode(data)
        spans = tile_slices((container.height, container.width))
        if len(spans) != len(container.streams):
            raise damaged(f"it has {len(container.streams)} streams for {len(spans)} tiles")
        pixels = container.blank()
        read_tiles(iter(container.streams), spans, lambda each, at: decode_tile(each, pixels[at]))
        return container.picture(pixels)
