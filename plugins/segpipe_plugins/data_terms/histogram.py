from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field, PositiveFloat
from scipy import sparse

from segpipe import AdditiveTerm, SegpipeError, Sites
from segpipe.arrays import Array, Floats, Ints, Matrix
from segpipe.imaging import nearest_centre
from segpipe.jit import kernel

MOST_BINS = 1 << 22  # Of a lattice over the samples' range, occupied or not.
USUAL_WIDTH = 16.0
MOST_LATTICE_CHANNELS = 3
CLUSTERS_OF_MANY_CHANNELS = 64
# n log2 n for the counts that are met most, which saves region merging a logarithm for each bin.
_ENTROPIES: Array = np.arange(4096) * np.log2(np.arange(4096).clip(1))


class Lattice(NamedTuple):
    """Bins are the cells that the input occupies, and one more for all other colours."""

    corner: Floats
    widths: Floats
    bins: Ints  # For each cell. Those at its border are unoccupied.

    @classmethod
    def over(cls, samples: Floats, widths: Floats) -> Lattice:
        low, high = np.floor(np.array([(each.min(), each.max()) for each in samples.T]).T / widths)
        if np.prod(high - low + 3) > MOST_BINS:
            raise SegpipeError(
                f"a histogram has at most {MOST_BINS:,} bins; widen them, or set clusters"
            )
        lattice = cls(low - 1, widths, np.zeros((high - low + 3).astype(int), np.int32))
        bins = lattice.bins.ravel()
        bins[lattice.cells(samples)] = 1
        bins[:] = np.where(bins, bins.cumsum() - 1, bins.sum())
        return lattice

    def cells(self, samples: Floats) -> Ints:
        channels = zip(samples.T, self.widths, self.corner, strict=True)
        places = [(np.floor(each / width) - low).astype(np.intp) for each, width, low in channels]
        return np.asarray(np.ravel_multi_index(tuple(places), self.bins.shape, mode="clip"))

    def centres(self) -> Floats:
        return (np.argwhere(self.bins < self.bins.flat[0]) + self.corner + 0.5) * self.widths


class Histogram(AdditiveTerm):
    """Any distribution of samples for each region: D = -log2 (the share of the sample's bin).

    Bins are the cells of a lattice, and then D includes log2 of a cell's volume; or else they are
    clusters of this input's samples, which on `features: texture` are its textons.
    """

    name = "histogram"

    width: PositiveFloat | tuple[PositiveFloat, ...] = USUAL_WIDTH
    """The side of a bin in the features' units, or one for each channel. Narrower bins tell closer
    colours apart. For a layer, the default is in percent of its range."""
    clusters: int | None = Field(None, ge=1, le=1024)
    """The number of k-means clusters to use as bins, in place of the lattice. More tell closer
    samples apart. Samples with over 3 channels get 64 by default."""
    smoothing: float = Field(0.01, gt=0, le=1)
    """The share of each model that is spread over all bins. More makes a stray colour cheaper."""
    weight: PositiveFloat = 1.0
    """A factor on the cost. Raise it to make this term count for more against the others."""

    _lattice: Lattice | None = None
    _centres: Floats  # Of the bins, in these units:
    _units: Floats | float = 1.0

    def prepare(self, sites: Sites, rng: np.random.Generator) -> Histogram:
        samples, term = self.samples(sites), self.model_copy()
        units = sites.units(self.features)
        if self.clusters or samples.shape[1] > MOST_LATTICE_CHANNELS:
            term._centres = sites.centres(self.features, self.clusters or CLUSTERS_OF_MANY_CHANNELS)
            term._units = units
            return term
        if np.size(self.width) not in (1, samples.shape[1]):
            raise SegpipeError(
                f"histogram has {np.size(self.width)} widths for {samples.shape[1]} channels"
            )
        widths = np.full(samples.shape[1], self.width, np.float32)
        # A width that was not chosen for a layer, or that leaves it one bin, is on the scale of L*.
        is_foreign = (self.width == USUAL_WIDTH) | (widths >= 100 * units)
        term._lattice = Lattice.over(samples, np.where(is_foreign, widths * units, widths))
        term._centres = term._lattice.centres()
        return term

    def statistics(self, samples: Floats) -> Matrix:
        """A one in the sample's bin."""
        if self._lattice is None:
            bins = nearest_centre(samples / self._units, self._centres)
            count = len(self._centres)
        else:
            bins = self._lattice.bins.take(self._lattice.cells(samples))
            count = len(self._centres) + 1
        starts = np.arange(len(bins) + 1, dtype=np.int32)
        return sparse.csr_array((np.ones(len(bins)), bins, starts), (len(bins), count))

    def estimate(self, sums: Floats) -> Array:
        shares: Array = sums / sums.sum(axis=1, keepdims=True)
        return shares * (1 - self.smoothing) + self.smoothing / int(sums.shape[1])

    def coefficients(self, models: Sequence[Any] | Array) -> Floats:
        bits: Floats = self._volume_bits() - np.log2(models)
        return self.weight * bits

    def least_costs(self, sums: Floats) -> Floats:
        """By entropy, which leaves out the little that smoothing adds."""
        bits = np.empty(len(sums))
        _entropies(np.ascontiguousarray(sums), _ENTROPIES, self._volume_bits(), bits)
        return self.weight * bits

    def parameter_count(self, model: Any) -> float:
        return len(self._held(model)) - 1.0

    def centre(self, model: Any) -> Floats:
        return np.asarray(np.average(self._centres, 0, model[: len(self._centres)]) * self._units)

    def describe(self, model: Any) -> Any:
        held = self._held(model)
        held = held[held < len(self._centres)]
        bins = (self._centres[held] * self._units).astype(float)
        return {
            "bins": bins.round(2 if np.ptp(self._centres * self._units) > 10 else 8),
            "shares": model[held].round(6),
        }

    def _held(self, model: Any) -> Ints:
        """The bins that have more than smoothing gave them, or else the fullest one."""
        return np.flatnonzero(model >= min(1.000001 * self.smoothing / len(model), model.max()))

    def _volume_bits(self) -> float:
        return 0.0 if self._lattice is None else float(np.log2(self._lattice.widths).sum())


@kernel
def _entropies(counts: Floats, known: Floats, extra: float, bits: Floats) -> None:
    for row in range(len(counts)):
        total = entropy = 0.0
        for count in counts[row]:
            total += count
            whole = np.uint64(count)
            entropy -= (
                known[whole] if whole == count and whole < len(known) else count * np.log2(count)
            )
        bits[row] = entropy + total * (np.log2(total) + extra) if total else 0.0
