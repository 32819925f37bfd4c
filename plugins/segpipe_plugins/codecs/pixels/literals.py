"""Coding a literal, which is a colour that no source proposed, one channel at a time."""

from segpipe.arrays import Ints
from segpipe.coding import Coder
from segpipe.jit import inline, int64, step
from segpipe_plugins.codecs.entropy.counters import hashed
from segpipe_plugins.codecs.pixels.values import FINE, Values, code_value

CHANNEL_BITS = 16  # A colour is its channels in one integer, the first lowest.
CONTEXTS = 10
WEST, NORTH, NORTH_WEST, NORTH_EAST, FAR_WEST, FAR_NORTH = range(6)  # Places in `frame.BEHIND`.


@inline
def _channel(colour: int, channel: int) -> int:
    return colour >> CHANNEL_BITS * channel & (1 << CHANNEL_BITS) - 1


@inline
def _shifted(neighbour: int, channel: int, last: int) -> int:
    """Past the first channel, a neighbour counts as if shifted by what the `last` one did."""
    shift = last - _channel(neighbour, max(channel - 1, 0))
    return _channel(neighbour, channel) + shift * (channel > 0)


@step
def code_literal(
    coder: Coder, values: Values, near: Ints, excluded: Ints, channels: int, given: int
) -> int:
    guess, colour, last = values.guess[0], int64(0), int64(0)
    for channel in range(channels):
        west = _shifted(near[WEST], channel, last)
        north = _shifted(near[NORTH], channel, last)
        corner = _shifted(near[NORTH_WEST], channel, last)
        beyond = _shifted(near[NORTH_EAST], channel, last)
        # This is the median edge detector of JPEG-LS.
        expected = min(max(west + north - corner, min(west, north)), max(west, north))
        spread = abs(west - corner) + abs(north - corner) + abs(north - beyond)
        guess["channel"], guess["share"] = channel, 128
        guess["means"][0], guess["means"][1] = FINE * expected, FINE * (west + north) // 2
        guess["sharpness"][0] = (1 << 24) // (FINE // 2 + FINE * spread // 24)
        guess["sharpness"][1] = (1 << 24) // (FINE * (guess["count"] // 32 + 1 + spread // 4))
        both = hashed(near[WEST], near[NORTH])
        keys = (
            colour,
            hashed(colour, near[WEST]),
            hashed(colour, near[NORTH]),
            hashed(colour, both),
            expected,
            west if channel else hashed(near[WEST], near[FAR_WEST]),
            north if channel else hashed(near[NORTH], near[FAR_NORTH]),
            last if channel else hashed(near[NORTH], near[NORTH_EAST]),
            hashed(last >> 3, _channel(near[WEST], channel) >> 3 << 20) + (north >> 3),
            hashed(colour, excluded[0] if len(excluded) else 0),
        )
        for lane in range(CONTEXTS):
            guess["keys"][lane] = hashed(keys[lane], channel << 50)
        guess["ruled_out"] = 0
        for other in excluded:
            if channel == channels - 1 and other & (1 << CHANNEL_BITS * channel) - 1 == colour:
                guess["excluded"][guess["ruled_out"]] = _channel(other, channel)
                guess["ruled_out"] += 1
        last = code_value(coder, values, _channel(given, channel))
        colour |= last << CHANNEL_BITS * channel
    return colour
