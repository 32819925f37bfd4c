"""All that is known by pixel, under its name and at one size."""

from collections.abc import Mapping

import numpy as np

from segpipe.arrays import Array, Bools, Floats, Ints
from segpipe.contracts.feature import Feature
from segpipe.errors import SegpipeError, suggest
from segpipe.imaging.filters import highest, resize, unblended
from segpipe.imaging.resampling import enlarge, place_boundaries, resampled
from segpipe.registry import Registry

LEVELS = 100  # A layer in units of its own is compared as if it spanned as many as L* does,
STRAY = 0.001  # without this share of its values at each end.
STRETCH = 0.02  # A layer's proportions may be this far from the image's, beyond rounding.


class UnknownLayerError(SegpipeError):
    def __init__(self, message: str, name: str = "") -> None:
        super().__init__(message)
        self.name = name


class Layers:
    """`layers[name]` is a (..., channels) float32 image of the working size.

    The name is `image`, a layer that the user gave, or a feature. Each is computed on first use.
    """

    def __init__(
        self,
        image: Array,
        mask: Bools | None,
        given: Mapping[str, Array],
        shape: tuple[int, ...],
        sharpen: bool,
    ) -> None:
        self._image, self._full_mask = image, mask
        self.shape = shape
        if mask is not None and mask.shape != self.shape:
            mask = resize(mask[..., None], self.shape)[..., 0] > 0
        self.mask = mask
        self.features: dict[str, Feature] = {}
        small = resampled(image, self._full_mask, self.shape)
        self._reduced = {"image": unblended(small) if sharpen else small}
        self._originals = {name: self._lined_up(name, values) for name, values in given.items()}
        self._units: dict[str, float] = {}

    def __getitem__(self, name: str) -> Floats:
        if name not in self._reduced:
            if name not in self._originals and (source := self._feature(name).source):
                values = self._computed(name, self[source])
            else:
                values = self._original(name)
            self._reduced[name] = self._resampled(name, values, self.shape)
        return self._reduced[name]

    def __contains__(self, name: str) -> bool:
        return name in self._originals

    def given(self, name: str) -> Array:
        """A layer as it came, at its own resolution, for a plugin that reduces it by itself."""
        return self._originals[name]

    def give(self, name: str, values: Array | None) -> None:
        """Add, replace or remove a layer."""
        for known in self._originals, self._reduced, self._units:
            known.pop(name, None)
        if values is not None:
            self._originals[name] = self._lined_up(name, values)

    def peaks(self, name: str) -> Floats:
        """A map as one channel from 0 to 1, reduced by its maxima so that thin lines last."""
        values = self[name]
        if name in self._originals:
            values = np.nan_to_num(self._originals[name].astype(np.float32), posinf=0, neginf=0)
        values = values.max(axis=-1, keepdims=True)
        if radius := int(max(np.divide(values.shape[:-1], self.shape)) / 2):
            values = highest(values, radius)
        values = resampled(values, None, self.shape)
        return np.asarray((values - values.min()) / (np.ptp(values) or 1))

    def unit(self, name: str) -> float:
        """The step in a layer or feature that is comparable to one level of L*."""
        values = self[name]
        if name in self._originals and name not in self._units:
            span = np.ptp(np.quantile(values, [STRAY, 1 - STRAY], range(len(self.shape))), 0).max()
            self._units[name] = float(span or np.ptp(values) or LEVELS) / LEVELS
        return self._units.get(name, 1.0)

    def scaled(self, name: str) -> Floats:
        """A layer or feature divided by its `unit`."""
        unit = self.unit(name)
        return self[name] if unit == 1 else self[name] / np.float32(unit)

    def in_use(self) -> list[str]:
        """Those that a plugin has read, and that may show boundaries which the colours do not."""
        return [name for name in self._originals if name in self._reduced]

    def at_full_size(self, labels: Ints) -> Ints:
        """Labels for the image as it was given, from those at the working size. 0 is for masked."""
        small, full = self["image"], self._image
        for name in self.in_use() if labels.shape != full.shape[:-1] else ():
            if self._originals[name][..., 0].size > labels.size:
                values = self._resampled(name, self._originals[name], full.shape[:-1])
                scale = np.float32(255 / LEVELS / self.unit(name))
                small = np.concatenate([small, scale * self[name]], axis=-1)
                full = np.concatenate([full, scale * values], axis=-1)
        return place_boundaries(labels, small, full, self._full_mask)

    def _feature(self, name: str) -> Feature:
        if name not in self.features:
            installed = {feature.name: feature for feature in Registry().of_kind(Feature)}
            if name not in installed:
                cure = suggest(name, {*self._originals, *self.features, *installed})
                raise UnknownLayerError(f"no feature or layer is named '{name}'; {cure}", name)
            self.features[name] = installed[name]()
        return self.features[name]

    def _original(self, name: str) -> Array:
        if name not in self._originals:
            self._originals[name] = self._computed(name, self._image.astype(np.float32))
        return self._originals[name]

    def _computed(self, name: str, source: Floats) -> Array:
        values = np.asarray(self._feature(name).compute(source))
        if values.shape[1:] == source.shape[:-1] != values.shape[:-1]:
            raise SegpipeError(f"feature '{name}': compute() must put the channels last")
        return self._with_channels(values, f"feature '{name}': the result of compute()")

    def _with_channels(self, values: Array, what: str) -> Array:
        axes = len(self.shape)
        if (
            values.ndim not in (axes, axes + 1)
            or not values.size
            or values.dtype.kind not in "biuf"
        ):
            raise SegpipeError(
                f"{what} has shape {values.shape} and type {values.dtype}; it must be numbers "
                f"along {axes} axes as the image's {self._image.shape[:-1]}, and then any channels"
            )
        return values[..., None] if values.ndim == axes else values

    def _lined_up(self, name: str, values: Array) -> Array:
        layer = self._with_channels(values, f"the layer '{name}'")
        own, full = np.array(layer.shape[-3:-1]), np.array(self._image.shape[-3:-1])
        if (abs(own - full * own.max() / full.max()) > 1 + STRETCH * own).any():
            raise SegpipeError(
                f"the layer '{name}' has shape {values.shape}, which is not the image's "
                f"{self._image.shape[:-1]} at any scale; channels come last"
            )
        return layer

    def _resampled(self, name: str, values: Array, shape: tuple[int, ...]) -> Floats:
        known = None
        if name in self._originals:  # Only these can have holes, or anything under the mask.
            known = np.ones(values.shape[:-1], bool)
            if values.dtype.kind == "f":
                known &= np.isfinite(values).all(axis=-1)
            if self._full_mask is not None:
                known &= enlarge(self._full_mask, known.shape)
            if not known.any():
                raise SegpipeError(f"'{name}' is NaN or infinite at every pixel")
        return resampled(values, None if known is None or known.all() else known, shape)
