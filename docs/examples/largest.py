import numpy as np

import segpipe
from segpipe.files import encode_labels, read_image
from segpipe.imaging import Scene


class Largest(segpipe.Task):
    """The share of each image that its largest label covers."""

    name = "largest"
    working_size: int = 20_000

    def run(self, job):
        scene = Scene.of(read_image(job.input))
        sites = segpipe.Sites.of_image(scene.image, scene.mask, working_size=self.working_size)
        solution = job.pipeline.solve(job.pipeline.energy(sites), progress=job.progress)
        labels = sites.layers.at_full_size(sites.spread(solution.labels + 1))
        share = np.bincount(solution.labels).max() / len(sites)
        return segpipe.Outcome(encode_labels("labels", labels), [{"share": share}], f"{share:.0%}")

    def summarise(self, rows):
        return segpipe.Outcome(message=f"{np.mean([row['share'] for row in rows]):.0%} on average")


@segpipe.hookimpl
def segpipe_tasks():
    return [Largest]
