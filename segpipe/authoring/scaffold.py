"""The files of a new plugin: its source, a config that runs it, and a test."""

import keyword
import re
import sys
from importlib.util import find_spec
from pathlib import Path
from string import Template

from segpipe.config.validate import SECTIONS
from segpipe.errors import SegpipeError, suggest
from segpipe.registry import Registry

_TEMPLATES = Path(__file__).parent / "templates"
_KINDS = {key.removesuffix("s"): kind for key, kind in SECTIONS.items()}


def scaffold(kind: str, name: str, package: bool) -> dict[Path, bytes]:
    """A template's file holds the plugin's source, a line of dashes, and its config."""
    kind = kind.lower().replace("-", "_").replace(" ", "_")
    if kind not in _KINDS:
        raise SegpipeError(f"unknown kind '{kind}'; {suggest(kind, _KINDS)}")
    reserved = keyword.iskeyword(name) or keyword.iskeyword(name.title())
    if reserved or not re.fullmatch("[a-z][a-z0-9_]*", name):
        raise SegpipeError(f"'{name}' cannot be a name; use lower-case letters, digits and _")
    if name in {"one_of", *(plugin.name for plugin in Registry().of_kind(_KINDS[kind]))}:
        raise SegpipeError(f"there is a {_KINDS[kind].kind} '{name}' already; choose another name")
    # A file named after a module would hide that one from the tests beside it.
    installed = "site-packages" in str(getattr(find_spec(name), "origin", ""))
    hides = installed or name in sys.stdlib_module_names
    module = f"segpipe_{name}" if package or hides else name
    words = {"name": name, "Name": name.title().replace("_", ""), "module": module}

    def filled(template: str) -> str:
        return Template((_TEMPLATES / f"{template}.txt").read_text("utf-8")).substitute(words)

    source, config = filled(kind).split("-" * 10 + "\n")
    files = {f"{module}.py": source, f"test_{name}.py": filled("test")}
    files[f"{name}.yaml"] = config if package else f"plugins: [{module}.py]\n{config}"
    files |= {"pyproject.toml": filled("pyproject")} if package else {}
    return {Path(name if package else "", path): text.encode() for path, text in files.items()}
