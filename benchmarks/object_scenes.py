"""Images of objects with a known truth. As a program, it writes the `objects` preset's sample."""

from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage
from scipy.spatial import KDTree

SAMPLE = Path(__file__).parent.parent / "sample_images" / "microscopy" / "nuclei.png"


def scattered(shape, radius, count, aspect=1.0, apart=0.9, vary=0.15, spacing=None, seed=0):
    """The labels of up to `count` ellipses, whose shortest half axes are about `radius`.

    Two may overlap until they would only touch if they were `apart` times their size.
    """
    rng, dimensions = np.random.default_rng(seed), len(shape)
    spacing = np.array(spacing or (1,) * dimensions)
    labels, nearest, cores = np.zeros(shape, np.int32), np.ones(shape), np.zeros(shape, bool)
    placed = 0
    for _ in range(30 * count):
        axes = np.full(dimensions, radius * np.exp(rng.uniform(-vary, vary)))
        axes[0] *= aspect
        centre = rng.uniform(radius / 2, shape * spacing - radius / 2)
        turn = np.linalg.qr(rng.normal(size=(dimensions, dimensions)))[0]
        ends = (centre + np.outer([-1.3, 1.3], np.full(dimensions, axes[0]))) / spacing
        box = tuple(
            slice(*span) for span in np.clip(ends + np.array([[0], [2]]), 0, shape).astype(int).T
        )
        offsets = np.moveaxis(np.mgrid[box], 0, -1) * spacing - centre
        distances = np.linalg.norm(offsets @ turn / axes, axis=-1)
        if cores[box][distances < apart].any():
            continue
        placed += 1
        cores[box] |= distances < apart
        labels[box][distances < nearest[box]] = placed
        nearest[box] = np.minimum(nearest[box], distances)
        if placed == count:
            break
    return labels


def lattice(side, pitch, radius):
    """The labels of side x side equal discs."""
    offsets = np.arange(pitch) - pitch // 2
    disc = np.hypot(*np.meshgrid(offsets, offsets)) <= radius
    return np.kron(np.arange(1, side**2 + 1, dtype=np.int32).reshape(side, side), disc)


def packed(size, radius, seam=0.0, seed=0):
    """The labels of grains that fill the image: discs that touch, or polygons between seams."""
    rng = np.random.default_rng(seed)
    rows, columns = np.mgrid[: size // radius, : size // radius]
    centres = np.stack([rows * 3**0.5, 2 * columns + rows % 2], axis=-1).reshape(-1, 2) * radius
    centres += rng.normal(0, radius * (0.3 if seam else 0.04), centres.shape)
    distances, nearest = KDTree(centres).query(np.moveaxis(np.indices((size, size)), 0, -1), 2)
    inside = np.diff(distances)[..., 0] > seam if seam else distances[..., 0] <= radius
    return (nearest[..., 0] + 1) * inside


def bars(width, length, angle, count=5):
    """The labels of parallel rectangles, turned by an angle in degrees."""
    labels = np.zeros((3 * width * count, length + 4 * width), np.int32)
    for number in range(count):
        labels[(3 * number + 1) * width :][:width, 2 * width : -2 * width] = number + 1
    return ndimage.rotate(labels, angle, order=0)


def photographed(labels, noise=0.05, blur=0.7, vary=0.2, light=0.0, seed=0):
    """An 8-bit image. `noise` and the uneven `light` are shares of the objects' contrast."""
    rng = np.random.default_rng(seed)
    levels = np.append(0, 1 + rng.uniform(-vary, vary, labels.max()))
    image = ndimage.gaussian_filter(levels[labels], blur) + rng.normal(0, noise, labels.shape)
    rows, columns = np.ogrid[0 : 1 : labels.shape[-2] * 1j, 0 : 1 : labels.shape[-1] * 1j]
    image += light * np.exp(-3 * ((rows - 0.3) ** 2 + (columns - 0.2) ** 2))
    return np.rint(10 + 235 * (image - image.min()) / np.ptp(image)).astype(np.uint8)


def scenes(seed=0):
    """Each scene's name, image, truth and spacing."""

    def scene(name, truth, spacing=None, **options):
        return name, photographed(truth, seed=seed, **options), truth, spacing

    def some(*arguments, **options):
        return scattered(*arguments, seed=seed, **options)

    flat, deep = (256, 256), (3, 1, 1)
    yield scene("100 discs on black", lattice(10, 24, 7), noise=0, blur=0, vary=0)
    yield scene("Overlapping discs", some(flat, 10, 90, apart=0.85))
    yield scene(
        "Binary discs that overlap further", some(flat, 10, 90, apart=0.78), noise=0, blur=0, vary=0
    )
    yield scene("Crowded discs", some((192, 192), 10, 120, apart=0.85, vary=0.3))
    yield scene("Packed discs", packed(256, 12, seed=seed))
    yield scene("Polygonal grains", packed(256, 14, seam=2, seed=seed))
    yield scene("Radius 3", some((160, 160), 3, 200, apart=1.1), blur=0.5)
    yield scene("Radius 80", some((600, 600), 80, 8))
    yield scene("Radii from 5 to 30", some((400, 400), 12, 70, apart=1, vary=0.9))
    yield scene("Five times as long as wide", some(flat, 4, 45, aspect=5, apart=1.1))
    yield scene("Fibres", bars(4, 100, 0))
    yield scene("Slanted bars", bars(8, 80, 27 + seed))
    yield scene("Twice as long as wide, touching", some(flat, 8, 60, aspect=2))
    yield scene("Noise as strong as the contrast", some(flat, 10, 40, apart=1.1), noise=1)
    yield scene("Light 3 times the contrast", some(flat, 9, 60), light=3)
    yield scene("Brightness from 0.4 to 1.6", some(flat, 9, 70), vary=0.6)
    yield scene("Balls", some((48, 64, 64), 7, 45), noise=0.15)
    yield scene("Ellipsoids", some((48, 64, 64), 5, 30, aspect=2, apart=1), noise=0.15)
    yield scene("Rods in a volume", some((64, 64, 64), 4, 12, aspect=5, apart=1.1), noise=0.1)
    volume = some((20, 80, 80), 8, 50, spacing=deep)
    yield scene("Balls, spacing 3 x 1 x 1", volume, deep, noise=0.1, blur=(0.3, 0.7, 0.7))


if __name__ == "__main__":
    SAMPLE.parent.mkdir(exist_ok=True)
    truth = scattered((192, 256), 8, 50, aspect=1.4, vary=0.25, seed=1)
    Image.fromarray(photographed(truth, 0.04, 1, 0.4, 0.6)).save(SAMPLE, optimize=True)
