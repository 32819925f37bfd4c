"""Images whose classes are known: volumes of several phases, and pages, under uneven light."""

import string

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy.ndimage import gaussian_filter

LIGHTS = "ramp", "vignette", "spot", "waves", "shadow"


def light(shape, kind, depth, rng):
    """A smooth gain that runs from 1 - depth to 1."""
    axes = np.meshgrid(*(np.linspace(-1, 1, n) for n in shape), indexing="ij", sparse=True)
    direction = rng.normal(size=len(shape))
    along = sum(map(np.multiply, axes, direction / np.linalg.norm(direction), strict=True))
    squared = sum((axis - rng.uniform(-0.5, 0.5)) ** 2 for axis in axes)
    values = {
        "ramp": along,
        "vignette": -squared,
        "spot": np.exp(-squared / 0.8),
        "waves": np.sin(3 * along + rng.uniform(0, 6)) + 0.5 * np.cos(2.5 * axes[-1]),
        "shadow": np.tanh(3 * (along - rng.uniform(-0.3, 0.3))),
    }[kind]
    return 1 - depth * (values - values.min()) / np.ptp(values)


def phases(shape, shares, size, rng, nested=False):
    """Labels from 1 in these shares. If `nested`, a phase touches only the next in order."""

    def blobs():
        return gaussian_filter(rng.standard_normal(shape, np.float32), size, mode="wrap")

    if nested:
        values = blobs()
        return 1 + np.digitize(values, np.quantile(values, np.cumsum(shares)[:-1]))
    labels = np.full(shape, len(shares))
    for label, share in enumerate(shares[:-1], 1):
        values, free = blobs(), labels == len(shares)
        labels[free & (values < np.quantile(values[free], share / free.mean()))] = label
    return labels


def observe(clean, rng, blur=0.0, noise=0.0, kind="ramp", depth=0.0):
    """What an instrument makes of a grey scene."""
    image = gaussian_filter(np.asarray(clean, float), blur) * light(clean.shape, kind, depth, rng)
    return (image + rng.normal(0, noise, image.shape)).astype(np.float32)


def volume(seed, side=64, even=False):
    """An image of two to four phases and its labels. The seed also draws the settings."""
    rng = np.random.default_rng(seed)
    count = (3, 2, 3, 4)[seed % 4]
    truth = phases(
        (side,) * 3, rng.dirichlet([8] * count), rng.uniform(2, 4), rng, nested=seed % 3 == 0
    )
    means = np.linspace(60, 200, count) + rng.uniform(-8, 8, count)
    noise = rng.uniform(0.25, 0.6) * np.diff(means).min()
    depth = rng.uniform(0.3, 0.6) * (not even)
    blur = rng.choice([0, 0.6, 1])
    return observe(means[truth - 1], rng, blur, noise, LIGHTS[seed % 5], depth), truth


def page(seed, shape=(384, 512)):
    """An 8-bit page and its labels, 1 for ink. The seed also draws the settings."""
    rng = np.random.default_rng(seed)
    size = int(rng.integers(16, 34))
    sheet = Image.new("L", shape[::-1])
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(size)
    for top in range(12, int(shape[0] * rng.uniform(0.7, 1)) - size, size * 3 // 2):
        line = "".join(rng.choice(list(string.ascii_letters + " " * 10), 2 * shape[1] // size))
        draw.text((20, top), line, 255, font, stroke_width=seed % 2 * size / 40)
    ink = np.asarray(sheet) > 127
    clean = np.where(ink, rng.uniform(30, 90), rng.uniform(200, 235))
    blur, noise = rng.choice([0, 0.5, 0.7, 0.9]), rng.uniform(5, 16)
    image = observe(clean, rng, blur, noise, LIGHTS[seed % 5], rng.uniform(0.4, 0.7))
    return image.round().clip(0, 255).astype(np.uint8), 2 - ink


def error(labels, truth):
    """1 - the mean Dice of the classes. Pixels whose truth is 0 do not count."""
    labels, truth = labels[truth > 0], truth[truth > 0]
    pairs = [(labels == label, truth == label) for label in range(1, truth.max() + 1)]
    return 1 - np.mean([2 * (a & b).sum() / (a.sum() + b.sum()) for a, b in pairs])
