import segpipe


class Redness(segpipe.Feature):
    """How much redder than green a pixel is."""

    name = "redness"

    def compute(self, image):
        return image[..., :1] - image[..., 1:2]


@segpipe.hookimpl
def segpipe_features():
    return [Redness]
