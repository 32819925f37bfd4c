"""The short functions. Each builds a pipeline as `segpipe run` does, and writes no file."""

from collections.abc import Mapping
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal, cast, overload

from segpipe.arrays import Array
from segpipe.blame import blaming
from segpipe.coding.container import Container
from segpipe.coding.quality import Quality
from segpipe.config import layers
from segpipe.config.layers import Source
from segpipe.config.plan import Plan
from segpipe.contracts.codec import Codec
from segpipe.contracts.inputs import InMemory
from segpipe.errors import SegpipeError
from segpipe.files.images import as_picture
from segpipe.files.picture import Picture
from segpipe.pipeline import Pipeline
from segpipe.registry import Registry

if TYPE_CHECKING:
    from segpipe import Depth, Fitting, Prepared, Segmentation, Smoothing

# In a config, these name files.
ARRAY_OPTIONS = "mask", "truth", "layers", "models", "seeds", "probabilities"


@blaming()
def segment(
    image: Any, config: Source = "segment", seed: int | None = None, **options: Any
) -> Segmentation:
    """Segment an array, a Pillow image or a file.

    `options` are those of the `segment` task, such as `detail=2` or `layers={"depth": array}`, or
    any that `--set` takes, with `__` for its dots: `regularizers__potts__weight=4`.
    """
    pipeline = _for_task("segment", config, seed, options)
    return cast("Segmentation", pipeline.task.apply(image, pipeline))


@blaming()
def prepare(
    image: Any, config: Source = "segment", seed: int | None = None, **options: Any
) -> Prepared:
    """Build the energy as `segment` does, once, so that it can be solved at several scales."""
    pipeline = _for_task("segment", config, seed, options)
    return cast("Prepared", pipeline.task.prepare(image, pipeline))


@overload
def fit(
    points: Any, config: Literal["curves", "surfaces"], seed: int | None = None, **options: Any
) -> Smoothing: ...
@overload
def fit(
    points: Any, config: Source = "lines", seed: int | None = None, **options: Any
) -> Fitting: ...
@blaming()
def fit(
    points: Any, config: Source = "lines", seed: int | None = None, **options: Any
) -> Fitting | Smoothing:
    """Fit models to rows of coordinates, a file of them, an image's edges, or a tuple of two views.

    `options` are those of the `fit` task, such as `truth=labels`, or any that `--set` takes.
    """
    pipeline = _for_task("fit", config, seed, options)
    return cast("Fitting", pipeline.task.apply(points, pipeline))


@blaming()
def stereo(
    left: Any,
    right: Any,
    max_disparity: float | None = None,
    min_disparity: float | None = None,
    config: Source = "stereo",
    seed: int | None = None,
    **options: Any,
) -> Depth:
    """The disparities of a rectified pair's left view. Their range is estimated unless it is given.

    `options` are those of the `stereo` task, such as `truth=array`, or any that `--set` takes.
    """
    ends = {"max_disparity": max_disparity, "min_disparity": min_disparity}
    options |= {f"data_term.disparity.{key}": end for key, end in ends.items() if end is not None}
    pipeline = _for_task("stereo", config, seed, options)
    return cast("Depth", pipeline.task.apply((left, right), pipeline))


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
    pipeline = _pipeline(config, options | ({} if seed is None else {"seed": seed}))
    if pipeline.task.function not in (task, None):
        raise SegpipeError(
            f"this config is for segpipe.{pipeline.task.function}, not segpipe.{task}"
        )
    return pipeline


def _pipeline(config: Source, options: dict[str, Any]) -> Pipeline:
    arrays = {key: _in_memory(each) for key, each in options.items() if _names_a_file(key)}
    plan = Plan.of(config, layers.keywords(config, options | arrays))
    if len(plan.pipelines) > 1:
        raise SegpipeError(
            f"this config has {len(plan.pipelines)} points to compare; use segpipe.run"
        )
    return plan.first


def _names_a_file(key: str) -> bool:
    parts = key.replace("__", ".").split(".")
    return parts[2 if parts[0] == "task" and len(parts) > 2 else 0] in ARRAY_OPTIONS


def _in_memory(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: _in_memory(each) for name, each in value.items()}
    return value if value is None or isinstance(value, str | PathLike) else InMemory(value)
