import re
from typing import NamedTuple

import numpy as np
from pydantic import Field, PositiveFloat

from segpipe import Codec, Job, Outcome, Pipeline, SegpipeError, Task
from segpipe.arrays import Array
from segpipe.contracts.task import Row
from segpipe.files.images import Picture, encode_image, read_image
from segpipe.report.curves import psnr
from segpipe.report.pictures import as_rgb, label_colours, thumbnail


class Measured(NamedTuple):
    row: Row
    data: bytes
    decoded: Picture
    label_picture: Array | None


def measure(
    picture: Picture, codec: Codec, series: str, setting: float | None, pipeline: Pipeline
) -> Measured:
    """Encode and decode. The rate is the file's size, and the PSNR is of what it decodes to."""
    encoded = codec.encode(picture, setting, pipeline)
    decoded = codec.decode(encoded.data)
    pixels = picture.pixels.shape[0] * picture.pixels.shape[1]
    stem = re.sub(r"[^\w.+-]", "_", series if setting is None else f"{series}-{setting:.10g}")
    row: Row = {
        "series": series,
        "codec": codec.name,
        codec.setting: setting,
        "bpp": 8 * len(encoded.data) / pixels,
        "psnr": psnr(*_comparable(picture.pixels, decoded.pixels, codec)),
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


def _comparable(original: Array, decoded: Array, codec: Codec) -> tuple[Array, Array]:
    """The colour channels of both. Some formats return grey as RGB, or drop an opaque alpha."""
    if decoded.shape[:2] != original.shape[:2] or decoded.dtype != original.dtype:
        raise SegpipeError(
            f"codec '{codec.name}' turned {original.dtype} {original.shape} "
            f"into {decoded.dtype} {decoded.shape}"
        )
    both = (np.atleast_3d(original), np.atleast_3d(decoded))
    first, second = np.broadcast_arrays(*(a[..., : 3 if a.shape[2] > 2 else 1] for a in both))
    return first, second


class Compress(Task):
    """One file for each image and codec, with what it decodes to and its label map."""

    name = "compress"
    needs = ("codecs",)

    setting: PositiveFloat | None = Field(None, alias="lambda")
    """Bits for each unit of distortion (for JPEG and its like, the quality); null for no loss."""

    def run(self, job: Job) -> Outcome:
        picture, codecs = read_image(job.input), job.pipeline.codecs
        files: dict[str, bytes] = {}
        rows, lines = [], []
        for codec, series in zip(codecs, series_names(codecs), strict=True):
            row, data, decoded, labels = measure(picture, codec, series, self.setting, job.pipeline)
            stem = row["file"].removesuffix(codec.suffix)
            files |= {row["file"]: data, f"{stem}-decoded.png": encode_image(decoded)}
            if labels is not None:
                files[f"{stem}-regions.png"] = encode_image(Picture(labels))
            quality = "lossless" if row["psnr"] == np.inf else f"{row['psnr']:.2f} dB"
            rows.append(row)
            lines.append(f"{row['file']}, {len(data):,} bytes, {row['bpp']:.3f} bpp, {quality}")
        before, after = (thumbnail(as_rgb(each.pixels)) for each in (picture, decoded))
        return Outcome(files, rows, "; ".join(lines), (before, after))
