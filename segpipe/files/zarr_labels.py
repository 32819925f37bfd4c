"""Labels as a Zarr folder, in the form and in the place of the image that they are of."""

from typing import Any

from segpipe.arrays import Array
from segpipe.files.ome_zarr import Layout, import_zarr
from segpipe.files.picture import Spans

_OME_VERSIONS = {2: "0.4", 3: "0.5"}  # For each version of Zarr.


class ZarrLabels:
    """A label image that is written a chunk at a time."""

    def __init__(
        self,
        store: Any,
        layout: Layout,
        shape: tuple[int, ...],
        chunks: tuple[int, ...],
        dtype: Any,
    ) -> None:
        """`store` is a folder or a dictionary. Chunks that are there already stay."""
        zarr, self._lead = import_zarr(), (0,) * layout.is_lone_slice
        one, form = (1,) * layout.is_lone_slice, layout.zarr_format
        options: dict[str, Any] = {"shape": one + shape, "chunks": one + chunks, "dtype": dtype}
        if layout.multiscale:
            zarr.open_group(store, mode="a", zarr_format=form).attrs.put(_label_attributes(layout))
            names = [axis["name"] for axis in layout.multiscale["axes"]]
            options["path"] = "0"
            options |= {"dimension_names": names} if form == 3 else {"dimension_separator": "/"}
        elif form == 3:
            options["dimension_names"] = list("zyx"[-len(one + shape) :])
        else:
            options["attributes"] = {"_ARRAY_DIMENSIONS": list("zyx"[-len(one + shape) :])}
        self._array = zarr.open_array(store, mode="a", zarr_format=form, fill_value=0, **options)

    def write(self, spans: Spans, labels: Array) -> None:
        self._array[*self._lead, *spans] = labels


def label_files(labels: Array, layout: Layout, chunks: tuple[int, ...]) -> dict[str, bytes]:
    """The files of a label image, by their paths within its folder."""
    store: dict[str, Any] = {}
    written = ZarrLabels(store, layout, labels.shape, chunks, labels.dtype)
    written.write((slice(None),) * labels.ndim, labels)
    return {name: buffer.to_bytes() for name, buffer in store.items()}


def _label_attributes(layout: Layout) -> dict[str, Any]:
    assert layout.multiscale is not None
    version = {"version": _OME_VERSIONS[layout.zarr_format]}
    if layout.zarr_format == 2:
        return {"multiscales": [layout.multiscale | version], "image-label": version}
    return {"ome": version | {"multiscales": [layout.multiscale], "image-label": {}}}
