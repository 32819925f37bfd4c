"""Label images on disk."""

import io
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from segpipe.arrays import Array, Ints
from segpipe.errors import SegpipeError
from segpipe.files import disk, nifti, ome_zarr, tiff_calibration
from segpipe.files.blocks import Blocks
from segpipe.files.images import as_picture, encode_image
from segpipe.files.picture import Header, Picture
from segpipe.files.zarr_labels import label_files


def encode_labels(stem: str, labels: Array, like: Picture | None = None) -> dict[str, bytes]:
    """Files by their names, of the kind of the input `like` if that has a position or a spacing.

    Otherwise it is a 16-bit PNG, or a TIFF for a volume or for more labels than that holds.
    """
    depth = np.uint16 if labels.max() <= np.iinfo(np.uint16).max else np.uint32
    if like and (files := _in_kind(labels.astype(depth, copy=False), like)):
        return {stem + ending: data for ending, data in files.items()}
    suffix = ".png" if labels.ndim == 2 and depth == np.uint16 else ".tif"
    picture = Picture(labels.astype(depth), axes="ZYX"[-labels.ndim :])
    return {stem + suffix: encode_image(picture, suffix)}


def _in_kind(labels: Array, like: Picture) -> dict[str, bytes] | None:
    """The files by what follows the stem in their names."""
    suffix, content = like.header or Header("", None)
    # An option may have taken other axes for the channels than the file does.
    is_same_grid = labels.shape == like.shape
    if suffix == ome_zarr.SUFFIX:
        layout = content if is_same_grid else ome_zarr.Layout(content.zarr_format)
        chunks = Blocks(Picture(labels, axes="ZYX"[-labels.ndim :])).sides
        files = label_files(labels, layout, chunks)
        return {f"{suffix}/{name}": data for name, data in files.items()}
    if suffix == nifti.SUFFIX and is_same_grid:
        return {suffix: nifti.write_labels(labels, content)}
    if like.spacing and len(like.spacing) != labels.ndim:
        like = replace(like, spacing=None)
    if like.calibrated or (like.georeference and is_same_grid):
        return {".tif": tiff_calibration.write_labels(labels, like)}
    return None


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
    if truths.dtype.kind == "f":  # As many tools write a NIfTI's labels.
        truths = truths.astype(int) if (truths % 1 == 0).all() else truths
    if truths.shape[-len(shape) :] == shape:
        return np.reshape(truths, (-1, *shape))
    if truths.shape[:-1] == shape and truths.dtype == np.uint8:
        return np.asarray(truths @ 256 ** np.arange(truths.shape[-1]))[None]
    raise SegpipeError(f"the truth has shape {truths.shape}, and the image {shape}")
