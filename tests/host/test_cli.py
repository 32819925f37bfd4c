import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scenes import LAPLACE, ROOT, agreement, in_new_process, photograph, planted, rows_of

import segpipe
from segpipe.config.plan import Plan
from segpipe.config.validate import dump
from segpipe.runs.inputs import inputs_of
from segpipe.shipped import presets


def test_segment_writes_labels_models_tables_and_pictures_that_agree(cli):
    status, out, _ = cli("run", "segment", "scene.png")
    (folder,) = Path("runs").iterdir()
    assert status == 0 and "E = histogram" in out and str(folder) in out
    labels = Image.open(folder / "scene/labels.png")
    assert labels.mode == "I;16"
    assert np.array_equal(labels, segpipe.segment(planted()[0]).labels)
    models = json.loads((folder / "scene/models.json").read_text())
    assert [model["pixels"] for model in models] == np.bincount(np.ravel(labels))[1:].tolist()
    (row,) = rows_of(folder / "results.csv")
    assert row["energy"] == rows_of(folder / "scene/energy.csv")[-1]["energy"]
    assert int(row["regions"]) == len(rows_of(folder / "scene/regions.csv"))
    for picture in "overlay", "mean_colour", "regions":
        assert np.shape(Image.open(folder / f"scene/{picture}.png"))[:2] == (60, 80)


@pytest.mark.parametrize("preset", presets())
def test_every_preset_is_valid_and_names_its_samples(preset):
    plan = Plan.of(preset)
    assert all(path.is_file() for views in inputs_of(plan, None) for path in views)
    again = Plan.of(plan.resolved([], list(map(str, plan.plugins))))
    assert list(map(dump, again.pipelines.values())) == list(map(dump, plan.pipelines.values()))


@pytest.mark.parametrize("preset", ["segment", "em", "mean_field", "compress", "lines", LAPLACE])
def test_a_runs_own_config_repeats_it_byte_for_byte(cli, preset):
    assert cli("run", preset, "-o", "a", Path("scene.png").resolve(), "--seed", 3).status == 0
    assert cli("run", "a/config.yaml", "-o", "b").status == 0
    files = [path.relative_to("a") for path in Path("a").rglob("*.*") if path.is_file()]
    assert len(files) > 4
    for name in files:
        if name.parts[0] not in (".segpipe", "report.html"):  # Which name the config.
            assert (Path("a") / name).read_bytes() == (Path("b") / name).read_bytes(), name


def test_the_guides_plugin_segments_and_compresses(cli):
    assert cli("run", LAPLACE, "scene.png", "-o", "a").status == 0
    assert agreement(np.asarray(Image.open("a/scene/labels.png")), planted()[1]) > 0.995
    assert (
        cli(
            "run", LAPLACE, "scene.png", "-o", "b", "--set=task=compress", "--set=codecs=regions"
        ).status
        == 0
    )
    assert (
        in_new_process(
            "-m", "segpipe", "decode", "b/scene/regions.sgp", "-o", "back.png"
        ).returncode
        == 0
    )
    assert np.array_equal(Image.open("back.png"), planted()[0])


def test_rates_are_file_sizes_and_psnrs_are_of_the_decoded_files(cli):
    assert "BD-rate" in cli("run", "rate_distortion", "scene.png", "-o", "a").out
    rows = rows_of("a/results.csv")
    assert {row["codec"] for row in rows} == {"mdl", "regions", "jpeg", "webp", "avif"}
    for row in rows:
        file = Path("a", row["file"])
        decoded = segpipe.decode(file.read_bytes()) if file.suffix == ".sgp" else Image.open(file)
        error = np.mean((np.asarray(decoded, float) - planted()[0]) ** 2)
        assert float(row["bpp"]) == pytest.approx(8 * file.stat().st_size / 4800)
        assert float(row["psnr"]) == pytest.approx(10 * np.log10(255**2 / error))
    curve = json.loads(Path("a/rate_distortion.json").read_text())
    assert curve["results"]["bpp"] == pytest.approx(
        [float(r["bpp"]) for r in rows if r["codec"] == "mdl"]
    )


def test_a_folder_gets_each_images_curve_and_their_mean(cli):
    Image.fromarray(planted(noise=20)[0]).save("rough.png")
    options = "--set=codecs=[jpeg2000, jpegxl]", "--set=task.rate_distortion.ssim=true"
    assert cli("run", "rate_distortion", ".", "-o", "a", *options).status == 0
    for name in "jpeg2000", "jpegxl":
        mean, *each = (
            json.loads(Path("a", folder, f"curves/{name}.json").read_text())["results"]
            for folder in (".", "scene", "rough")
        )
        for key in "bpp", "psnr-rgb", "ssim":
            assert mean[key] == pytest.approx(np.mean([one[key] for one in each], axis=0))
            assert mean[key][0] < mean[key][-1]
    assert Path("a/rate_distortion_ssim.png").exists()


def test_plot_says_which_curves_cannot_be_compared(cli):
    Image.fromarray(planted(seed=1)[0]).save("other.png")
    cli("run", "rate_distortion", "scene.png", "-o", "a", "--set=codecs=jpeg")
    cli("run", "rate_distortion", "other.png", "-o", "b", "--set=codecs=webp")
    jpeg = json.loads(Path("a/curves/jpeg.json").read_text())["results"]
    halved = {"bpp": [bpp / 2 for bpp in jpeg["bpp"]], "psnr": jpeg["psnr-rgb"]}
    Path("half.json").write_text(json.dumps({"results": halved}))
    Path("far.json").write_text('{"name": "far", "results": {"bpp": [1, 2], "psnr-rgb": [70, 80]}}')
    out = cli("plot", "a", "b", "half.json", "far.json", "-o", "all.svg").out
    assert "half: BD-rate -50.0% against jpeg, if the images are the same" in out
    assert "webp: made from different images" in out and "far: too little overlap" in out
    Path("bad.json").write_text('{"results": {"bpp": [1]}}')
    assert "bad.json is no curve: results.psnr-rgb" in cli("plot", "bad.json", "-o", "x.png").err


@pytest.mark.parametrize("codec", ["mdl", "regions", "webp"])
def test_compress_keeps_to_a_floor_or_a_ceiling_with_any_codec(cli, codec):
    Image.fromarray(photograph()[100:180, 250:350]).save("scene.png")
    for option, low, high in ("psnr", 31, 31.4), ("bpp", 1.3, 1.5):
        value = low if option == "psnr" else high
        cli(
            "run",
            "compress",
            "scene.png",
            "-o",
            option,
            f"--set=codecs={codec}",
            f"--set=task.compress.{option}={value}",
        )
        assert low <= float(rows_of(f"{option}/results.csv")[0][option]) <= high


def test_a_codec_that_cannot_hold_the_image_is_left_out_by_name(cli):
    Image.open("scene.png").convert("RGBA").save("alpha.png")
    assert "jpeg cannot hold alpha" in cli("run", "rate_distortion", "alpha.png", "-o", "a").out
    assert {row["codec"] for row in rows_of("a/results.csv")} == {"mdl", "regions", "webp", "avif"}


def test_scores_are_written_when_the_truth_is_named(cli):
    np.savez("scene.npz", segmentations=np.stack([planted()[1]] * 2))
    assert (
        cli(
            "run", "segment", "scene.png", "-o", "a", "--set=task.segment.truth='{stem}.npz'"
        ).status
        == 0
    )
    (row,) = rows_of("a/results.csv")
    assert float(row["covering"]) > 0.97 and float(row["pri"]) > 0.97 and float(row["vi"]) < 0.2


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("run segment missing.png", "no file or folder missing.png"),
        ("run segment empty.png", "empty.png is empty"),
        ("run segment text.png", "text.png is not an image"),
        ("run rate_distortion cut.png", "cannot read the image cut.png"),
        ("run segmnet scene.png", "did you mean 'segment'"),
        ("run scene.png", "not YAML"),
        ("run segment scene.png --set weight", "KEY=VALUE"),
        ("run segment scene.png -o .", "holds other files"),
        ("run segment scene.png -o scene.png", "is a file"),
        ("run segment scene.png --sed 1", "unrecognized"),
        ("decode damaged.sgp -o out.png", "damaged.sgp: the file is damaged"),
        ("decode scene.png -o out.png", "not a .sgp file"),
        ("decode good.sgp -o scene.png", "--force"),
        ("decode good.sgp -o out.jpg", "use .png"),
        ("encode scene.png -o out.sgp --lambda -1", "above 0"),
        ("plugins pots", "did you mean 'potts'"),
        ("rnu", "did you mean 'run'"),
    ],
)
def test_a_mistake_is_one_line_and_leaves_no_file(cli, arguments, words):
    good = segpipe.encode(planted(8, 8)[0])
    files = {"empty.png": b"", "text.png": b"hello", "good.sgp": good, "damaged.sgp": good[:-9]}
    for name, data in (files | {"cut.png": Path("scene.png").read_bytes()[:3000]}).items():
        Path(name).write_bytes(data)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    status, _, err = cli(*arguments.split())
    assert status == 1 and words in err and err.count("\n") == 1
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_one_bad_input_stops_no_other_and_equal_stems_stay_apart(cli):
    Image.open("scene.png").save("scene.JPG")
    Image.open("scene.png").save("=sum.png")
    Path("bad.png").write_text("no")
    Path("notes.txt").write_text("passed over")
    status, _, err = cli("run", "segment", ".", "-o", "a")
    assert status == 1 and "1 of 4 jobs failed" in err
    assert sorted(p.parent.name for p in Path("a").glob("*/labels.png")) == [
        "=sum",
        "scene",
        "scene-2",
    ]
    first, second, *_ = rows_of("a/results.csv")
    assert first["input"] == "'=sum.png" and "not an image" in second["error"]


def test_listings_come_from_the_classes_and_the_files(cli):
    assert "truncated_linear" in cli("plugins").out
    assert "weight: 4.0\n      The bits for each edge that is cut." in cli("plugins", "potts").out
    assert "rate_distortion" in cli("presets").out
    assert cli("presets", "segment").out == (ROOT / "configs/segment.yaml").read_text()


def test_help_loads_no_heavy_library():
    finished = in_new_process("-X", "importtime", "-m", "segpipe", "--help")
    assert "decode" in finished.stdout
    assert "argparse" in finished.stderr and "numpy" not in finished.stderr


def test_a_broken_installed_plugin_is_named_and_stops_nothing_else(tmp_path):
    info = tmp_path / "extras-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: extras\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[segpipe]\nbad = broken\ngood = laplace\n")
    (tmp_path / "broken.py").write_text("import no_such_module")
    (tmp_path / "laplace.py").write_bytes(LAPLACE.with_suffix(".py").read_bytes())
    finished = in_new_process("-m", "segpipe", "plugins", PYTHONPATH=str(tmp_path))
    assert finished.returncode == 0 and "[extras]" in finished.stdout and "pearl" in finished.stdout
    assert "'bad' of extras: ModuleNotFoundError" in finished.stderr


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("import segpipe", "import segpip", "laplace.py:3 is broken: ModuleNotFoundError"),
        ("def costs", "def cost", "needs the method costs"),
        ("segpipe_data_terms", "segpipe_dataterms", "did you mean 'segpipe_data_terms'"),
        (
            "    def fit",
            "    samples: __import__('typing').ClassVar = ()\n    def fit",
            "a method",
        ),
        ("[Laplace]", "Laplace", "must return a list"),
        ("@segpipe.hookimpl", "", "offers no plugin"),
        ("nats.sum(axis=1)", "nats", "one number for each"),
        ("return np.quantile", "np.quantile", "fitted no model"),
    ],
)
def test_a_faulty_plugin_file_is_explained(cli, old, new, words):
    Path("laplace.py").write_text(LAPLACE.with_suffix(".py").read_text().replace(old, new))
    Path("c.yaml").write_text(LAPLACE.read_text())
    assert words in cli("run", "c.yaml", "scene.png").err


def test_encode_replaces_neither_its_input_nor_any_image(cli):
    before = Path("scene.png").read_bytes()
    Path("bare").write_bytes(before)
    assert "image's name" in cli("encode", "scene.png", "-o", "scene.png", "--force").err
    assert "is the input" in cli("encode", "bare", "-o", "./bare", "--force").err
    assert Path("scene.png").read_bytes() == Path("bare").read_bytes() == before


def test_a_flat_image_is_left_out_of_the_mean_curve_by_name(cli):
    Image.new("RGB", (40, 40), "grey").save("flat.png")
    command = "run", "rate_distortion", "--set", "codecs=[mdl, jpeg]", "-j", 1, "scene.png"
    assert "mean leaves out flat.png" in cli(*command, "flat.png", "-o", "both").out
    own, mean = (Path("both", place, "curves/mdl.json") for place in ("scene", ""))
    assert own.read_bytes() == mean.read_bytes()
