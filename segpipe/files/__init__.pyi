from .blocks import Block as Block, Blocks as Blocks
from .disk import as_csv as as_csv, as_json as as_json, columns_as_csv as columns_as_csv
from .images import (
    IMAGE_SUFFIXES as IMAGE_SUFFIXES,
    as_picture as as_picture,
    decode_image as decode_image,
    encode_image as encode_image,
    encode_pfm as encode_pfm,
    in_c_order as in_c_order,
    open_image as open_image,
    read_image as read_image,
)
from .labels import encode_labels as encode_labels, read_truths as read_truths
from .ome_zarr import ZarrImage as ZarrImage
from .outlines import encode_outlines as encode_outlines
from .points import (
    POINT_SUFFIXES as POINT_SUFFIXES,
    Points as Points,
    as_points as as_points,
    encode_ply as encode_ply,
)
