"""Label images on disk."""

import io
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from segpipe.arrays import Array, Ints
from segpipe.errors import SegpipeError
from segpipe.files import disk
from segpipe.files.images import as_picture, encode_image
from segpipe.files.picture import Picture


def encode_labels(stem: str, labels: Array) -> dict[str, bytes]:
    """A 16-bit PNG, or a TIFF for a volume or for more labels than that holds."""
    depth = np.uint16 if labels.max() <= np.iinfo(np.uint16).max else np.uint32
    suffix = ".png" if labels.ndim == 2 and depth == np.uint16 else ".tif"
    picture = Picture(labels.astype(depth), axes="ZYX"[-labels.ndim :])
    return {stem + suffix: encode_image(picture, suffix)}


def read_truths(path: Any, shape: tuple[int, ...]) -> Ints:
    """(truths, *shape) labels: the values or colours of an image, or of a stack of them."""
    if isinstance(path, Path) and path.suffix.lower() == ".npz":
        try:
            with np.load(io.BytesIO(disk.read(path))) as archive:
                truths = archive[archive.files[0]]
        except (ValueError, IndexError, TypeError, zipfile.BadZipFile) as error:
            raise SegpipeError(f"{path} is not an .npz file of arrays") from error
    else:
        truths = as_picture(path).pixels
    if truths.shape[-len(shape) :] == shape:
        return np.reshape(truths, (-1, *shape))
    if truths.shape[:-1] == shape and truths.dtype == np.uint8:
        return np.asarray(truths @ 256 ** np.arange(truths.shape[-1]))[None]
    raise SegpipeError(f"the truth has shape {truths.shape}, and the image {shape}")
