from .batch import BatchShape as BatchShape
from .cloud import Box as Box, Cloud as Cloud, Spread as Spread
from .noise import Noise as Noise
