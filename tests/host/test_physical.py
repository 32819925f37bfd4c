"""Calibrated files are read with their spacing and place, and their labels lie where they do."""

import io
import json
import sys
from pathlib import Path

import nibabel
import numpy as np
import pytest
import tifffile
import zarr
from matplotlib.path import Path as Outline
from PIL import Image

from segpipe import Picture, SegpipeError
from segpipe.contracts.task import beside
from segpipe.files import disk
from segpipe.files.images import as_picture, decode_image, open_image, read_image
from segpipe.files.labels import encode_labels, read_truths
from segpipe.files.outlines import encode_outlines

VOLUME = np.random.default_rng(0).integers(4, size=(5, 12, 16), dtype="i2")
PLANE = VOLUME[0].astype("u1")
OBLIQUE = np.array([[0, -0.6, 1.6, 90], [0.7, 0, 0, -12.5], [0, 0.8, 1.2, 7], [0, 0, 0, 1]])


@pytest.fixture(autouse=True)
def _in_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def labelled(picture, labels):
    """Writes the labels, and gives the name of their file or folder."""
    files = encode_labels("labels", labels, picture)
    for name, data in files.items():
        disk.write(Path(name), data)
    (name,) = {name.partition("/")[0] for name in files}
    assert np.array_equal(read_truths(Path(name), labels.shape), labels[None])
    return name


def tiff(pixels, **options):
    tifffile.imwrite(file := io.BytesIO(), pixels, **options)
    return decode_image(file.getvalue())


def geotiff(pixels, raster_type=1):
    """UTM zone 33, with pixel (2, 1) at 500 km east and 4000 km north."""
    keys = 1, 1, 0, 3, 1024, 0, 1, 1, 1025, 0, 1, raster_type, 3072, 0, 1, 32633
    tags = {33550: ("d", (10, 20, 0)), 33922: ("d", (2, 1, 0, 5e5, 4e6, 0)), 34735: ("H", keys)}
    return tiff(pixels, extratags=[(code, t, len(v), v) for code, (t, v) in tags.items()])


def ome_zarr(name, pixels, axes, version):
    kinds = {"t": {"type": "time"}, "c": {"type": "channel"}}
    space = {"type": "space", "unit": "micrometer"}
    steps = [
        {"type": "scale", "scale": [{"z": 2, "y": 0.5, "x": 0.25}.get(a, 1) for a in axes]},
        {"type": "translation", "translation": [7 * (axis == "x") for axis in axes]},
    ]
    multiscale = {
        "axes": [{"name": axis} | kinds.get(axis, space) for axis in axes],
        "datasets": [{"path": "s0", "coordinateTransformations": steps}],
    }
    group = zarr.open_group(name, mode="w", zarr_format={"0.4": 2, "0.5": 3}[version])
    group.create_array("s0", data=pixels, chunks=(4,) * pixels.ndim)
    if version == "0.4":
        group.attrs["multiscales"] = [multiscale | {"version": version}]
    else:
        group.attrs["ome"] = {"version": version, "multiscales": [multiscale]}


@pytest.mark.parametrize("kind", [nibabel.Nifti1Image, nibabel.Nifti2Image])
@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
@pytest.mark.parametrize("index", [np.s_[...], np.s_[..., :1], np.s_[..., 0], np.s_[..., None]])
def test_a_niftis_labels_overlay_it_voxel_for_voxel(kind, name, index):
    image = kind(stored := VOLUME.T[index], OBLIQUE)
    image.set_qform(np.diag([-0.7, 1, 2, 1]), "scanner")
    image.header.set_slope_inter(2, -1000)
    image.header.set_xyzt_units("mm", "sec")
    image.to_filename(name)
    picture, before = as_picture(name), nibabel.load(name)
    assert np.array_equal(picture.pixels, 2 * stored.squeeze().T - 1000)
    assert picture.spacing == (2, 1, 0.7)[-picture.pixels.ndim :] and picture.unit == "mm"
    after = nibabel.load(labelled(picture, (picture.pixels > -997).astype(int)))
    assert type(after) is kind and after.shape == before.shape[:3]
    assert np.array_equal(after.get_fdata(), stored.reshape(after.shape) > 1)
    for form in kind.get_qform, kind.get_sform:
        np.testing.assert_equal(form(after, coded=True), form(before, coded=True))


def test_a_niftis_fourth_axis_and_its_colours_are_channels():
    values = np.stack([VOLUME, VOLUME + 1, 2 * VOLUME], axis=-1).astype("u1")
    stored = np.ascontiguousarray(values.swapaxes(0, 2))
    for data in stored, stored.view([(name, "u1") for name in "RGB"])[..., 0]:
        picture = decode_image(nibabel.Nifti1Image(data, np.eye(4)).to_bytes())
        assert picture.axes == "ZYXC" and np.array_equal(picture.pixels, values)


@pytest.mark.parametrize("version", ["0.4", "0.5"])
@pytest.mark.parametrize(
    ("axes", "stored", "expected"),
    [
        ("zyx", VOLUME, VOLUME),
        ("cyx", VOLUME, np.moveaxis(VOLUME, 0, -1)),
        ("tczyx", VOLUME[:, None, None], VOLUME[0]),
    ],
)
def test_an_ome_zarrs_labels_keep_its_version_scale_and_offset(version, axes, stored, expected):
    ome_zarr("a.ome.zarr", stored, axes, version)
    picture = as_picture("a.ome.zarr")
    assert np.array_equal(picture.pixels, expected) and picture.more == ("t" in axes)
    assert picture.spacing == (2, 0.5, 0.25)[-len(picture.shape) :] and picture.unit == "um"
    labels = VOLUME if axes == "zyx" else PLANE
    group = zarr.open_group(labelled(picture, labels), mode="r")
    described = group.attrs["ome"] if version == "0.5" else group.attrs["multiscales"][0]
    (multiscale,) = described.get("multiscales", [described])
    scale, offset = multiscale["datasets"][0]["coordinateTransformations"]
    assert described["version"] == version and np.array_equal(group["0"][:].squeeze(), labels)
    assert [axis["name"] for axis in multiscale["axes"]] == list(axes.lstrip("tc"))
    assert scale["scale"] == [2, 0.5, 0.25][-group["0"].ndim :] and offset["translation"][-1] == 7


def test_a_zarr_over_the_pixel_limit_is_read_only_in_parts():
    array = zarr.create_array("a.zarr", shape=(1 << 15,) * 3, chunks=(8, 8, 8), dtype="i2")
    array[1000:1005, :12, :16] = VOLUME
    image = open_image(Path("a.zarr"))
    assert np.array_equal(image.crop(np.s_[1000:1005, :12:2, :16]).pixels, VOLUME[:, ::2])
    with pytest.raises(SegpipeError, match=r"over the limit.*block by block"):
        read_image(Path("a.zarr"))


def test_a_zarr_never_unpickles_and_says_when_it_is_damaged():
    zarr.create_array("a.zarr", data=PLANE, zarr_format=2)
    Path("a.zarr/0.0").write_bytes(b"damaged")
    with pytest.raises(SegpipeError, match=r"cannot read the image a\.zarr"):
        as_picture("a.zarr")
    described = json.loads((file := Path("a.zarr/.zarray")).read_text())
    file.write_text(json.dumps(described | {"compressor": {"id": "pickle"}}))
    with pytest.raises(SegpipeError, match="pickle"):
        as_picture("a.zarr")


@pytest.mark.parametrize(
    ("name", "package", "extra"), [("a.nii", "nibabel", "nifti"), ("a.zarr", "zarr", "zarr")]
)
def test_a_missing_extra_is_named(monkeypatch, name, package, extra):
    nibabel.Nifti1Image(VOLUME, OBLIQUE).to_filename("a.nii")
    zarr.create_array("a.zarr", data=PLANE)
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(SegpipeError, match=rf"pip install 'segpipe\[{extra}\]'$"):
        as_picture(name)


def test_a_stem_has_neither_part_of_a_double_suffix():
    stems = {"a.nii.gz": "a", "a.b.NII.GZ": "a.b", "a.ome.zarr": "a", "a.b.png": "a.b"}
    assert {name: str(beside(Path("{stem}"), Path(name))) for name in stems} == stems


@pytest.mark.parametrize("form", ["JPEG", "PNG", "TIFF"])
@pytest.mark.parametrize("dpi", [72, 300, 9600])
def test_dots_to_the_inch_are_no_calibration(form, dpi):
    Image.fromarray(PLANE).save(file := io.BytesIO(), form, dpi=(dpi, dpi))
    picture = decode_image(file.getvalue())
    assert not picture.calibrated and labelled(picture, PLANE) == "labels.png"
    assert picture.with_spacing((2, 1)).unit is None


@pytest.mark.parametrize("most", [3, 70_000])
def test_a_calibrated_tiffs_labels_have_its_spacing(most):
    sizes = {"PhysicalSizeZ": 2000, "PhysicalSizeY": 0.5, "PhysicalSizeX": 0.25}
    stack = {"axes": "ZYX", "spacing": 2.0, "unit": "micron"}
    for picture, spacing, unit in [
        (tiff(VOLUME, imagej=True, resolution=(4, 2), metadata=stack), (2, 0.5, 0.25), "um"),
        (
            tiff(VOLUME, ome=True, metadata=sizes | {"axes": "ZYX", "PhysicalSizeZUnit": "nm"}),
            (2, 0.5, 0.25),
            "um",
        ),
        (tiff(PLANE, resolution=(4e4, 4e4), resolutionunit="centimeter"), (2.5e-5,) * 2, "cm"),
        (Picture(PLANE).with_spacing((0.3, 7)), (0.3, 7), None),
    ]:
        again = as_picture(labelled(picture, picture.pixels.astype(int) * most))
        for each in picture, again:
            assert each.calibrated and (each.spacing, each.unit) == (pytest.approx(spacing), unit)


@pytest.mark.parametrize(
    ("raster_type", "corner"), [(1, (499980, 4000020)), (2, (499975, 4000030))]
)
def test_a_geotiffs_labels_and_outlines_are_on_its_map(raster_type, corner):
    picture = geotiff(PLANE, raster_type)
    assert (picture.spacing, picture.unit, picture.calibrated) == ((20, 10), "m", True)
    with tifffile.TiffFile(labelled(picture, PLANE)) as file:
        assert file.geotiff_metadata["ProjectedCSTypeGeoKey"] == 32633
        assert file.geotiff_metadata["ModelTiepoint"] == [2, 1, 0, 5e5, 4e6, 0]
    outlines = json.loads(encode_outlines(np.ones_like(PLANE), [{"region": 1, "a": 2}], picture))
    (feature,) = outlines["features"]
    assert outlines["crs"]["properties"]["name"] == "urn:ogc:def:crs:EPSG::32633"
    assert feature["properties"] == {"region": 1, "a": 2}
    anticlockwise = [[0, 0], [0, -240], [160, -240], [160, 0], [0, 0]]
    assert feature["geometry"]["coordinates"] == [np.add(anticlockwise, corner).tolist()]


@pytest.mark.parametrize("shares", [(0.3, 0.7, 0), (0.1, 0.45, 0.45), (1, 0, 0)])
def test_outlines_hold_their_regions_pixels_in_simple_rings_that_wind_as_geojson_asks(shares):
    regions = np.random.default_rng(0).choice(3, (2, 20, 30), p=shares)
    centres, drawn = np.argwhere(np.ones((20, 30)))[:, ::-1] + 0.5, np.zeros_like(regions)
    for feature in json.loads(encode_outlines(regions, []))["features"]:
        geometry, region = feature["geometry"], feature["properties"]["measurements"]["region"]
        parts = geometry["coordinates"]
        for rings in [parts] if geometry["type"] == "Polygon" else parts:
            for number, ring in enumerate(rings):
                (x, y), sign = np.transpose(ring), -1 if number else 1
                assert ring[0] == ring[-1] and len(set(map(tuple, ring))) == len(ring) - 1
                inside = Outline(ring).contains_points(centres).reshape(20, 30)
                assert x[:-1] @ y[1:] - x[1:] @ y[:-1] == 2 * sign * inside.sum()
                drawn[geometry["plane"]["z"]] += sign * region * inside
    assert np.array_equal(drawn, regions)
