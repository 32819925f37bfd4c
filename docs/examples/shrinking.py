import io

import numpy as np
from PIL import Image

import segpipe


class Shrinking(segpipe.Codec):
    """Store a smaller PNG, and enlarge it again."""

    name = "shrinking"
    suffix = ".small"
    setting = "scale"
    limits = (0.02, 1)

    def settings(self):
        return [0.125, 0.25, 0.5, 0.75]

    def encode(self, picture, setting, pipeline):
        if picture.pixels.dtype != np.uint8:
            raise segpipe.SegpipeError("shrinking takes 8-bit images")
        image, file = Image.fromarray(picture.pixels), io.BytesIO()
        file.write(np.array(image.size, "<u4").tobytes())
        size = [max(1, round(side * (setting or 1))) for side in image.size]
        image.resize(size, Image.Resampling.BOX).save(file, "png")
        return segpipe.Encoded(file.getvalue())

    def decode(self, data):
        size = np.frombuffer(data[:8], "<u4").tolist()
        return segpipe.Picture(np.asarray(Image.open(io.BytesIO(data[8:])).resize(size)))


@segpipe.hookimpl
def segpipe_codecs():
    return [Shrinking]
