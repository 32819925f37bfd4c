"""The options of the segment task, which are also the keywords of `segpipe.segment`."""

from pydantic import Field, PositiveFloat, PositiveInt, field_validator

from segpipe import FileOrArray, Options
from segpipe.imaging import ChannelAxis
from segpipe_plugins.tasks.segment.classes.models import MOST_CLASSES


class SegmentOptions(Options):
    detail: PositiveFloat = 1.0
    """A divisor of all the regularizers. Above 1 gives finer regions, and below 1 coarser ones."""
    regions: PositiveInt | None = None
    """The number of regions to aim for by scaling the regularizers, in place of `detail`."""
    adapt: float = Field(0.0, ge=0, le=1)
    """How far the regularizers grow for busy images and shrink for plain ones, from 0 to 1. With 0
    they stay fixed, so that a batch compares."""
    working_size: PositiveInt | None = None
    """The number of pixels that a larger image is reduced to, before its boundaries are placed at
    full size. More keep smaller things, and take longer."""
    sharpen: bool = False
    """Give a pixel that is a blend across a boundary the colour of the nearer side, so that such
    pixels form no thin regions of their own."""
    plain: bool = False
    """Whether to look for what the regions miss, such as print, pores and many small things, and
    label that instead. Turn it off to study the energy or a solver alone."""
    channel_axis: ChannelAxis = "auto"
    """The axis of the channels, none of them alpha; or null for a grey image or volume."""
    alpha: bool | None = None
    """Whether the last channel is alpha. By default the file says, or an array's values do."""
    range: tuple[float, float] | None = None
    """The values that count as black and white, in the file's units. By default the data decide."""
    spacing: tuple[PositiveFloat, ...] | None = None
    """The distance between pixels along each axis, as in [2, 0.5, 0.5] for a stack of planes.
    It weighs the edges and scales the table. By default a calibrated file says."""
    unit: str | None = None
    """The name of the unit that `spacing` is in, such as um."""
    mask: FileOrArray | None = None
    """An image that is 0 where pixels are to be left out. {stem} stands for the input's name."""
    layers: dict[str, FileOrArray] = Field({})
    """More values by pixel, as in {depth: "{stem}_depth.png"}. A layer's name may stand wherever a
    feature's may. It may have any units and resolution, and is reduced with the image."""
    truth: FileOrArray | None = None
    """Label images to score against: an image, .npy or .npz. {stem} stands for the input's name."""
    measures: tuple[str, ...] | None = None
    """More columns for regions.csv, by their names in scikit-image's `regionprops`. By default,
    objects and the regions of a calibrated image get measures of their shape."""
    outlines: bool = False
    """Whether to write the regions' outlines, as regions.geojson."""
    classes: int | None = Field(None, ge=1, le=MOST_CLASSES)
    """The number of classes, for the `classes` preset. By default the label cost chooses it."""
    models: FileOrArray | tuple[float | tuple[float, ...], ...] | None = None
    """Known labels, for `classes` and `guided`: an earlier run's models.json. For `classes`
    it may be a mean for each label in the file's units, as in [40, 120, 200]."""
    seeds: FileOrArray | None = None
    """For `guided`: an image in which a pixel of value n must get label n, and 0 is unknown; or a
    copy of the picture with strokes, in one colour for each label."""
    box: tuple[float, ...] | None = None
    """For `guided`: [x0, y0, x1, y1] in pixels, around the object. A tighter box is better."""
    probabilities: FileOrArray | None = None
    """For `guided`: (..., K) probabilities or logits of the labels 1 to K, at any resolution."""

    @field_validator("range")
    @classmethod
    def _rises(cls, span: tuple[float, float] | None) -> tuple[float, float] | None:
        if span and span[0] >= span[1]:
            raise ValueError("give [low, high], with low below high")
        return span
