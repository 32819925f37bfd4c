"""Filters for a grey image or volume whose pixels need not be square."""

import itertools
import math
from typing import NamedTuple

import cv2
import numpy as np
from scipy import ndimage

from segpipe import Sites
from segpipe.arrays import Array, Bools, Floats, Ints
from segpipe.imaging import resize
from segpipe.jit import float32, int64, kernel

SAMPLE = 10_000  # About so many pixels stand for all in a mean or a median.
REACH = 3  # Gaussians are cut off at this many sigmas.
WIDEST = 4  # A Gaussian with a larger sigma, in pixels, is applied to a reduced image.

Index = tuple[slice, ...]


class Grid(NamedTuple):
    """Lengths are in units of the finest spacing."""

    spacing: tuple[float, ...]

    @classmethod
    def of(cls, sites: Sites) -> Grid:
        spacing = sites.spacing or (1.0,) * len(sites.layers.shape)
        return cls(tuple(round(each / min(spacing), 2) for each in spacing))

    def ball(self, radius: float) -> float:
        """The number of pixels in a disc or a ball."""
        return unit_ball(len(self.spacing)) * math.prod(radius / each for each in self.spacing)

    def blur(self, image: Floats, sigma: float) -> Floats:
        sigmas = sigma / np.array(self.spacing)
        if sigmas.max() <= WIDEST:
            return _filtered(image, [_gaussian(each) for each in sigmas], dilate=False)
        small = reduced(image, np.maximum(sigmas / 2, 1))
        spacing = np.multiply(self.spacing, image.shape) / small.shape
        taps = [_gaussian(each) for each in sigma / spacing]
        return enlarged(_filtered(small, taps, dilate=False), image.shape)

    def noise_left(self, sigma: float) -> float:
        """The share of white noise's deviation that `blur` leaves."""
        return math.prod(float(np.linalg.norm(_gaussian(sigma / each))) for each in self.spacing)

    def highest(self, image: Floats, reach: float) -> Floats:
        """The largest value within `reach` along each axis."""
        sides = [2 * round(reach / each) + 1 for each in self.spacing]
        return _filtered(image, [np.ones(side, np.uint8) for side in sides], dilate=True)

    def valleys(self, image: Floats, reach: float) -> Floats:
        """How far each pixel lies below the closing, which bridges valleys of twice this width."""
        return -self.highest(-self.highest(image, reach), reach) - image

    def slope(self, image: Floats, axis: int) -> Floats:
        """The central difference along an axis."""
        taps = [np.ones(1, np.float32)] * image.ndim
        taps[axis] = np.array([-0.5, 0, 0.5], np.float32) / self.spacing[axis]
        return _filtered(image, taps, dilate=False)

    def depth(self, inside: Bools) -> Floats:
        """Each pixel's distance from the nearest one that is not inside, to within 2%."""
        if self.spacing[-2:] != (1, 1):  # OpenCV is twenty times as quick, for square pixels only.
            return np.asarray(ndimage.distance_transform_edt(inside, self.spacing), np.float32)
        planes = inside.reshape(-1, *inside.shape[-2:]).view(np.uint8)
        flat = [cv2.distanceTransform(each, cv2.DIST_L2, 5) for each in planes]
        squares = np.minimum(flat, np.float32(np.dot(inside.shape, self.spacing))) ** 2
        least = squares.copy()
        for apart in range(1, len(planes)):
            if (across := (apart * self.spacing[0]) ** 2) >= least.max():
                break
            np.minimum(least[apart:], squares[:-apart] + across, out=least[apart:])
            np.minimum(least[:-apart], squares[apart:] + across, out=least[:-apart])
        return np.asarray(np.sqrt(least).reshape(inside.shape))

    def hills(self, heights: Floats) -> tuple[Ints, int]:
        """The watershed by steepest ascent: the pixels above 0, numbered from 1 by their summit."""
        padded = np.pad(heights.astype(np.float32, order="C", copy=False), 1)
        around = np.array([*filter(any, itertools.product((-1, 0, 1), repeat=padded.ndim))])
        steps = around @ padded.strides // padded.itemsize
        nearness = 1 / np.linalg.norm(around * self.spacing, axis=1).astype(np.float32)
        hills = np.zeros(padded.shape, np.int32)
        count = _climb(padded.ravel(), steps, nearness, hills.ravel())
        return hills[(slice(1, -1),) * padded.ndim].copy(), count

    def balls(self, depth: Floats, inside: Bools) -> tuple[Ints, Floats]:
        """The hills of a distance transform, and the radius of the largest ball about each."""
        hills, count = self.hills(self.blur(depth, 1) * inside)
        radii = np.zeros(count, np.float32)
        np.maximum.at(radii, hills[inside] - 1, depth[inside])
        return hills, radii


def unit_ball(dimensions: int) -> float:
    return float(math.pi ** (dimensions / 2) / math.gamma(dimensions / 2 + 1))


def sides_of_faces(dimensions: int) -> list[tuple[Index, Index]]:
    """For each axis, the pixels that have a next one along it, and those next ones."""
    leading = [(slice(None),) * axis for axis in range(dimensions)]
    return [((*each, slice(None, -1)), (*each, slice(1, None))) for each in leading]


def thinned(values: Floats) -> Floats:
    return values[:: len(values) // SAMPLE | 1]


def otsu(values: Floats) -> float:
    """The threshold that parts the values into the two classes of least variance."""
    low, span = float(values.min()), float(np.ptp(values))
    levels = ((values - low) * (255 / (span or 1))).astype(np.uint8)
    return low + span * (cv2.threshold(levels, 0, 1, cv2.THRESH_OTSU)[0] + 1) / 255


def reduced(image: Floats, factors: Floats | float) -> Floats:
    """The means of blocks with about these sides."""
    shape = np.ceil(np.divide(image.shape, factors)).astype(int)
    return resize(image[..., None], tuple(shape.tolist()))[..., 0]


def enlarged(image: Floats, shape: tuple[int, ...]) -> Floats:
    return resize(image[..., None], shape, cv2.INTER_LINEAR)[..., 0]


def _gaussian(sigma: float) -> Array:
    return cv2.getGaussianKernel(2 * math.ceil(REACH * sigma) + 1, sigma, cv2.CV_32F).ravel()


def _filtered(image: Floats, taps: list[Array], dilate: bool) -> Floats:
    """A correlation or a dilation, with a line of taps for each axis."""

    def flat(plane: Array, down: Array, across: Array) -> Array:
        if dilate:
            return cv2.dilate(plane, np.outer(down, across))
        return cv2.sepFilter2D(plane, -1, across, down, borderType=cv2.BORDER_REFLECT)

    if image.ndim == 2:
        return flat(image, *taps)
    deep = flat(image.reshape(len(image), -1), taps[0], np.ones(1, taps[0].dtype))
    return np.stack([flat(plane, *taps[1:]) for plane in deep.reshape(image.shape)])


@kernel
def _climb(heights: Floats, steps: Ints, nearness: Floats, hills: Ints) -> int:
    """Each pixel first holds minus the index of the next one uphill, and then its hill's number.

    On a plateau the way leads to later pixels, so it never runs in a circle.
    """
    count = 0
    for pixel in range(len(heights)):
        if heights[pixel] > 0:
            uphill, steepest = pixel, float32(0)
            for way in range(len(steps)):
                other = pixel + steps[way]
                slope = (heights[np.uint64(other)] - heights[pixel]) * nearness[way]
                steeper = (slope > steepest) | ((slope == steepest) & (other > pixel))
                uphill, steepest = other if steeper else uphill, max(slope, steepest)
            count += uphill == pixel
            hills[pixel] = count if uphill == pixel else -uphill
    for pixel in range(len(heights)):
        summit = walker = int64(pixel)
        while hills[summit] < 0:
            summit = -int64(hills[summit])
        while hills[walker] < 0:
            uphill = -int64(hills[walker])
            hills[walker], walker = hills[summit], uphill
    return count
