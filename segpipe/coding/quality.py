"""What a user asks of a file, and the search for the setting that gives it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields
from numbers import Real

from segpipe.errors import SegpipeError

PSNR_TOLERANCE = 0.1  # A search may end this many dB above the floor,
RATE_TOLERANCE = 0.01  # or this far below the ceiling in ln(bytes).
# How fast each usually rises with ln(lambda).
PSNR_SLOPE, RATE_SLOPE = 3.0, 0.5
MOST_TRIES = 16
LONGEST_STRIDE = 4.0
NARROWEST = 0.002  # A bracket this narrow in ln(setting) holds a jump.


@dataclass(frozen=True)
class Quality:
    """What is asked of a file: a PSNR floor, a rate ceiling or a setting. With none, no loss."""

    psnr: float | None = None  # A floor, in dB.
    bpp: float | None = None  # A ceiling on the whole file.
    setting: float | None = None  # The codec's own: lambda, for segpipe's.

    def __post_init__(self) -> None:
        given = {f.name: v for f in fields(self) if (v := getattr(self, f.name)) is not None}
        names = [name.replace("setting", "lambda") for name in given]
        if len(given) > 1:
            raise SegpipeError(f"give one of psnr, bpp and lambda, not {' and '.join(names)}")
        for name, value in zip(names, given.values(), strict=True):
            if not isinstance(value, Real):
                raise SegpipeError(f"{name} must be a number, not {value!r}")
            if not 0 < float(value) < math.inf:
                raise SegpipeError(f"{name} must be above 0, not {value}; leave it out for no loss")

    def __str__(self) -> str:
        forms = (self.psnr, "dB"), (self.bpp, "bpp"), (self.setting, "")
        return "".join(f"{value:.10g}{unit}" for value, unit in forms if value is not None)

    def margin(self, psnr: Callable[[], float], bpp: Callable[[], float]) -> float:
        """How far a file is on the right side of the floor or ceiling, in tolerances."""
        if self.psnr is not None:
            return (psnr() - self.psnr) / PSNR_TOLERANCE
        assert self.bpp is not None
        return math.log(self.bpp / bpp()) / RATE_TOLERANCE

    def search[Result](
        self,
        attempt: Callable[[float], Result],
        margin: Callable[[Result], float],
        guess: float,
        limits: tuple[float, float],
        slack: float = 1,
    ) -> tuple[float, Result] | None:
        """The setting and result with the least margin that is not negative, if there is any.

        It follows secants in ln(setting), and bisects where they leave the bracket. A margin
        of up to `slack` ends it.
        """
        usual = PSNR_SLOPE / PSNR_TOLERANCE if self.psnr else -RATE_SLOPE / RATE_TOLERANCE
        least, most = map(math.log, limits)
        low, high, best, smallest, last = -math.inf, math.inf, None, math.inf, None
        place = min(max(math.log(guess), least), most)
        for _ in range(MOST_TRIES):
            result = attempt(math.exp(place))
            found = margin(result)
            if 0 <= found <= smallest:
                best, smallest = (math.exp(place), result), found
            low, high = (low, place) if found * usual > 0 else (place, high)
            if 0 <= found <= slack or high - low < NARROWEST or low >= most or high <= least:
                break
            slope = usual if last is None else (found - last[1]) / (place - last[0])
            slope = slope if 0.05 < slope / usual < math.inf else usual / 4
            stride = min(max((0.4 * slack - found) / slope, -LONGEST_STRIDE), LONGEST_STRIDE)
            last = (place, found)
            place = min(max(place + stride, least), most)
            if high - low < math.inf and not 0.03 < (place - low) / (high - low) < 0.97:
                place = (low + high) / 2
        return best

    def unmet(self, codec: str) -> SegpipeError:
        aim, cure = ("reach", "lower psnr") if self.psnr else ("fit in", "higher bpp")
        return SegpipeError(f"{codec} cannot {aim} {self} on this image; ask for a {cure}")
