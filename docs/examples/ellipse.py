import numpy as np

import segpipe


class Ellipse(segpipe.Shape):
    """The points p with (p - centre) matrix (p - centre) = 1."""

    name = "ellipse"
    least_points = 5

    def estimate(self, points, weights):
        middle, size = points.mean(axis=0), np.ptp(points, axis=0).max() or 1
        x, y = ((points - middle) / size).T
        terms = np.column_stack([x * x - y * y, 2 * x * y, 2 * x, 2 * y, np.ones_like(x)])
        a, b, d, e, f = np.linalg.solve(terms.T * weights @ terms, -terms.T * weights @ (y * y))
        matrix = np.array([[a, b], [b, 1 - a]])
        centre = -np.linalg.solve(matrix, [d, e])
        if np.linalg.det(matrix) <= 0 or (level := -f - centre @ [d, e]) <= 0:
            return None  # Another conic.
        return {"centre": middle + size * centre, "matrix": matrix / (level * size**2)}

    def distances(self, shape, points):
        offsets = (points - shape["centre"]).T
        slopes = shape["matrix"] @ offsets
        squares = offsets[0] * slopes[0] + offsets[1] * slopes[1]
        return (squares - np.sqrt(squares)) / np.sqrt(slopes[0] ** 2 + slopes[1] ** 2)


@segpipe.hookimpl
def segpipe_data_terms():
    return [Ellipse]
