"""The built-in plugins. They register through the same entry point and hooks as anyone's."""

import segpipe
from segpipe_plugins.codecs.mdl import Mdl, Noise, Palette, Planes, Predictors, Transform
from segpipe_plugins.codecs.peers import Avif, Jpeg, Jpeg2000, JpegXl, Webp
from segpipe_plugins.codecs.regions.codec import Regions
from segpipe_plugins.data_terms.blob import Blob
from segpipe_plugins.data_terms.circle import Circle
from segpipe_plugins.data_terms.disparity import Disparity
from segpipe_plugins.data_terms.fundamental import Fundamental
from segpipe_plugins.data_terms.gaussian import Gaussian
from segpipe_plugins.data_terms.histogram import Histogram
from segpipe_plugins.data_terms.homography import Homography
from segpipe_plugins.data_terms.line import Line
from segpipe_plugins.data_terms.outliers import Outliers
from segpipe_plugins.data_terms.plane import Plane
from segpipe_plugins.data_terms.prototypes import Prototypes
from segpipe_plugins.data_terms.rigid_motion import RigidMotion
from segpipe_plugins.data_terms.shaded import Shaded
from segpipe_plugins.data_terms.tangent import Tangent
from segpipe_plugins.deep.dinov2 import Dinov2
from segpipe_plugins.features import Chroma, Grey, Lab, Position, Rgb, Texture
from segpipe_plugins.regularizers.curvature import Curvature
from segpipe_plugins.regularizers.guides.box import Box
from segpipe_plugins.regularizers.guides.probabilities import Probabilities
from segpipe_plugins.regularizers.guides.seeds import Seeds
from segpipe_plugins.regularizers.label_cost import LabelCost
from segpipe_plugins.regularizers.object_cost import ObjectCost
from segpipe_plugins.regularizers.potts import Potts
from segpipe_plugins.regularizers.seams import Seams
from segpipe_plugins.regularizers.truncated_linear import TruncatedLinear
from segpipe_plugins.solvers.classify import Classify
from segpipe_plugins.solvers.direct import Direct, MEstimator
from segpipe_plugins.solvers.fixed import Expansion, Lp, Ufl
from segpipe_plugins.solvers.hough import Hough
from segpipe_plugins.solvers.local_expansion import LocalExpansion
from segpipe_plugins.solvers.merging import Merging
from segpipe_plugins.solvers.mixtures import Em, KMeans, SparseEm
from segpipe_plugins.solvers.pearl import Pearl
from segpipe_plugins.solvers.preferences import JLinkage, Spectral
from segpipe_plugins.solvers.ransac import Ransac, SequentialRansac
from segpipe_plugins.solvers.watershed import Watershed
from segpipe_plugins.tasks.compress import Compress
from segpipe_plugins.tasks.fit.task import Fit
from segpipe_plugins.tasks.rate_distortion import RateDistortion
from segpipe_plugins.tasks.segment.task import Segment
from segpipe_plugins.tasks.smooth import Smooth
from segpipe_plugins.tasks.stereo import Stereo


@segpipe.hookimpl
def segpipe_features() -> list[type[segpipe.Feature]]:
    return [Rgb, Lab, Grey, Chroma, Texture, Position, Dinov2]


@segpipe.hookimpl
def segpipe_data_terms() -> list[type[segpipe.DataTerm]]:
    return [
        Gaussian,
        Histogram,
        Blob,
        Shaded,
        Prototypes,
        Line,
        Circle,
        Plane,
        Homography,
        Fundamental,
        RigidMotion,
        Outliers,
        Tangent,
        Disparity,
    ]


@segpipe.hookimpl
def segpipe_regularizers() -> list[type[segpipe.Regularizer]]:
    return [
        Potts,
        Curvature,
        TruncatedLinear,
        Seams,
        LabelCost,
        ObjectCost,
        Seeds,
        Box,
        Probabilities,
    ]


@segpipe.hookimpl
def segpipe_solvers() -> list[type[segpipe.Solver]]:
    return [
        *(Pearl, Expansion, LocalExpansion, Ufl, Lp, Merging, Watershed),
        *(KMeans, Em, SparseEm, Classify),
        *(Direct, MEstimator, Ransac, SequentialRansac, JLinkage, Hough, Spectral),
    ]


@segpipe.hookimpl
def segpipe_codecs() -> list[type[segpipe.Codec]]:
    return [
        Mdl,
        Transform,
        Palette,
        Planes,
        Noise,
        Predictors,
        Regions,
        Jpeg,
        Webp,
        Avif,
        Jpeg2000,
        JpegXl,
    ]


@segpipe.hookimpl
def segpipe_tasks() -> list[type[segpipe.Task]]:
    return [Segment, Fit, Smooth, Stereo, Compress, RateDistortion]
