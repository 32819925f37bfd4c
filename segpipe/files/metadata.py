"""What image files say beside their pixels, in the form that `Picture.metadata` holds."""

import re
import struct
import zlib
from collections.abc import Iterator, Mapping

from segpipe.files.picture import APPEARANCE, EXIF, XMP

PNG_HEADER_END = 33  # The signature and the IHDR chunk.
_XMP_KEYWORD = b"XML:com.adobe.xmp\0\0\0\0\0"  # With no compression, language or translation.
# EXIF's entry for the orientation, up to its value's low byte, in either byte order; and XMP's.
_EXIF_ORIENTATION = re.compile(rb"(\x01\x12\0\x03\0\0\0\x01\0|\x12\x01\x03\0\x01\0\0\0)[\x02-\x08]")
_XMP_ORIENTATION = re.compile(rb"""(tiff:Orientation(?:=["']|>))[2-8]""")
_UNSPECIFIED, _SRGB = 2, (1, 13)  # Primaries and transfer functions, as ITU-T H.273 numbers them.


def descriptions(exif: bytes | None, xmp: bytes | str | None) -> dict[str, bytes]:
    """Both say that the image is upright, as its reader leaves it. Their other bytes stay."""
    found = {}
    if exif:
        found[EXIF] = _EXIF_ORIENTATION.sub(b"\\1\x01", exif.removeprefix(b"Exif\0\0"), count=1)
    if xmp:
        found[XMP] = _XMP_ORIENTATION.sub(rb"\g<1>1", xmp.encode() if isinstance(xmp, str) else xmp)
    return found


def png_appearance(data: bytes) -> dict[str, bytes]:
    return {kind: body for kind, body in _chunks_before_pixels(data) if kind in APPEARANCE}


def avif_appearance(data: bytes) -> dict[str, bytes]:
    """A wide gamut or a high dynamic range, as PNG would state it for full-range RGB."""
    if (box := data.find(b"colrnclx", 0, data.find(b"mdat"))) < 0:
        return {}
    codes = data[box + 9], data[box + 11]
    plain = codes == _SRGB or _UNSPECIFIED in codes
    return {} if plain else {"cICP": bytes([*codes, 0, 1])}


def png_with(data: bytes, profile: bytes | None, metadata: Mapping[str, bytes]) -> bytes:
    """A bare PNG file with the chunks that hold these."""
    bodies = [kind.encode() + metadata[kind] for kind in APPEARANCE if kind in metadata]
    if profile:
        bodies.append(b"iCCPprofile\0\0" + zlib.compress(profile))
    if EXIF in metadata:
        bodies.append(b"eXIf" + metadata[EXIF])
    if XMP in metadata:
        bodies.append(b"iTXt" + _XMP_KEYWORD + metadata[XMP])
    chunks = (
        struct.pack(">I", len(body) - 4) + body + zlib.crc32(body).to_bytes(4) for body in bodies
    )
    return data[:PNG_HEADER_END] + b"".join(chunks) + data[PNG_HEADER_END:]


def _chunks_before_pixels(data: bytes) -> Iterator[tuple[str, bytes]]:
    start = PNG_HEADER_END
    while (kind := data[start + 4 : start + 8]) not in (b"IDAT", b""):
        end = start + 8 + int.from_bytes(data[start : start + 4])
        yield kind.decode("latin-1"), data[start + 8 : end]
        start = end + 4
