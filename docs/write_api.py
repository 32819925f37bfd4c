"""Prints api.md from the source of the public modules: `python docs/write_api.py > docs/api.md`."""

import ast
from pathlib import Path

ROOT = Path(__file__).parent.parent
MODULES = [
    "segpipe",
    *(f"segpipe.{name}" for name in ("capabilities", "groups", "arrays", "imaging", "shapes")),
    *(f"segpipe.{name}" for name in ("graphcut", "coding", "files", "report", "jit", "parallel")),
]
INTRODUCTION = """# API reference

`docs/write_api.py` writes this page from the source. These modules and names are all that a plugin
may import, and the built-in plugins import nothing else. [The glossary](glossary.md) defines the
terms.
"""


def source_of(module):
    path = ROOT / module.replace(".", "/")
    return path / "__init__.py" if path.is_dir() else path.with_suffix(".py")


def public_names(module):
    """Each name, and the module that defines it."""
    if (stub := source_of(module).with_suffix(".pyi")).exists():
        imports = ast.parse(stub.read_text("utf-8")).body
        return {alias.name: f"{module}.{each.module}" for each in imports for alias in each.names}
    body = ast.parse(source_of(module).read_text("utf-8")).body
    listed = next(node for node in body if "__all__" in names_of(node))
    return dict.fromkeys(ast.literal_eval(listed.value), module)


def names_of(node):
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return [node.name]
    targets = getattr(node, "targets", [getattr(node, "target", ast.Pass())])
    return [part.id for each in targets for part in ast.walk(each) if isinstance(part, ast.Name)]


def meaning(node, body, lines):
    """A docstring; or for a variable, the string under it or the comment beside it."""
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return ast.get_docstring(node) or ""
    match body[body.index(node) + 1 :]:
        case [ast.Expr(ast.Constant(str(text))), *_]:
            return " ".join(text.split())
    return lines[node.end_lineno - 1].partition("  # ")[2]


def signature(node, name):
    if not isinstance(node, ast.FunctionDef) or "property" in str(
        list(map(ast.unparse, node.decorator_list))
    ):
        return name
    for argument in ast.walk(node.args):
        if isinstance(argument, ast.arg):
            argument.annotation = None
    arguments = [each for each in ast.unparse(node.args).split(", ") if each not in ("self", "cls")]
    return f"{name}({', '.join(arguments)})"


def entry(name, module):
    text = source_of(module).read_text("utf-8")
    body, lines = ast.parse(text).body, text.splitlines()
    node = [each for each in body if name in names_of(each)][-1]
    if not (purpose := meaning(node, body, lines)):
        raise ValueError(f"{module}.{name} is public, and does not say what it is")
    parts = [f"### `{signature(node, name)}`", "", purpose]
    members = []
    for member in node.body if isinstance(node, ast.ClassDef) else ():
        for own in names_of(member):
            about = " ".join(meaning(member, node.body, lines).split())
            if own[0] != "_" and (about or isinstance(member, ast.AnnAssign)):
                members.append(f"- `{signature(member, own)}`{': ' * bool(about)}{about}")
    return "\n".join(parts + [""] * bool(members) + members)


def page():
    parts = [INTRODUCTION.strip()]
    for module in MODULES:
        summary = ast.get_docstring(ast.parse(source_of(module).read_text("utf-8")))
        parts += [f"## {module}", summary.partition("\n\nThe stub")[0]]
        parts += [entry(name, home) for name, home in sorted(public_names(module).items())]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    print(page(), end="")
