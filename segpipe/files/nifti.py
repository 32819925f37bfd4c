"""NIfTI files. Their first axis varies fastest, so a picture has the file's axes in reverse."""

import gzip
import io
import math
from typing import Any

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from segpipe.arrays import Array
from segpipe.errors import SegpipeError
from segpipe.files import units
from segpipe.files.picture import Header, Picture, check_size

SUFFIX = ".nii.gz"
_GZIP = b"\x1f\x8b"
_MAGIC = {1: (344, b"n+1\0"), 2: (4, b"n+2\0")}  # For each version: where it is, and what.
_SPATIAL_UNIT_BITS = 0b111


def version(data: bytes) -> int | None:
    """That of the NIfTI file that these bytes are, if they are one."""
    start = _stream(data).read(348)
    return next((n for n, (at, magic) in _MAGIC.items() if start.startswith(magic, at)), None)


def read_nifti(data: bytes) -> Picture:
    """Any axes past the third, such as time or echoes, become the channels."""
    nibabel = _nibabel()
    kind = nibabel.Nifti1Image if version(data) == 1 else nibabel.Nifti2Image
    image = kind.from_stream(_stream(data))
    check_size(image.shape)
    values = np.asanyarray(image.dataobj)
    if values.dtype.names:
        values = structured_to_unstructured(values)
    if values.dtype.kind not in "iuf" or len(image.shape) < 2 or not values.size:
        raise SegpipeError(f"it has shape {image.shape} and type {values.dtype}, as no image does")
    if values.dtype.kind == "f" and image.get_data_dtype().itemsize <= 2:
        values = values.astype(np.float32)  # nibabel scales whole numbers in double precision.
    count = 3 if math.prod(image.shape[2:3]) > 1 else 2
    values = values.reshape(*image.shape[:count], -1, order="A").swapaxes(0, count - 1)
    has_channels = values.shape[-1] > 1
    values = values if has_channels else values[..., 0]
    # A float32 prints as the decimal that it was made from.
    spacing = tuple(abs(float(str(size))) for size in image.header.get_zooms()[count - 1 :: -1])
    unit = nibabel.nifti1.unit_codes.label.get(image.header["xyzt_units"] & _SPATIAL_UNIT_BITS)
    return Picture(
        np.ascontiguousarray(values, values.dtype.newbyteorder("=")),
        axes="ZYX"[-count:] + "C" * has_channels,
        last_channel="alpha" if "A" in (image.get_data_dtype().names or ()) else "band",
        spacing=spacing if all(0 < size < math.inf for size in spacing) else None,
        unit=None if unit == "unknown" else units.symbol(unit),
        header=Header(SUFFIX, image.header),
    )


def write_labels(labels: Array, source: Any) -> bytes:
    """Under a copy of the input's header, so with its qform and its sform, bit for bit."""
    nibabel, header = _nibabel(), source.copy()
    shape = source.get_data_shape()[:3]
    header.set_data_shape(shape)
    header["pixdim"] = source["pixdim"]  # The qform uses a lone slice's thickness too.
    header.set_data_dtype(labels.dtype)
    header.set_intent("label")
    header["cal_min"] = header["cal_max"] = 0
    header["descrip"] = header["aux_file"] = b""
    header.extensions.clear()
    kind = nibabel.Nifti2Image if isinstance(header, nibabel.Nifti2Header) else nibabel.Nifti1Image
    data = kind(labels.T.reshape(shape), None, header).to_bytes()
    return gzip.compress(data, compresslevel=1, mtime=0)


def _stream(data: bytes) -> io.BufferedIOBase:
    file = io.BytesIO(data)
    return gzip.GzipFile(fileobj=file) if data.startswith(_GZIP) else file


def _nibabel() -> Any:
    try:
        import nibabel
    except ImportError as error:
        raise SegpipeError("NIfTI needs nibabel: pip install 'segpipe[nifti]'") from error
    return nibabel
