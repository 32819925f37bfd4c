from pathlib import Path

import pytest

from segpipe import SegpipeError
from segpipe.config.layers import parse_assignment
from segpipe.config.plan import Plan

BASE = """\
task: segment
data_term:
  gaussian: {sigma: 3}
regularizers:
  potts: {weight: 2, neighbours: 8}
  label_cost: {cost: 10}
solver:
  pearl: {iterations: 3}
"""


@pytest.fixture
def plan(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("base.yaml").write_text(BASE)

    def make(text, *settings):
        Path("c.yaml").write_bytes(text.encode() if isinstance(text, str) else text)
        return Plan.of("c.yaml", map(parse_assignment, settings))

    return make


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("gaussian", "gausian", "c.yaml:3: unknown data term 'gausian'; did you mean 'gaussian'?"),
        ("weight", "wieght", "c.yaml:5: 'potts' has no option 'wieght'; did you mean 'weight'?"),
        (
            "weight: 2",
            "weight: -2",
            "c.yaml:5: potts.weight is -2: should be greater than or equal to 0",
        ),
        ("weight: 2", "weight: .inf", "c.yaml:5: potts.weight"),
        ("cost: 10", "cost: bicc", "c.yaml:6: label_cost.cost is 'bicc'"),
        ("sigma: 3", "covariance: ful", "did you mean 'full'?"),
        ("sigma: 3", "features: labb", "did you mean 'lab'?"),
        (
            "neighbours: 8",
            "cues: [{sigm: 1}]",
            "c.yaml:5: 'potts.cues.0' has no option 'sigm'; did you mean 'sigma'?",
        ),
        ("regularizers", "regularisers", "c.yaml:4: unknown key 'regularisers'; did you mean"),
        ("gaussian", "potts", "c.yaml:3: 'potts' is a regularizer, not a data term"),
        (
            "pearl: {iterations: 3}",
            "kmeans:",
            "c.yaml:7: solver 'kmeans' cannot handle the pairwise costs of 'potts'",
        ),
        ("cost: 10", "cost: [1, 2]", "cannot handle the costs for labels by number"),
        ("pearl: {iterations: 3}", "pearl:\n  em:", "c.yaml:7: name one solver"),
        ("task: segment", "seed: -1\ntask: segment", "c.yaml:1: the seed must be"),
        ("task: segment", "", "needs `task:`"),
        ("  label_cost", "  potts", "c.yaml:6: 'potts' is given twice"),
        ("  label_cost", "\tlabel_cost", "indent with spaces"),
        ("task: segment", "inputs: *.png", "in quotes"),
        ("task: segment", 'inputs: "C:\\photos"', "Windows path"),
        ("task: segment", "extends: c.yaml", "c.yaml:1: `extends` goes round in a loop"),
        ("task: segment", "extends: segmnt", "did you mean 'segment'?"),
        ("task: segment", "task: segment\nsweep: {seed: 1}", "c.yaml:2: give a list"),
        ("task: segment", "task: segment\nplugins: no.py", "c.yaml:2: there is no plugin file"),
        ("task: segment", "a: &a [*a]", "deep"),
        (BASE, "", "needs `task:`"),
        (BASE, "- a", "must be a mapping"),
    ],
)
def test_a_mistake_is_one_line_with_its_place_and_cure(plan, old, new, message):
    with pytest.raises(SegpipeError) as caught:
        plan(BASE.replace(old, new))
    assert message in str(caught.value) and "\n" not in str(caught.value)


def test_a_file_saved_on_windows_reads_as_the_clean_one(plan):
    windows = BASE.replace("\n", "\r\n")
    assert (
        plan(windows.encode("utf-8-sig")).first
        == plan(windows.encode("utf-16")).first
        == plan(BASE).first
    )


@pytest.mark.parametrize(("text", "value"), [("1e-3", 0.001), ("010", 10), (".5", 0.5), ("'4'", 4)])
def test_numbers_mean_what_they_look_like(plan, text, value):
    assert plan(BASE.replace("weight: 2", f"weight: {text}")).first.regularizers[0].weight == value


def test_regularizers_join_the_inherited_and_null_removes_one(plan):
    text = "extends: base.yaml\nregularizers:\n  potts: {weight: 7}\n  label_cost: null"
    (potts,) = plan(text).first.regularizers
    assert (potts.weight, potts.neighbours) == (7, 8)


def test_a_named_data_term_or_solver_replaces_the_inherited(plan):
    pipeline = plan("extends: base.yaml\ndata_term: histogram\nsolver: {pearl: {band: 1}}").first
    assert [term.name for term in pipeline.data_terms] == ["histogram"]
    assert pipeline.solver.iterations == type(pipeline.solver)().iterations


def test_set_changes_one_option_or_a_whole_plugin(plan):
    pipeline = plan(
        BASE,
        "solver.pearl.band=1",
        "data_term=[histogram, histogram]",
        "data_term.histogram/2.width=5",
    ).first
    assert (pipeline.solver.band, pipeline.solver.iterations) == (1, 3)
    assert [term.width for term in pipeline.data_terms] == [16, 5]
    assert plan(BASE, "solver.merging.cells=9").first.solver.name == "merging"
    with pytest.raises(SegpipeError, match=r"--set regularizers\.pots\.weight: .* 'potts'"):
        plan(BASE, "regularizers.pots.weight=1")


def test_paths_are_relative_to_the_file_that_gives_them(plan, tmp_path):
    Path("inner").mkdir()
    Path("inner/a.yaml").write_text(
        "extends: ../base.yaml\ninputs: x.png\ntask: {segment: {truth: t.png}}"
    )
    made = plan("extends: inner/a.yaml\ntask: {segment: {detail: 2}}")
    assert made.inputs[0].path() == tmp_path / "inner/x.png"
    assert made.first.task.truth == tmp_path / "inner/t.png"


def test_a_sweep_is_every_variant_under_every_combination(plan):
    sweep = "variants:\n  a:\n  b: {solver: merging}\n"
    sweep += "sweep:\n  regularizers.potts.weight: [1, 2]\n  seed: [5]"
    points = plan(BASE + sweep).pipelines
    assert list(points) == [f"{v}, weight={w}, seed=5" for v in "ab" for w in (1, 2)]
    last = points["b, weight=2, seed=5"]
    assert (last.solver.name, last.regularizers[0].weight, last.seed) == ("merging", 2, 5)


def test_a_merge_key_brings_in_entries_under_the_mappings_own(plan):
    text = "extends: base.yaml\nvariants:\n  a: &a {seed: 1, solver: kmeans, regularizers: {}}\n"
    second = plan(text + "  b: {seed: 2, <<: *a}\n").pipelines["b"]
    assert (second.seed, second.solver.name) == (2, "kmeans")


@pytest.mark.parametrize("name", ["2024.10", "1e3", "-0", "true", "007", "NaN"])
def test_a_path_that_looks_like_a_number_is_taken_as_written(plan, name):
    assert [node.path().name for node in plan(f"{BASE}inputs: [{name}]\n").inputs] == [name]
    Path(name).write_text(BASE)
    assert plan(f"extends: {name}\n").first.solver.iterations == 3


def test_an_option_for_a_path_or_text_is_taken_as_written(plan):
    task = plan("extends: lines\ntask: {fit: {truth: 1.50, images: [2024.10]}}\n").first.task
    assert task.truth == "1.50" and task.images == (Path("2024.10").absolute(),)
    assert plan(BASE, "task.segment.mask=2024.10").first.task.mask.name == "2024.10"


def test_a_written_tag_decides_the_type():
    node = parse_assignment("a=[!!str 1.10, !!str null, !!int '3', '3', 3, 1e-3, null]")[1]
    assert node.plain() == ["1.10", "null", 3, "3", 3, 0.001, None]
