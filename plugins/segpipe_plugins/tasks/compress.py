import re
from typing import NamedTuple, Self

import numpy as np
from pydantic import Field, PositiveFloat, model_validator

from segpipe import Codec, Job, Outcome, Picture, Pipeline, Row, Task
from segpipe.arrays import Array
from segpipe.coding import Quality, peak, psnr
from segpipe.files import encode_image, read_image
from segpipe.imaging import thumbnail
from segpipe.report import label_colours, shown


class Measured(NamedTuple):
    row: Row
    data: bytes
    decoded: Picture
    label_picture: Array | None


def measure(
    picture: Picture, codec: Codec, series: str, quality: Quality, pipeline: Pipeline
) -> Measured:
    """Encode and decode. The rate is the file's size, and the PSNR is of what it decodes to."""
    encoded = codec.meet(picture, quality, pipeline)
    decoded = codec.decode(encoded.data)
    pixels = picture.pixels.shape[0] * picture.pixels.shape[1]
    stem = re.sub(r"[^\w.+-]", "_", f"{series}-{quality}".removesuffix("-"))
    before, after = codec.comparable(picture, decoded)
    row: Row = {
        "series": series,
        "codec": codec.name,
        "method": encoded.method,
        codec.setting: quality.setting,
        "bpp": 8 * len(encoded.data) / pixels,
        "psnr": psnr(before, after),
        "peak": peak(before),
        "bytes": len(encoded.data),
        "file": stem + codec.suffix,
    }
    if encoded.description_length is not None:
        row["description_bpp"] = encoded.description_length / pixels
    row |= {f"{part}_bits": bits for part, bits in encoded.bits.items()}
    if encoded.labels is None:
        return Measured(row, encoded.data, decoded, None)
    row["labels"] = int(np.count_nonzero(np.bincount(encoded.labels.ravel())))
    return Measured(row, encoded.data, decoded, label_colours(encoded.labels))


def series_names(codecs: tuple[Codec, ...]) -> list[str]:
    """Each codec's name, numbered where it repeats."""
    names = [codec.name for codec in codecs]
    repeats = [names[:index].count(name) for index, name in enumerate(names)]
    return [f"{name}/{n + 1}" if n else name for name, n in zip(names, repeats, strict=True)]


class Compress(Task):
    """One file for each image and codec, with what it decodes to and its label map."""

    name = "compress"
    needs = ("codecs",)

    psnr: PositiveFloat | None = None
    """The least PSNR, in dB. Higher gives a larger, truer file. With none of `psnr`, `bpp` and
    `lambda`, nothing is lost."""
    bpp: PositiveFloat | None = None
    """The largest size of the whole file, in bits per pixel. Higher gives a truer image."""
    setting: PositiveFloat | None = Field(None, alias="lambda")
    """The bits that one unit of distortion is worth, or for JPEG and its like, the quality from 1
    to 100. Higher gives a larger, truer file."""

    strip: bool = False
    """Leave EXIF and XMP out of a lossless file. A file with loss never has them."""

    @model_validator(mode="after")
    def _one_quality(self) -> Self:
        if sum(value is not None for value in (self.psnr, self.bpp, self.setting)) > 1:
            raise ValueError("give one of psnr, bpp and lambda, and null for the others")
        return self

    def run(self, job: Job) -> Outcome:
        picture, codecs = read_image(job.input), job.pipeline.codecs
        picture = picture.stripped() if self.strip else picture
        suffix = ".tif" if picture.has_extra_band else ".png"
        files: dict[str, bytes] = {}
        rows, lines = [], []
        quality = Quality(self.psnr, self.bpp, self.setting)
        for codec, series in zip(codecs, series_names(codecs), strict=True):
            row, data, decoded, labels = measure(picture, codec, series, quality, job.pipeline)
            stem = row["file"].removesuffix(codec.suffix)
            files |= {row["file"]: data, f"{stem}-decoded{suffix}": encode_image(decoded, suffix)}
            if labels is not None:
                files[f"{stem}-labels.png"] = encode_image(Picture(labels))
            rows.append(row)
            lines.append(_summary(row))
        before, after = (thumbnail(shown(each, picture)) for each in (picture, decoded))
        return Outcome(files, rows, "; ".join(lines), (before, after))


def _summary(row: Row) -> str:
    loss = "lossless" if row["psnr"] == np.inf else f"{row['psnr']:.2f} dB"
    loss += f" at peak {row['peak']}" * (row["peak"] > 255 and row["psnr"] < np.inf)
    text = f"{row['file']}, {row['bytes']:,} bytes, {row['bpp']:.3f} bpp, {loss}"
    parts = [
        f"{key.removesuffix('_bits')} {bits / 8 / row['bytes']:.0%}"
        for key, bits in row.items()
        if key.endswith("_bits")
    ]
    return f"{text}, by {row['method'] or row['codec']} ({', '.join(parts)})" if parts else text
