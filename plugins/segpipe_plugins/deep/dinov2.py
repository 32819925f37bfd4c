import math
from typing import TYPE_CHECKING, Literal

import cv2
import numpy as np
from pydantic import Field, PositiveInt

from segpipe import Feature, SegpipeError
from segpipe.arrays import Floats, Ints
from segpipe.imaging import resize
from segpipe_plugins.deep.snapping import snapped

if TYPE_CHECKING:
    from segpipe_plugins.deep.network import Network

LENGTH = 100  # Of a patch's vector, so that its steps are about as large as those of L*.
MOST_PATCHES = 10_000  # Attention takes time by the square of their number.
LEAST_PATCH = 2  # In the image's own pixels. A small image is enlarged no further.
ROWS = 256  # Of the table of all pairs of vectors that are held at once.
LEAST_LOGIT = -40  # Smaller weights add nothing, and would be slow subnormal numbers.


class Dinov2(Feature):
    """What a self-supervised vision transformer sees in each patch. It needs the `deep` extra.

    Patches of the same kind of thing get near vectors, whatever their colour and lighting. The
    vectors have a length of 100 before they are projected on fewer axes.
    """

    name = "dinov2"

    model: str = Field("facebook/dinov2-small", min_length=1)
    """A vision transformer's name on the Hugging Face hub, or its folder, with safetensors."""
    patches: int = Field(800, ge=1, le=MOST_PATCHES)
    """About how many patches the image is cut into. More see smaller things, and take longer."""
    axes: Literal["fixed", "own"] = "fixed"
    """What the vectors are projected on. Fixed axes mean the same in every image. The image's own
    principal axes keep more in few channels, but compare with no other image's."""
    channels: PositiveInt = 64
    """The number of those axes, up to the model's own. More are more exact, and take longer."""
    snap: bool = False
    """Whether to fit the vectors to the image's superpixels, so that they change sharply at its
    boundaries. Otherwise they blend from patch to patch."""
    bandwidth: float | None = Field(None, ge=1)
    """The width of a Gaussian by which each vector is averaged with like ones anywhere in the
    image, in the vectors' units. Wider evens out more within a kind of thing."""
    device: str | None = None
    """Where torch runs the model, such as cpu or cuda:1. By default it is a GPU if there is one."""

    def compute(self, image: Floats) -> Floats:
        if image.shape[-1] not in (1, 3):
            raise SegpipeError(
                f"dinov2 takes grey or RGB images, and this has {image.shape[-1]} channels"
            )
        if image.ndim != 3:
            raise SegpipeError("dinov2 takes flat images; give it a volume's planes one by one")
        patches = self._vectors(image)
        vectors = patches.reshape(-1, patches.shape[-1])
        cells: Ints = np.arange(len(vectors)).reshape(patches.shape[:-1])
        if self.snap:
            cells, vectors = snapped(patches, image)
        if self.bandwidth:
            vectors = _mean_shifted(vectors, np.bincount(cells.ravel()), self.bandwidth)
        project = _on_own_axes if self.axes == "own" else _on_fixed_axes
        return np.asarray(project(vectors, self.channels)[cells])

    def _vectors(self, image: Floats) -> Floats:
        network = self._network()
        shape = tuple(network.patch * side for side in _grid(image.shape[:-1], self.patches))
        shrinks = math.prod(shape) < math.prod(image.shape[:-1])
        vectors = network.describe(
            resize(image, shape, cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC)
        )
        return np.asarray(vectors * (LENGTH / np.linalg.norm(vectors, axis=-1, keepdims=True)))

    def _network(self) -> Network:
        try:
            from segpipe_plugins.deep.network import load
        except ImportError as error:
            raise SegpipeError(
                f"dinov2 needs torch and transformers ({error}); pip install 'segpipe[deep]'"
            ) from error
        return load(self.model, self.device)


def _grid(shape: tuple[int, ...], patches: int) -> list[int]:
    """The rows and columns of about so many patches, as near to square as they can be."""
    side = max(math.sqrt(math.prod(shape) / patches), max(shape) / patches, LEAST_PATCH)
    return [max(1, round(length / side)) for length in shape]


def _on_own_axes(vectors: Floats, count: int) -> Floats:
    centred = vectors - vectors.mean(axis=0)
    axes = np.linalg.eigh(centred.T @ centred).eigenvectors[:, : -count - 1 : -1]
    # An axis has no sign of its own, and that of `eigh` may turn on rounding.
    return np.asarray(centred @ (axes * np.sign(axes.sum(axis=0))))


def _on_fixed_axes(vectors: Floats, count: int) -> Floats:
    """Random orthogonal axes keep distances, to within about 1 / sqrt(2 count) of each."""
    width = vectors.shape[1]
    if count >= width:
        return vectors
    # Unlike a Generator's distributions, a bit generator's stream is the same in every NumPy.
    signs = np.where(np.random.PCG64(0).random_raw((width, count)) & 1, 1.0, -1.0)
    left, _, right = np.linalg.svd(signs, full_matrices=False)
    return np.asarray(vectors @ (left @ right * math.sqrt(width / count)).astype(np.float32))


def _mean_shifted(vectors: Floats, areas: Ints, bandwidth: float) -> Floats:
    """One step of mean shift. What differs within a kind of thing, such as its place, fades."""
    shifted, scaled = [], vectors / np.float32(bandwidth)
    biases = np.log(areas, dtype=np.float32) - np.vecdot(scaled, scaled) / 2
    for rows in np.array_split(scaled, math.ceil(len(scaled) / ROWS)):
        logits = rows @ scaled.T + biases
        weights = np.exp((logits - logits.max(axis=1, keepdims=True)).clip(LEAST_LOGIT))
        shifted.append(weights @ vectors / weights.sum(axis=1, keepdims=True))
    return np.vstack(shifted)
