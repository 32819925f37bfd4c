import ast
import importlib

import pytest
import write_api
from scenes import ROOT

from segpipe.contracts.plugin import meanings
from segpipe.registry import Registry

PLUGINS = sorted([*ROOT.glob("plugins/**/*.py"), *ROOT.glob("docs/examples/**/*.py")])


def private_names(source):
    """What a file takes from the host that no public module lists."""
    tree, modules = ast.parse(source), {"segpipe": "segpipe"}
    taken = []
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and node.module.partition(".")[0] == "segpipe":
            taken += [(node.module, alias.name) for alias in node.names]
            modules |= {alias.name: f"{node.module}.{alias.name}" for alias in node.names}
        elif isinstance(node, ast.Import):
            taken += [tuple(a.name.rsplit(".", 1)) for a in node.names if "segpipe." in a.name]
    for node in ast.walk(tree):
        match node:
            case ast.Attribute(ast.Name(name), member) if modules.get(name) in write_api.MODULES:
                taken.append((modules[name], member))
    return [
        f"{module}.{name}"
        for module, name in taken
        if f"{module}.{name}" not in write_api.MODULES
        and (module not in write_api.MODULES or name not in importlib.import_module(module).__all__)
    ]


def test_plugins_import_only_the_names_of_a_dozen_public_modules():
    assert len(write_api.MODULES) <= 12
    assert [name for path in PLUGINS for name in private_names(path.read_text())] == []


@pytest.mark.parametrize(
    "source",
    [
        "from segpipe.files.disk import as_csv",
        "from segpipe.files import disk",
        "import segpipe.registry",
        "from segpipe import parallel\nparallel.cores()",
    ],
)
def test_a_private_import_is_noticed(source):
    assert private_names(source)


def test_every_public_name_loads_and_is_in_the_reference():
    for module in map(importlib.import_module, write_api.MODULES):
        assert all(hasattr(module, name) for name in module.__all__)
    assert write_api.page() == (ROOT / "docs/api.md").read_text()


def test_every_option_has_help():
    texts = {
        (each.name, key): text for each in Registry().offers for key, text in meanings(each).items()
    }
    assert [option for option, text in texts.items() if not text] == []
