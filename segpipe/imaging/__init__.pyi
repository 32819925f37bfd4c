from .filters import (
    blur as blur,
    derivatives as derivatives,
    enlarge_smoothly as enlarge_smoothly,
    highest as highest,
    resize as resize,
    steepness as steepness,
    thumbnail as thumbnail,
)
from .kmeans import kmeans_centres as kmeans_centres, nearest_centre as nearest_centre
from .resampling import enlarge as enlarge, resampled as resampled
from .scene import ChannelAxis as ChannelAxis, NoPixelsError as NoPixelsError, Scene as Scene
