"""K-means centres, which stand for the samples in histograms."""

import numpy as np

from segpipe.arrays import Floats, Ints
from segpipe.jit import kernel

SAMPLE_PER_CENTRE = 64
ROUNDS = 4


def kmeans_centres(samples: Floats, count: int, units: Floats | float = 1.0) -> Floats:
    """Up to `count` k-means centres of the samples over their units. They depend on no seed."""
    rng = np.random.default_rng(0)
    sample = samples[rng.integers(len(samples), size=SAMPLE_PER_CENTRE * count)].astype(np.float32)
    sample /= units
    centres: Floats = np.unique(sample[:count], axis=0)
    while len(centres) < count:  # Flat areas repeat, so look further for what is rare.
        errors = np.square(sample - centres[nearest_centre(sample, centres)]).sum(axis=1)
        if not errors.any():
            break
        centres = np.vstack([centres, sample[errors.argmax()]])
    for _ in range(ROUNDS):
        members = np.equal.outer(range(len(centres)), nearest_centre(sample, centres))
        members = members[members.any(axis=1)].astype(np.float32)
        centres = members @ sample / members.sum(axis=1, keepdims=True)
    return centres


def nearest_centre(samples: Floats, centres: Floats) -> Ints:
    """The index of each sample's nearest centre."""
    indices, scratch = np.empty(len(samples), np.int32), np.empty((3, 512), np.float32)
    _nearest(np.ascontiguousarray(samples.T, np.float32), centres, scratch, indices)
    return indices


@kernel
def _nearest(channels: Floats, centres: Floats, scratch: Floats, indices: Ints) -> None:
    """A block of samples at a time, with the loop over them innermost, where it is vectorised."""
    distances, least, best = scratch[0], scratch[1], scratch[2]
    for start in range(0, len(indices), len(least)):
        size = min(len(least), len(indices) - start)
        for centre in range(len(centres)):
            for item in range(size):
                distances[item] = 0
            for channel in range(len(channels)):
                values, value = channels[channel, start:], centres[centre, channel]
                for item in range(size):
                    distances[item] += (values[item] - value) * (values[item] - value)
            for item in range(size):
                nearer = (centre == 0) | (distances[item] < least[item])
                least[item] = distances[item] if nearer else least[item]
                best[item] = np.float32(centre) if nearer else best[item]
        for item in range(size):
            indices[start + item] = best[item]
