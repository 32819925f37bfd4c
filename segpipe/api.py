"""The short functions. Each builds a pipeline as `segpipe run` does, and writes no file."""

from typing import Any

from segpipe.arrays import Array
from segpipe.blame import blaming
from segpipe.coding.container import Container
from segpipe.coding.quality import Quality
from segpipe.config import layers
from segpipe.config.layers import Source
from segpipe.config.nodes import from_python
from segpipe.config.plan import Plan
from segpipe.contracts.codec import Codec
from segpipe.errors import SegpipeError
from segpipe.files.images import as_picture
from segpipe.files.picture import Picture
from segpipe.pipeline import Pipeline
from segpipe.registry import Registry


@blaming()
def segment(image: Any, config: Source = "segment", seed: int | None = None, **options: Any) -> Any:
    """Segment an array, a Pillow image or a file.

    The result has `.labels` (from 1; 0 where masked), `.models` and `.energy`. The seed is the
    config's unless given, and that is 0 by default. `options` are those of the `segment` task, such
    as `detail=2`, `regions=10` or `channel_axis=-1`; here `mask` may be an array.
    """
    mask = options.pop("mask", None)
    pipeline = _for_task("segment", config, seed, options)
    return pipeline.task.apply((as_picture(image), mask), pipeline)


@blaming()
def fit(points: Any, config: Source = "lines", seed: int | None = None, **options: Any) -> Any:
    """Fit models to rows of coordinates, a file of them, an image's edges, or a tuple of two views.

    The result has `.labels` (from 1; 0 for an outlier), `.models` and `.energy`. `options` are
    those of the `fit` task.
    """
    pipeline = _for_task("fit", config, seed, options)
    return pipeline.task.apply(points, pipeline)


@blaming()
def stereo(
    left: Any,
    right: Any,
    max_disparity: float | None = None,
    min_disparity: float | None = None,
    config: Source = "stereo",
    seed: int | None = None,
) -> Any:
    """The `.disparity` of a rectified pair's left view, and which of its pixels are `.occluded`.

    The range is estimated unless it is given.
    """
    ends = {"max_disparity": max_disparity, "min_disparity": min_disparity}
    given = {key: end for key, end in ends.items() if end is not None}
    options = {"data_term.disparity": given} if given else {}
    pipeline = _for_task("stereo", config, seed, options)
    return pipeline.task.apply((left, right), pipeline)


def encode(
    image: Any,
    psnr: float | None = None,
    bpp: float | None = None,
    *,
    lambda_: float | None = None,
    strip: bool = False,
    alpha: bool | None = None,
) -> bytes:
    """The bytes of a .sgp file, which is lossless unless one of these is given.

    `psnr` is a floor in dB, `bpp` a ceiling in bits per pixel, and `lambda_` the bits that a unit
    of squared error is worth. `strip` leaves EXIF and XMP out of a lossless file. `alpha` says
    whether a second or fourth channel is alpha, where the image does not.
    """
    quality = Quality(psnr, bpp, lambda_)
    pipeline = _pipeline("compress", {})
    picture = as_picture(image).with_alpha(alpha)
    return pipeline.codecs[0].meet(picture.stripped() if strip else picture, quality, pipeline).data


def decode(data: bytes) -> Array:
    """The image in a .sgp file's bytes."""
    return decode_picture(data).pixels


@blaming()
def decode_picture(data: bytes) -> Picture:
    if not isinstance(data, bytes | bytearray | memoryview):
        raise SegpipeError(f"decode takes a file's bytes, not {type(data).__name__}")
    data = bytes(data)
    name = Container.unpack(data).codec
    for codec in Registry().of_kind(Codec):
        if codec.name == name and codec.suffix == ".sgp":
            return codec.model_construct().decode(data)
    raise SegpipeError(
        f"the file needs the codec {name!r}; upgrade segpipe, or install that plugin"
    )


def _for_task(task: str, config: Source, seed: int | None, options: dict[str, Any]) -> Pipeline:
    """An option with no dots in its name is the config's task's."""
    names = layers.load(config).value.get("task") if options else None
    own = next(iter(names.value), task) if names else task
    settings = {key if "." in key else f"task.{own}.{key}": value for key, value in options.items()}
    pipeline = _pipeline(config, settings | ({} if seed is None else {"seed": seed}))
    if pipeline.task.function not in (task, None):
        raise SegpipeError(
            f"this config is for segpipe.{pipeline.task.function}, not segpipe.{task}"
        )
    return pipeline


def _pipeline(config: Source, settings: dict[str, Any]) -> Pipeline:
    nodes = [(key, from_python(value, key.rpartition(".")[2])) for key, value in settings.items()]
    plan = Plan.of(config, nodes)
    if len(plan.pipelines) > 1:
        raise SegpipeError(
            f"this config has {len(plan.pipelines)} points to compare; use segpipe.run"
        )
    return plan.first
