"""The .sgp file: a header, a codec's streams, and a checksum. `docs/format.md` specifies it."""

import io
import zlib
from dataclasses import dataclass

import numpy as np

from segpipe.arrays import Array
from segpipe.errors import SegpipeError
from segpipe.files.images import MOST_PIXELS, Picture

MAGIC = b"\x89SGP"
VERSION = 1
MOST_PROFILE_BYTES = 1 << 24

# Each chunk has a kind. A reader passes over an even kind that it does not know, and refuses an
# odd one, since the picture would be wrong without it.
_STREAM, _PROFILE = 1, 2


@dataclass(frozen=True)
class Container:
    codec: str
    height: int
    width: int
    channels: int  # Grey, grey and alpha, RGB, or RGB and alpha.
    depth: int  # 8 or 16 bits.
    profile: bytes | None
    streams: list[bytes]

    @classmethod
    def holding(cls, picture: Picture, codec: str, streams: list[bytes]) -> "Container":
        pixels = storable_pixels(picture)
        height, width, channels = pixels.shape
        return cls(codec, height, width, channels, 8 * pixels.itemsize, picture.profile, streams)

    def blank(self) -> Array:
        """(height, width, channels) zeros, for a decoder to fill."""
        return np.zeros((self.height, self.width, self.channels), f"uint{self.depth}")

    def picture(self, pixels: Array) -> Picture:
        return Picture(pixels[..., 0] if self.channels == 1 else pixels, self.profile)

    def pack(self) -> bytes:
        chunks = [(_PROFILE, zlib.compress(self.profile, 9))] if self.profile else []
        chunks += [(_STREAM, stream) for stream in self.streams]
        fields = VERSION, self.height, self.width, self.channels, self.depth
        body = MAGIC + b"".join(map(_number, fields)) + _sized(self.codec.encode())
        body += _number(len(chunks))
        body += b"".join(_number(kind) + _sized(data) for kind, data in chunks)
        return body + zlib.crc32(body).to_bytes(4)

    @classmethod
    def unpack(cls, data: bytes) -> "Container":
        if not data.startswith(MAGIC):
            raise SegpipeError("this is not a .sgp file")
        if zlib.crc32(data[:-4]) != int.from_bytes(data[-4:]):
            raise SegpipeError("the file is damaged or cut short: its checksum does not match")
        file = io.BytesIO(data[len(MAGIC) : -4])
        if (version := _read_number(file)) != VERSION:
            raise SegpipeError(f"the file has format version {version}; upgrade segpipe to read it")
        height, width, channels, depth = (_read_number(file) for _ in range(4))
        if not (0 < height * width <= MOST_PIXELS and 1 <= channels <= 4 and depth in (8, 16)):
            raise damaged(f"it claims {width}x{height} pixels of {channels} x {depth} bits")
        codec = _read_sized(file).decode(errors="replace")
        profile, streams = None, []
        for _ in range(_read_number(file)):
            kind, chunk = _read_number(file), _read_sized(file)
            if kind == _STREAM:
                streams.append(chunk)
            elif kind == _PROFILE:
                profile = _inflated(chunk)
            elif kind % 2:
                raise SegpipeError(
                    f"the file has a part of kind {kind}; upgrade segpipe to read it"
                )
        if file.read(1):
            raise damaged("it goes on after its last part")
        return cls(codec, height, width, channels, depth, profile, streams)


def storable_pixels(picture: Picture) -> Array:
    """The picture as (height, width, channels), if the format can hold it as it is."""
    pixels = picture.pixels
    if pixels.dtype not in (np.uint8, np.uint16):
        raise SegpipeError(f"only uint8 and uint16 images can be compressed, not {pixels.dtype}")
    if picture.more:
        raise SegpipeError("the file has several frames or pages, and only one can be compressed")
    if picture.volume or pixels.ndim > 3 or (pixels.ndim == 3 and pixels.shape[2] > 4):
        raise SegpipeError(
            "only grey and RGB images, with or without alpha, can be compressed; "
            f"this has shape {pixels.shape}"
        )
    if pixels.shape[0] * pixels.shape[1] > MOST_PIXELS:
        raise SegpipeError(f"an image of at most {MOST_PIXELS:,} pixels can be compressed")
    if len(picture.profile or b"") > MOST_PROFILE_BYTES:
        raise SegpipeError(f"the colour profile is over the limit of {MOST_PROFILE_BYTES:,} bytes")
    return np.atleast_3d(pixels)


def damaged(cause: object) -> SegpipeError:
    return SegpipeError(f"the file is damaged: {cause}")


def _number(value: int) -> bytes:
    """Seven bits a byte, lowest first; the top bit says that more follow."""
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _number(value >> 7)


def _sized(data: bytes) -> bytes:
    return _number(len(data)) + data


def _read_number(file: io.BytesIO) -> int:
    value = 0
    for shift in range(0, 56, 7):
        if not (byte := file.read(1)):
            break
        value |= (byte[0] & 127) << shift
        if byte[0] < 128:
            return value
    raise damaged("a number in it does not end")


def _read_sized(file: io.BytesIO) -> bytes:
    size = _read_number(file)
    if len(data := file.read(size)) < size:
        raise damaged("a part runs past its end")
    return data


def _inflated(chunk: bytes) -> bytes:
    inflater = zlib.decompressobj()
    try:
        profile = inflater.decompress(chunk, MOST_PROFILE_BYTES + 1)
    except zlib.error as error:
        raise damaged("its colour profile is unreadable") from error
    if not inflater.eof:
        raise damaged("its colour profile does not end")
    return profile
