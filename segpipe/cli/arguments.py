"""The commands' arguments. A command's help is its function's docstring."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from segpipe.cli import commands
from segpipe.errors import SegpipeError


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise SegpipeError(f"{message}; see `{self.prog} --help`")


def parsers() -> tuple[argparse.ArgumentParser, dict[str, argparse.ArgumentParser]]:
    """The top parser, and each command's by its name."""
    parser = _Parser(
        prog="segpipe",
        description="Minimise data cost + smoothness + label costs, to segment, compress and fit.",
        epilog="Try: segpipe run segment photo.jpg",
    )
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND")

    def add(command: Callable[[argparse.Namespace], None]) -> argparse.ArgumentParser:
        name, purpose = command.__name__, command.__doc__
        subparser = subparsers.add_parser(name, help=purpose, description=purpose)
        subparser.set_defaults(command=command)
        return subparser

    run = add(commands.run)
    run.add_argument("config", metavar="CONFIG", help="a YAML file, or a preset's name")
    run.add_argument(
        "inputs",
        metavar="INPUT",
        nargs="*",
        default=[],
        help="files, folders or globs; by default, the config's own",
    )
    run.add_argument("-o", "--output", metavar="DIR", help="by default, a new folder under runs/")
    run.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="as in regularizers.potts.weight=4",
    )
    run.add_argument("--seed", metavar="N", help="the same seed gives the same result")
    run.add_argument(
        "-j", "--jobs", metavar="N", type=int, help="workers; by default, one for each core"
    )
    run.add_argument("--scheduler", metavar="ADDRESS", help="run the jobs on this Dask cluster")

    encode, decode = add(commands.encode), add(commands.decode)
    for each, source, target in (encode, "IMAGE", "FILE.sgp"), (decode, "FILE.sgp", "IMAGE"):
        each.add_argument("input", metavar=source, type=Path)
        each.add_argument("-o", "--output", metavar=target, type=Path, required=True)
        each.add_argument("--force", action="store_true", help="replace an existing file")
    encode.add_argument("--strip", action="store_true", help="leave out EXIF and XMP")
    encode.add_argument(
        "--alpha",
        action=argparse.BooleanOptionalAction,
        help="whether a second or fourth channel is alpha, where the file does not say",
    )
    quality = encode.add_argument_group("quality", "Give one of these, or none for no loss.")
    quality.add_argument("--psnr", metavar="DB", type=float, help="at least this PSNR")
    quality.add_argument("--bpp", metavar="BITS", type=float, help="at most so many bits per pixel")
    quality.add_argument(
        "--lambda",
        dest="lambda_",
        metavar="X",
        type=float,
        help="bits for each unit of squared error",
    )

    plot = add(commands.plot)
    plot.add_argument("sources", metavar="RUN_OR_JSON", type=Path, nargs="+")
    plot.add_argument("-o", "--output", metavar="FIGURE", type=Path, required=True)
    plot.add_argument(
        "--anchor", metavar="NAME", help="for BD-rates; by default jpeg, or the first"
    )

    plugins = add(commands.plugins)
    for listing in plugins, add(commands.presets):
        listing.add_argument("name", metavar="NAME", nargs="?")
    plugins.add_argument("--markdown", action="store_true", help="print the whole reference")

    new = add(commands.new)
    new.add_argument(
        "kind", metavar="KIND", help="feature, data_term, regularizer, solver, codec or task"
    )
    new.add_argument("name", metavar="NAME")
    new.add_argument("--package", action="store_true", help="as a folder that pip can install")
    new.add_argument("--force", action="store_true", help="replace existing files")
    add(commands.check).add_argument(
        "subject", metavar="CONFIG_OR_PLUGIN", help="a .py file, a config or a name"
    )
    add(commands.schema)
    return parser, dict(subparsers.choices)
