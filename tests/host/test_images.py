import io

import cv2
import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms, ImageOps
from scenes import planted

from segpipe import SegpipeError, encode, segment
from segpipe.files.images import decode_image, encode_image, read_image
from segpipe.files.picture import Picture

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
    back = decode_image(encode_image(Picture(pixels, PROFILE).with_alpha(channels != (3,)), suffix))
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
    assert first.axes == "YXC" and np.array_equal(first.pixels, np.moveaxis(values, 0, -1))
    assert second.axes == "ZYX" and np.array_equal(second.pixels, values)


@pytest.mark.parametrize("suffix", [".ppm", ".jp2", ".avif"])
def test_deep_colour_is_not_cut_to_eight_bits(tmp_path, suffix):
    values = np.random.default_rng(0).integers(1024, size=(20, 30, 3), dtype="u2")
    path = tmp_path / f"a{suffix}"
    deep = np.rint(values * (65535 / 1023)).astype(np.uint16)
    files = {
        ".ppm": lambda: b"P6 30 20 65535\n" + deep.astype(">u2").tobytes(),
        ".jp2": lambda: imagecodecs.jpeg2k_encode(deep, codecformat="jp2"),
        ".avif": lambda: imagecodecs.avif_encode(values, bitspersample=10),
    }
    path.write_bytes(files[suffix]())
    assert np.array_equal(read_image(path).pixels, deep)


@pytest.mark.parametrize("name", ["a.gif", "a.png", "a.tif"])
def test_further_frames_are_never_dropped_from_a_compressed_file(tmp_path, name):
    first = Image.new("RGB", (9, 9), "red")
    second = Image.new("RGB", (9, 9) if name != "a.tif" else (14, 3))
    first.save(tmp_path / name, save_all=True, append_images=[second])
    with pytest.raises(SegpipeError, match="several frames"):
        encode(tmp_path / name)


def test_a_stack_that_is_cut_between_its_pages_is_an_error(tmp_path):
    page, path = Image.new("RGB", (40, 40)), tmp_path / "a.tif"
    page.save(path, save_all=True, append_images=[page] * 2)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(SegpipeError, match="cut short"):
        read_image(path)


@pytest.mark.parametrize("value", [-9999, -3.4028234663852886e38])
def test_values_for_no_data_get_label_0_and_leave_the_range_alone(tmp_path, value):
    heights, hole = planted()[0][..., 0].astype(np.float32), np.s_[10:30, 20:50]
    heights[hole] = np.nan
    expected, filled = segment(heights), np.nan_to_num(heights, nan=value)
    tifffile.imwrite(tmp_path / "a.tif", filled, extratags=[(42113, "s", 0, str(value))])
    for image in tmp_path / "a.tif", np.ma.masked_equal(filled, value):
        result = segment(image)
        assert not result.labels[hole].any() and np.array_equal(result.labels, expected.labels)


def test_a_single_pixel_with_any_strides_is_written():
    pixel = np.broadcast_to(np.array([1, 2, 3], np.uint8), (1, 1, 3))
    assert decode_image(encode_image(Picture(pixel))).pixels.tolist() == [[[1, 2, 3]]]


def test_a_photograph_of_200_megapixels_is_read():
    assert decode_image(saved(Image.new("1", (16320, 12240)), "png")).pixels.shape == (12240, 16320)


def test_postscript_under_an_images_name_is_not_run(tmp_path):
    (path := tmp_path / "a.png").write_bytes(saved(Image.new("L", (4, 4)), "eps"))
    with pytest.raises(SegpipeError, match="not an image"):
        read_image(path)
