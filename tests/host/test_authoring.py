import json
import shutil
from pathlib import Path

import jsonschema
import numpy as np
import pytest
import yaml
from PIL import Image
from scenes import LAPLACE, ROOT, agreement, in_new_process, planted, rows_of

import segpipe
from segpipe.registry import Registry
from segpipe.shipped import presets

EXAMPLES = ROOT / "docs/examples"


@pytest.mark.parametrize("plugin", Registry().offers, ids=lambda plugin: plugin.name)
def test_every_built_in_keeps_its_contract(plugin):
    assert segpipe.check(plugin) == [f"{plugin.kind} '{plugin.name}'"]


@pytest.mark.parametrize("kind", ["feature", "data_term", "regularizer", "solver", "codec", "task"])
def test_a_new_plugin_runs_and_passes_its_own_test(cli, kind):
    assert cli("new", kind, "my_idea").status == 0
    assert cli("run", "my_idea.yaml", "scene.png").status == 0
    assert cli("check", "my_idea.yaml").status == 0
    test = {"__file__": "test_my_idea.py"}
    exec(Path("test_my_idea.py").read_text(), test)
    test["test_my_idea_keeps_its_contract"]()
    assert "--force" in cli("new", kind, "my_idea").err


@pytest.mark.parametrize(
    ("kind", "old", "new", "words"),
    [
        ("data_term", ", weights=weights", "", "must use `weights`"),
        ("data_term", "return np.average", "return 255 - np.average", "must"),
        ("data_term", "return np.average", "return np.random.rand() + np.average", "no randomness"),
        ("data_term", "nats.sum(axis=1)", "nats.sum()", "one number for each"),
        ("data_term", "nats.sum(axis=1)", "nats.sum(axis=1) * np.nan", "NaN"),
        ("data_term", "        nats = ", "        samples += 1\n        nats = ", "work on a copy"),
        (
            "data_term",
            "nats.sum(axis=1)",
            "nats.sum(axis=2)",
            "failed at mine.py:21, in `return nats",
        ),
        (
            "feature",
            "return image[..., :1] -",
            "return image.ravel()  #",
            "must be numbers along 2",
        ),
        ("regularizer", "return self.weight", "return -self.weight", "negative"),
        ("regularizer", "def edge_weights", "def weights", "adds nothing"),
        ("solver", "(models, labels, history)", "(models, labels + 1, history)", "index into"),
        ("solver", "(models, labels, history)", "(models, labels, history[:1])", "does not end"),
        ("codec", 'file["kept"] << dropped', '~file["kept"] << dropped', "must undo"),
        ("codec", "setting or depth", "setting or 7", "lost something"),
        ("task", "encode_image(segpipe.Picture(picture))", "picture", "are bytes"),
    ],
)
def test_a_broken_contract_is_found_and_named(cli, kind, old, new, words):
    cli("new", kind, "mine")
    Path("mine.py").write_text(Path("mine.py").read_text().replace(old, new))
    status, _, err = cli("check", "mine.py")
    assert status == 1 and words in err and "'mine'" in err


def test_an_exception_in_a_plugin_shows_its_authors_line(cli):
    Path("mine.py").write_text(LAPLACE.with_suffix(".py").read_text().replace("0.5,", "5,"))
    config = {"extends": "segment", "plugins": "mine.py", "data_term": "laplace"}
    with pytest.raises(
        segpipe.SegpipeError, match=r"'laplace' failed at mine.py:\d+, in `return np.q"
    ):
        segpipe.segment("scene.png", config)


def test_two_plugins_with_one_name_are_both_named(cli):
    Path("mine.py").write_text(
        LAPLACE.with_suffix(".py").read_text().replace('"laplace"', '"gaussian"')
    )
    Path("c.yaml").write_text("extends: segment\nplugins: mine.py")
    assert "segpipe and mine.py both offer a data term 'gaussian'" in cli("run", "c.yaml").err


@pytest.mark.parametrize("name", ["laplace", "redness", "regularizers", "splitting", "largest"])
def test_the_guides_examples_find_the_regions(cli, name):
    assert cli("check", EXAMPLES / f"{name}.yaml").status == 0
    assert cli("run", EXAMPLES / f"{name}.yaml", "scene.png", "-o", "a").status == 0
    assert agreement(np.asarray(Image.open("a/scene/labels.png")), planted()[1]) > 0.97


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.stem)
def test_the_guide_quotes_each_example_with_its_imports(path):
    assert segpipe.check(path)
    assert path.read_text() in (ROOT / "docs/plugins.md").read_text()


def test_the_guides_codec_gets_a_curve_that_rises(cli):
    assert cli("run", EXAMPLES / "shrinking.yaml", "scene.png", "-o", "a").status == 0
    psnrs = [float(row["psnr"]) for row in rows_of("a/results.csv") if row["codec"] == "shrinking"]
    assert len(psnrs) == 4 and psnrs == sorted(psnrs)


def test_a_config_that_names_the_users_own_files_passes(cli):
    task = {"truth": "{stem}_truth.png", "mask": "m.png", "layers": {"depth": "{stem}_depth.png"}}
    terms = {"gaussian": {"features": ["lab", "depth"]}}
    assert "task 'segment'" in segpipe.check(
        {"extends": "segment", "task": {"segment": task}, "data_term": terms}
    )
    task = {"truth": "kind", "columns": ["east", "north"]}
    assert "task 'fit'" in segpipe.check({"extends": "one_line", "task": {"fit": task}})


@pytest.mark.parametrize("config", ["planes", "guided"])
def test_presets_pass_as_they_are(config):
    assert "solver 'pearl'" in segpipe.check(config)


def test_a_required_option_stops_no_other_plugin_from_being_checked(cli):
    source = (EXAMPLES / "regularizers.py").read_text()
    Path("a.py").write_text(source.replace("weight: float = 30.0", "weight: float"))
    assert cli("check", "a.py").out.count(": passed") == 2
    source = source.replace("weight: float = 30.0", "weight: list")
    Path("b.py").write_text(source)
    status, out, _ = cli("check", "b.py")
    assert status == 0 and "'shadows': skipped" in out and "'steps': passed" in out
    Path("c.py").write_text(source.replace("self.weight * np.sqrt", "-np.sqrt"))
    assert "negative" in cli("check", "c.py").err


def test_packages_install_and_their_plugins_are_found(cli):
    cli("new", "data_term", "mine", "--package")
    shutil.copytree(EXAMPLES / "segpipe-poisson", "poisson")
    pip = "-m", "pip", "install", "--no-deps", "--no-build-isolation", "--no-index", "--target=site"
    assert in_new_process(*pip, "./mine", "./poisson").returncode == 0
    terms = "--set=data_term=[mine, poisson]"
    run = in_new_process(
        "-m", "segpipe", "run", "mine/mine.yaml", "scene.png", terms, PYTHONPATH="site"
    )
    assert run.returncode == 0 and "+ poisson(" in run.stdout


def test_the_reference_is_up_to_date(cli):
    assert cli("plugins", "--markdown").out == (ROOT / "docs/reference.md").read_text()


def test_the_schema_takes_every_preset_and_no_typo(cli):
    validator = jsonschema.Draft202012Validator(json.loads(cli("schema").out))
    for path in presets().values():
        validator.validate(yaml.safe_load(path.read_text()))
    for typo in {"solvers": "pearl"}, {"regularizers": {"potts": {"wieght": 1}}}, {"seed": "a"}:
        assert not validator.is_valid(typo)
