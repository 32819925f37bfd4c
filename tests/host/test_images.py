import io

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms, ImageOps
from scenes import planted

from segpipe.files.images import Picture, decode_image, encode_image

PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def saved(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


@pytest.mark.parametrize("suffix", [".png", ".TIF"])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("channels", [(), (2,), (3,), (4,)])
def test_files_keep_depth_alpha_and_profile(suffix, dtype, channels):
    pixels = np.random.default_rng(0).integers(
        np.iinfo(dtype).max, size=(7, 5, *channels), dtype=dtype
    )
    back = decode_image(encode_image(Picture(pixels, PROFILE), suffix))
    assert (
        back.pixels.dtype == dtype
        and np.array_equal(back.pixels, pixels)
        and back.profile == PROFILE
    )


def test_a_16_bit_png_from_another_library_keeps_its_depth():
    pixels = planted(9, 7)[0].astype(np.uint16) * 201
    assert np.array_equal(
        decode_image(cv2.imencode(".png", pixels[..., ::-1])[1].tobytes()).pixels, pixels
    )


@pytest.mark.parametrize("kind", ["jpeg", "png", "tiff"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_rotation_is_applied(kind, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    data = saved(Image.fromarray(planted(9, 14)[0]), kind, exif=exif)
    assert np.array_equal(
        decode_image(data).pixels, ImageOps.exif_transpose(Image.open(io.BytesIO(data)))
    )


def test_a_palette_with_transparency_becomes_rgba():
    image = Image.fromarray(planted(9, 9, noise=0)[0]).quantize(4)
    pixels = decode_image(saved(image, "png", transparency=0)).pixels
    assert np.array_equal(pixels[..., 3] == 0, np.asarray(image) == 0)


def test_a_tiff_says_whether_it_is_bands_or_a_volume():
    values = np.arange(6 * 7 * 8, dtype=np.uint16).reshape(6, 7, 8)
    bands, volume = io.BytesIO(), io.BytesIO()
    tifffile.imwrite(bands, values, photometric="minisblack", planarconfig="separate")
    tifffile.imwrite(volume, values, imagej=True, metadata={"axes": "ZYX"})
    first, second = decode_image(bands.getvalue()), decode_image(volume.getvalue())
    assert first.bands and np.array_equal(first.pixels, np.moveaxis(values, 0, -1))
    assert second.volume and np.array_equal(second.pixels, values)
