"""Graph cuts on plain arrays, for a solver that needs more than `Energy.expand`."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
