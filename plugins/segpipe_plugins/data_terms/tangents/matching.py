"""What it costs a pixel to lie on a plane: the mismatch over a window that follows the plane.

Pixels of the window count by how like the middle one they are, so that it keeps to one surface.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from segpipe import SegpipeError, parallel
from segpipe.arrays import Bools, Floats, Ints
from segpipe.imaging import blur
from segpipe.jit import float32, kernel

# A mismatch is the colours' difference plus the companded gradients', each cut off early: then a
# faint texture counts as much as a strong edge, which would otherwise drag its neighbours along.
COLOUR_UNIT, MOST_COLOUR = 11.0, 0.8
GRADIENT_KNEE, MOST_GRADIENT = 0.3, 1.0
SHARPEN = np.array([[-0.1, 1.2, -0.1]], np.float32)
HIDDEN, OUTSIDE = 0.6, 0.48  # The mismatch of a pixel behind another, or beyond the right view.
IN_FRONT = 1.5  # By so many pixels of disparity.
LIKENESS = 8.0  # A pixel of the window that differs by this in each channel counts 1/e as much.
SURROUND_SIGMA, SURROUND_SHARE = 2.0, 0.5  # Likeness is also of the blurred view, by this share.
_SQUARE = np.indices((5, 5)).reshape(2, -1).T - 2
_DISC = _SQUARE[abs(_SQUARE).sum(axis=1) < 4]
# Its 21 pixels thin out from the middle, so that it reaches 22 pixels across a bare wall.
WINDOW = np.rint(_DISC * (5 * np.hypot(*_DISC.T)[:, None] - 1.5)).astype(int)
MOST_BYTES = 3 << 30
STEPS = 2  # Mismatches are kept for so many disparities in each pixel.
LEVELS = 255
IMPOSSIBLE = 50.0  # Bits for a disparity outside the range.
CHUNK = 45_000  # Pixels that one thread matches at a time.


class Matching(NamedTuple):
    mismatches: Ints  # (height, disparities, width), from 0 to LEVELS
    window: Ints  # (pixels, 2) offsets
    weights: Ints  # (height, width, pixels), 0 outside the view
    low: float
    high: float

    @classmethod
    def of(
        cls, left: Floats, right: Floats, guesses: Floats, seen: Floats, low: float, high: float
    ) -> Matching:
        """`guesses` and `seen` are rough disparities of the left view and of the right, or NaN."""
        (height, width, _), first = left.shape, math.floor(low)
        count = _layers(low, high)
        mismatches = np.empty((height, count, width), np.uint8)
        own = _features(left)
        shifted = [_features(_shifted(right, step / STEPS)) for step in range(STEPS)]
        landings = np.rint(np.arange(width) - np.nan_to_num(guesses)).astype(int).clip(0, width - 1)
        doubtful = ~(abs(np.take_along_axis(seen, landings, axis=1) - guesses) <= 1)

        def fill(index: int) -> None:
            layer = np.empty((height, width), np.float32)
            _mismatch(own, shifted[index % STEPS], seen, doubtful, first + index // STEPS, layer)
            mismatches[:, index] = cv2.GaussianBlur(layer, (3, 3), 0.5) * LEVELS + 0.5

        parallel.each(fill, range(count))
        weights = np.zeros((height, width, len(WINDOW)), np.uint8)
        guide = np.dstack([blur(left, 0.5), blur(left, SURROUND_SIGMA) * SURROUND_SHARE])
        _weigh(guide, WINDOW, weights)
        return cls(mismatches, WINDOW, weights, float(first), float(high))

    def costs(self, pixels: Ints, planes: Floats) -> Floats:
        """For (row, column) pixels with a plane each: the mean mismatch, from 0 to 1."""
        costs = np.empty(len(pixels), np.float32)
        parts = [slice(start, start + CHUNK) for start in range(0, len(costs), CHUNK)]
        parallel.each(lambda part: _price(self, pixels[part], planes[part], costs[part]), parts)
        return costs


def check_room(shape: tuple[int, ...], low: float, high: float) -> None:
    if _layers(low, high) * shape[0] * shape[1] > MOST_BYTES:
        raise SegpipeError(
            f"{high - low:.0f} disparities for {shape[1]}x{shape[0]} pixels would take over 3 GB; "
            "narrow the range, or shrink the views"
        )


def _layers(low: float, high: float) -> int:
    return (math.ceil(high) - math.floor(low)) * STEPS + 2


def _shifted(view: Floats, shift: float) -> Floats:
    """Moved to the right by a part of a pixel."""
    move = np.array([[1, 0, shift], [0, 1, 0]])
    options = {"borderMode": cv2.BORDER_REPLICATE}
    moved = cv2.warpAffine(view, move, view.shape[1::-1], flags=cv2.INTER_CUBIC, **options)  # type: ignore[call-overload]
    return np.asarray(moved.reshape(view.shape))


def _features(view: Floats) -> Floats:
    """(height, 4, width): three colours, and the gradient along the row, which no slant changes."""
    colours = np.broadcast_to(np.atleast_3d(cv2.filter2D(view, -1, SHARPEN)), (*view.shape[:2], 3))
    across = np.gradient(colours.mean(axis=2), axis=1)
    features = np.dstack([colours / COLOUR_UNIT, across / np.sqrt(1 + abs(across) / GRADIENT_KNEE)])
    return features.swapaxes(1, 2).astype(np.float32, order="C")


@kernel
def _mismatch(
    left: Floats, right: Floats, seen: Floats, doubtful: Bools, shift: int, layer: Floats
) -> None:
    """Only a pixel whose two rough disparities disagree may plead that it cannot be seen."""
    width = layer.shape[1]
    for y in range(len(layer)):
        for x in range(width):
            layer[y, x] = OUTSIDE if doubtful[y, x] else 1
        own, other = left[y], right[y]
        for x in range(max(shift, 0), min(width + shift, width)):
            a, b = np.uint64(x), np.uint64(x - shift)
            colour = (
                abs(own[0, a] - other[0, b])
                + abs(own[1, a] - other[1, b])
                + abs(own[2, a] - other[2, b])
            )
            cost = min(colour, MOST_COLOUR) + min(abs(own[3, a] - other[3, b]), MOST_GRADIENT)
            cost /= MOST_COLOUR + MOST_GRADIENT
            hidden = doubtful[y, a] & (seen[y, b] > shift + IN_FRONT)
            layer[y, a] = (cost + 3 * HIDDEN) / 4 if hidden else cost


@kernel
def _weigh(view: Floats, window: Ints, weights: Ints) -> None:
    height, width, channels = view.shape
    for y in range(height):
        for x in range(width):
            for tap in range(len(window)):
                row, column = y + window[tap, 0], x + window[tap, 1]
                difference = 0.0
                if 0 <= row < height and 0 <= column < width:
                    for channel in range(channels):
                        difference += abs(view[row, column, channel] - view[y, x, channel])
                    weights[y, x, tap] = 3 + 252 * np.exp(-difference / (LIKENESS * channels))


@kernel
def _price(matching: Matching, pixels: Ints, planes: Floats, costs: Floats) -> None:
    mismatches, window, weights, low, high = matching
    last = float32(mismatches.shape[1] - 1.001)
    for pixel in range(len(pixels)):
        y, x = pixels[pixel, 0], pixels[pixel, 1]
        down, across, constant = planes[pixel, 0], planes[pixel, 1], planes[pixel, 2]
        disparity = down * y + across * x + constant
        total, weight = float32(0), float32(0)
        middle = float32((disparity - low) * STEPS)
        for tap in range(len(window)):
            share = float32(weights[y, x, tap])
            if share:
                rows, columns = window[tap, 0], window[tap, 1]
                place = middle + float32(STEPS) * (down * float32(rows) + across * float32(columns))
                place = min(max(place, float32(0)), last)
                row = np.uint64(y + rows)
                index = np.uint32(place)
                column = np.uint64(x + columns)
                below = float32(mismatches[row, index, column])
                above = float32(mismatches[row, np.uint32(index + 1), column])
                total += share * (below + (place - float32(index)) * (above - below))
                weight += share
        costs[pixel] = total / (weight * LEVELS) + IMPOSSIBLE * (
            not low - 0.5 <= disparity <= high + 0.5
        )
