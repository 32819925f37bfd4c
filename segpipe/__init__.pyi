from .api import (
    decode as decode,
    encode as encode,
    fit as fit,
    prepare as prepare,
    segment as segment,
    stereo as stereo,
)
from .authoring.checks import check as check
from .contracts.codec import Codec as Codec, Encoded as Encoded
from .contracts.data_term import AdditiveTerm as AdditiveTerm, DataTerm as DataTerm, Model as Model
from .contracts.feature import Feature as Feature, FeatureName as FeatureName, Features as Features
from .contracts.inputs import (
    ColumnOrArray as ColumnOrArray,
    FileOrArray as FileOrArray,
    resolved as resolved,
)
from .contracts.plugin import Options as Options
from .contracts.regularizer import (
    EDGE_WEIGHTS as EDGE_WEIGHTS,
    LABEL_COSTS as LABEL_COSTS,
    MODEL_COSTS as MODEL_COSTS,
    NUMBERED_LABELS as NUMBERED_LABELS,
    SITE_COSTS as SITE_COSTS,
    TANGENT_COSTS as TANGENT_COSTS,
    Regularizer as Regularizer,
)
from .contracts.solver import Solution as Solution, Solver as Solver
from .contracts.tangent_term import TangentTerm as TangentTerm
from .contracts.task import (
    Batch as Batch,
    Blockwise as Blockwise,
    Job as Job,
    Outcome as Outcome,
    Row as Row,
    Task as Task,
)
from .energy import Energy as Energy
from .errors import SegpipeError as SegpipeError
from .files.picture import Picture as Picture
from .graphcut.minimize import minimize as minimize
from .graphcut.problem import EnergyParts as EnergyParts
from .grids import grid_edges as grid_edges
from .hooks import hookimpl as hookimpl
from .layers import Layers as Layers
from .pipeline import Pipeline as Pipeline
from .report.scores import (
    FitScores as FitScores,
    ObjectScores as ObjectScores,
    Scores as Scores,
    StereoScores as StereoScores,
)
from .results.depth import Depth as Depth
from .results.fitting import Fitting as Fitting
from .results.result import Result as Result
from .results.segmentation import Prepared as Prepared, Segmentation as Segmentation
from .results.smoothing import Smoothing as Smoothing
from .runs.inputs import folder_names as folder_names
from .runs.runner import Run as Run, run as run
from .shapes.shape import Shape as Shape
from .sites import Sites as Sites, in_order as in_order
