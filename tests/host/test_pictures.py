"""A picture knows its axes, alpha, depth, holes, spacing and metadata, however it was saved."""

import io
import struct
import zlib
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import ExifTags, Image, ImageOps
from scenes import planted

from segpipe import SegpipeError, decode, encode, segment
from segpipe.api import decode_picture
from segpipe.cli import main
from segpipe.files.images import as_picture, decode_image, encode_image

RNG = np.random.default_rng(0)
STACK = RNG.integers(256, size=(5, 12, 16), dtype="u1")
RGB = planted(32, 48)[0]
TABLE = np.outer([0, 257, 0], np.arange(256)).astype("u2")


def tiff(*pages, **options):
    """Each page is pixels, or pixels and their own options."""
    with tifffile.TiffWriter(file := io.BytesIO(), imagej=options.pop("imagej", False)) as writer:
        for page in pages:
            pixels, own = page if isinstance(page, tuple) else (page, {})
            writer.write(pixels, **options, **own)
    return decode_image(file.getvalue())


@pytest.mark.parametrize(
    ("pages", "options", "expected"),
    [
        ([STACK], {"imagej": True, "colormap": TABLE, "metadata": {"axes": "ZYX"}}, STACK),
        ([STACK], {"colormap": TABLE}, STACK[..., None] * np.uint8([0, 1, 0])),
        ([STACK], {"photometric": "miniswhite"}, 255 - STACK),
        (STACK, {}, STACK),
        (STACK, {"metadata": None, "compression": "zlib"}, STACK),
        ([STACK[0, ::4, ::4], *STACK], {}, STACK),
        ([RGB, RGB[::-1]], {}, np.stack([RGB, RGB[::-1]])),
    ],
)
def test_a_stack_is_a_volume_however_it_was_written(pages, options, expected):
    picture = tiff(*pages, **options)
    assert picture.axes.startswith("ZYX") and np.array_equal(picture.pixels, expected)


@pytest.mark.parametrize("flag", [0, 1])
@pytest.mark.parametrize("first", [True, False])
def test_a_thumbnail_is_never_taken_for_the_image(flag, first):
    pages = [(RGB[::4, ::4], {"subfiletype": flag}), RGB]
    picture = tiff(*pages[:: 1 if first else -1])
    assert np.array_equal(picture.pixels, RGB) and not picture.more


@pytest.mark.parametrize(
    ("dtype", "bits", "white"), [("?", 1, 255), ("u1", 8, 255), ("u2", 16, 65535), ("f4", 32, 1)]
)
def test_white_is_zero_at_any_depth(dtype, bits, white):
    stored = np.array([[0, 1 if bits == 1 else white]] * 2, dtype)
    assert tiff(stored, photometric="miniswhite").pixels.tolist() == [[white, 0]] * 2


@pytest.mark.parametrize("layout", ["contig", "separate"])
@pytest.mark.parametrize("extra", [0, 1])
def test_premultiplied_alpha_is_undone_wherever_it_lies(layout, extra):
    stored = np.full((8, 8, 4 + extra), [50, 40, 30, 102, 20][: 4 + extra], "u1")
    picture = tiff(
        np.moveaxis(stored, -1, 0) if layout == "separate" else stored,
        photometric="rgb",
        planarconfig=layout,
        extrasamples=["assocalpha"] + ["unspecified"] * extra,
    )
    assert picture.has_alpha and picture.pixels[0, 0].tolist() == [125, 100, 75, *[50] * extra, 102]


@pytest.mark.parametrize("compression", [None, "lzw", "jpeg"])
def test_no_data_and_masks_hold_under_any_compression(compression):
    pixels, hole = RGB.clip(30), np.indices(RGB.shape[:2])[0] < 16
    mask = ~hole, {"subfiletype": 4, "photometric": "mask"}
    masked = tiff((pixels, {"compression": compression}), mask, metadata=None)
    assert np.array_equal(segment(masked).labels == 0, hole) and not masked.more
    pixels[hole] = 0
    marked = tiff(pixels, compression=compression, extratags=[(42113, "s", 0, "0")])
    labels = segment(marked).labels
    assert marked.no_data == 0 and not labels[:8].any() and labels[16:].all()


@pytest.mark.parametrize("top", [255, 65535])
def test_cmyk_keeps_its_depth(top):
    inks = np.full((4, 4, 4), [top, 0, top // 5, top // 5], np.min_scalar_type(top))
    expected = [0, round(0.8 * top), round(0.64 * top)]
    assert tiff(inks, photometric="separated").pixels[0, 0].tolist() == expected


@pytest.mark.parametrize("mode", ["YCbCr", "LAB"])
def test_other_colour_spaces_become_rgb(mode):
    Image.fromarray(RGB).convert(mode).save(file := io.BytesIO(), "tiff")
    assert abs(decode_image(file.getvalue()).pixels.astype(int) - RGB).mean() < 3


@pytest.mark.parametrize("orientation", [3, 6, 8])
def test_a_pillow_tiff_is_turned_once(orientation):
    Image.fromarray(RGB).save(file := io.BytesIO(), "tiff", tiffinfo={274: orientation})
    expected = np.rot90(RGB, {3: 2, 6: -1, 8: 1}[orientation])
    assert np.array_equal(as_picture(Image.open(file)).pixels, expected)


@pytest.mark.parametrize(
    "data", [b"P5 2 1 4095\n\x07\xfb\0\1", b"P2\n# a note 7\n2 1\n4095\n2043 1\n"]
)
def test_a_twelve_bit_pgm_keeps_its_units(data):
    picture = decode_image(data)
    assert picture.pixels.tolist() == [[2043, 1]] and picture.depth == 12


@pytest.mark.parametrize("dtype", ["i1", "i2"])
def test_signed_jpeg_2000_keeps_its_values(dtype):
    values = RNG.integers(-100, 100, (20, 20), dtype)
    data = imagecodecs.jpeg2k_encode(values, codecformat="jp2")
    assert np.array_equal(decode_image(data).pixels, values)


def test_spacing_is_read_from_imagej_and_ome():
    described = {"axes": "ZYX", "spacing": 2.0, "unit": "um"}
    picture = tiff(STACK, imagej=True, resolution=(4, 2), metadata=described)
    assert (picture.spacing, picture.unit) == ((2, 0.5, 0.25), "um")
    sizes = {"axes": "ZYX", "PhysicalSizeZ": 2, "PhysicalSizeY": 0.5, "PhysicalSizeX": 0.25}
    tifffile.imwrite(file := io.BytesIO(), STACK, ome=True, metadata=sizes)
    assert decode_image(file.getvalue()).spacing == (2, 0.5, 0.25)
    assert tiff(STACK[0]).spacing is None


@pytest.mark.parametrize("dtype", ["f4", "i2", "u1", "u2"])
@pytest.mark.parametrize("colours", [1, 3])
def test_a_last_band_that_is_data_masks_nothing(dtype, colours):
    band = np.where(np.arange(48) < 24, 0, 90) * np.ones((32, 1))
    labels = segment(np.dstack([np.full((32, 48, colours), 100), band]).astype(dtype)).labels
    assert labels.min() == 1 and labels[0, 0] != labels[0, -1]


def test_a_band_that_could_be_alpha_is_asked_about():
    last = np.tile(np.repeat(np.uint8([0, 90, 120, 255]), 12), (32, 1))
    pixels = np.dstack([RGB, last])
    with pytest.raises(SegpipeError, match="`alpha`"):
        segment(pixels)
    assert np.array_equal(segment(pixels, alpha=True).labels == 0, last == 0)
    assert segment(pixels, alpha=False).labels.all()


def test_near_infrared_is_never_written_back_as_transparency():
    pixels = np.dstack([RGB, 255 * (RGB[..., 0] > 100).astype("u1")])
    back = decode_picture(encode(tiff(pixels, photometric="rgb", extrasamples=["unspecified"])))
    assert np.array_equal(back.pixels, pixels)
    assert decode_image(encode_image(back, ".tif")).has_extra_band
    with pytest.raises(SegpipeError, match=r"use \.tif"):
        encode_image(back, ".png")


def test_what_changes_the_look_survives_even_with_loss():
    plain = imagecodecs.png_encode(RGB)
    bodies = b"gAMA" + struct.pack(">I", 100000), b"cHRM" + bytes(range(32)), b"cICP\x09\x10\0\1"
    chunks = [(len(b) - 4).to_bytes(4) + b + zlib.crc32(b).to_bytes(4) for b in bodies]
    picture = decode_image(plain[:33] + b"".join(chunks) + plain[33:])
    written = encode_image(decode_picture(encode(picture, psnr=30, strip=True)))
    assert all(chunk in written for chunk in chunks)


@pytest.mark.parametrize("kind", ["jpeg", "png", "webp", "tiff"])
def test_a_lossless_file_keeps_exif_and_is_not_turned_again(kind):
    exif = Image.Exif()
    exif.update({ExifTags.Base.Orientation: 6, ExifTags.Base.Artist: "someone"})
    Image.fromarray(RGB).save(file := io.BytesIO(), kind, exif=exif)
    picture = decode_image(file.getvalue())
    back = Image.open(io.BytesIO(encode_image(decode_picture(encode(picture)))))
    assert back.getexif()[ExifTags.Base.Artist] == "someone"
    assert np.array_equal(ImageOps.exif_transpose(back), ImageOps.exif_transpose(Image.open(file)))
    for options in {"strip": True}, {"psnr": 30}:
        assert not decode_picture(encode(picture, **options)).metadata


def test_the_commands_keep_xmp_and_say_what_they_cannot(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(RGB).save("a.jpg", quality=30, xmp=b"<x>words</x>")
    assert main(["encode", "a.jpg", "-o", "a.sgp"]) == 0
    assert "larger than a.jpg" in capsys.readouterr().out
    for name in "b.png", "b.tif":
        assert main(["decode", "a.sgp", "-o", name]) == 0
        assert Image.open(io.BytesIO(Path(name).read_bytes())).info["xmp"] == b"<x>words</x>"
    assert main(["decode", "a.sgp", "-o", "b.npy"]) == 0
    assert "leaves out the image's XMP" in capsys.readouterr().out
    assert main(["encode", "a.jpg", "-o", "c.sgp", "--strip"]) == 0
    assert not decode_picture(Path("c.sgp").read_bytes()).metadata
    assert np.array_equal(decode(Path("c.sgp").read_bytes()), Image.open("a.jpg"))
