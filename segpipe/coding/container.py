"""The .sgp file: a header, a codec's streams, and a checksum. `docs/format.md` specifies it."""

import io
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from segpipe.arrays import Array
from segpipe.errors import SegpipeError
from segpipe.files.picture import APPEARANCE, EXIF, MOST_PIXELS, XMP, Picture

MAGIC = b"\x89SGP"
VERSION = 1
MOST_METADATA_BYTES = 1 << 24  # Of a colour profile, or of any one kind of metadata.

# Each chunk has a kind. A reader passes over an even kind that it does not know, and refuses an
# odd one, since the picture would be wrong without it.
_STREAM, _PROFILE, _EXTRA_BAND = 1, 2, 4
_APPEARANCE_KINDS = dict(zip((6, 8, 10, 12), APPEARANCE, strict=True))
_DESCRIPTION_KINDS = {14: EXIF, 16: XMP}  # These are under zlib, as the profile is.


@dataclass(frozen=True)
class Container:
    """The contents of a .sgp file: the codec's name, the image's form, and the codec's streams.

    `Container.holding(picture, name, streams).pack()` gives a file, and `unpack` reads one back.
    """

    codec: str
    height: int
    width: int
    channels: int  # Grey, grey and alpha, RGB, or RGB and alpha.
    depth: int  # 8 or 16 bits.
    profile: bytes | None
    streams: list[bytes]
    metadata: Mapping[str, bytes] = field(default_factory=dict)
    extra_band: bool = False  # A second or fourth channel is data, and not alpha.

    @classmethod
    def holding(cls, picture: Picture, codec: str, streams: list[bytes]) -> Container:
        pixels = storable_pixels(picture)
        height, width, channels = pixels.shape
        header = codec, height, width, channels, 8 * pixels.itemsize
        return cls(*header, picture.profile, streams, picture.metadata, picture.has_extra_band)

    def blank(self) -> Array:
        """(height, width, channels) zeros, for a decoder to fill."""
        return np.zeros((self.height, self.width, self.channels), f"uint{self.depth}")

    def picture(self, pixels: Array) -> Picture:
        return Picture(
            pixels[..., 0] if self.channels == 1 else pixels,
            self.profile,
            last_channel="band" if self.channels % 2 or self.extra_band else "alpha",
            metadata=self.metadata,
        )

    def pack(self) -> bytes:
        chunks = [(_PROFILE, zlib.compress(self.profile, 9))] if self.profile else []
        chunks += [(_EXTRA_BAND, b"")] * self.extra_band
        for kind, key in (_APPEARANCE_KINDS | _DESCRIPTION_KINDS).items():
            if held := self.metadata.get(key):
                chunks.append((kind, held if key in APPEARANCE else zlib.compress(held, 9)))
        chunks += [(_STREAM, stream) for stream in self.streams]
        fields = VERSION, self.height, self.width, self.channels, self.depth
        body = MAGIC + b"".join(map(_number, fields)) + _sized(self.codec.encode())
        body += _number(len(chunks))
        body += b"".join(_number(kind) + _sized(data) for kind, data in chunks)
        return body + zlib.crc32(body).to_bytes(4)

    @classmethod
    def unpack(cls, data: bytes) -> Container:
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
        profile, extra_band = None, False
        streams, metadata = [], {}
        for _ in range(_read_number(file)):
            kind, chunk = _read_number(file), _read_sized(file)
            if kind == _STREAM:
                streams.append(chunk)
            elif kind == _PROFILE:
                profile = inflated(chunk, "colour profile")
            elif kind == _EXTRA_BAND:
                extra_band = True
            elif kind in _APPEARANCE_KINDS:
                metadata[_APPEARANCE_KINDS[kind]] = chunk
            elif kind in _DESCRIPTION_KINDS:
                metadata[_DESCRIPTION_KINDS[kind]] = inflated(chunk, _DESCRIPTION_KINDS[kind])
            elif kind % 2:
                raise SegpipeError(
                    f"the file has a part of kind {kind}; upgrade segpipe to read it"
                )
        if file.read(1):
            raise damaged("it goes on after its last part")
        return cls(codec, height, width, channels, depth, profile, streams, metadata, extra_band)


def storable_pixels(picture: Picture) -> Array:
    """A picture's pixels as (height, width, channels). It refuses what .sgp cannot hold."""
    pixels = picture.pixels
    if pixels.dtype not in (np.uint8, np.uint16):
        raise SegpipeError(f"only uint8 and uint16 images can be compressed, not {pixels.dtype}")
    if picture.more or "Z" in picture.axes:
        raise SegpipeError("the file has several frames or pages, and only one can be compressed")
    if picture.axes not in ("YX", "YXC") or np.atleast_3d(pixels).shape[2] > 4:
        raise SegpipeError(
            "only grey and RGB images, with or without alpha, can be compressed; "
            f"this has shape {pixels.shape}"
        )
    if pixels.shape[0] * pixels.shape[1] > MOST_PIXELS:
        raise SegpipeError(f"an image of at most {MOST_PIXELS:,} pixels can be compressed")
    for name, held in {"colour profile": picture.profile, **picture.metadata}.items():
        if len(held or b"") > MOST_METADATA_BYTES:
            raise SegpipeError(f"the {name} is over the limit of {MOST_METADATA_BYTES:,} bytes")
    return np.atleast_3d(pixels)


def damaged(cause: object) -> SegpipeError:
    """The error for a decoder to raise when a file makes no sense, with the cause."""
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


def inflated(chunk: bytes, name: str, most: int = MOST_METADATA_BYTES) -> bytes:
    """Decompress zlib data of at most `most` bytes, or report the part `name` as damaged."""
    inflater = zlib.decompressobj()
    try:
        data = inflater.decompress(chunk, most + 1)
    except zlib.error as error:
        raise damaged(f"its {name} is unreadable") from error
    if not inflater.eof:
        raise damaged(f"its {name} does not end")
    return data
