"""Segmentation, compression and model fitting by minimising one energy.

The stub beside this file lists its names. Each loads on first use, so `--help` needs no numba.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
