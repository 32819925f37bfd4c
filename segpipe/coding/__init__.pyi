from .arithmetic import (
    ONE as ONE,
    Coder as Coder,
    code_bit as code_bit,
    code_numbers as code_numbers,
    code_signed as code_signed,
    counted_probability as counted_probability,
    new_counts as new_counts,
    update_counts as update_counts,
)
from .container import (
    Container as Container,
    damaged as damaged,
    inflated as inflated,
    storable_pixels as storable_pixels,
)
from .distortion import (
    black as black,
    peak as peak,
    psnr as psnr,
    squared_error as squared_error,
    ssim as ssim,
)
from .quality import Quality as Quality
from .tiles import Tile as Tile, split_alpha as split_alpha, tile_slices as tile_slices
