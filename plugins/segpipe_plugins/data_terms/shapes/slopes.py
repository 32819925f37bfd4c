"""The least-squares plane of values on a grid, for depth maps and disparities."""

from segpipe.arrays import Floats


def plane_through(places: Floats, values: Floats, ridge: Floats | float) -> tuple[Floats, ...]:
    """The a, b and c of v = ay + bx + c by least squares, with a ridge on the slopes.

    `places` has the sums of 1, y, x, yy, yx and xx; and `values`, those of v, vy and vx.
    """
    (count, y, x, yy, yx, xx), (v, vy, vx) = places, values
    yy, yx, xx = yy - y * y / count + ridge, yx - y * x / count, xx - x * x / count + ridge
    vy, vx = vy - v * y / count, vx - v * x / count
    determinant = yy * xx - yx**2
    down, across = (vy * xx - vx * yx) / determinant, (vx * yy - vy * yx) / determinant
    return down, across, (v - down * y - across * x) / count
