from .agglomerate import components as components, superpixels as superpixels
from .band import improve_band as improve_band
from .facility import open_greedily as open_greedily
from .fusion import Fuser as Fuser, PairCosts as PairCosts
from .graph import INDEX as INDEX, Graph as Graph
from .multilevel import solve as solve
from .problem import Problem as Problem, evaluate as evaluate
from .relaxation import relax as relax
