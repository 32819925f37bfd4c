from .comparison import CURVES as CURVES, USUAL_ANCHOR as USUAL_ANCHOR, Comparison as Comparison
from .curves import Curve as Curve
from .figures import (
    as_pixels as as_pixels,
    chart as chart,
    energy_files as energy_files,
    picture_grid as picture_grid,
    render as render,
)
from .pictures import as_rgb as as_rgb, label_colours as label_colours, shown as shown
from .scores import (
    misclassification as misclassification,
    score as score,
    score_objects as score_objects,
)
from .words import counted as counted
