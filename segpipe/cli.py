"""The command line. Each command imports what it needs, so that `--help` is quick."""

import argparse
import logging
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NoReturn

from segpipe.errors import SegpipeError, suggest

INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> int:
    parser, commands = _parsers()
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    logging.basicConfig(format="segpipe: %(message)s")
    _quieten_decoders()
    try:
        if arguments and arguments[0] in commands:
            # A command's own parser lets options come between its positional arguments.
            options = commands[arguments[0]].parse_intermixed_args(arguments[1:])
            options.command(options)
        elif arguments and not arguments[0].startswith("-"):
            raise SegpipeError(
                f"unknown command '{arguments[0]}'; {suggest(arguments[0], commands)}"
            )
        else:
            parser.parse_args(arguments)
            parser.print_help()
    except SegpipeError as error:
        print(f"segpipe: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("segpipe: interrupted", file=sys.stderr)
        return INTERRUPTED
    return 0


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise SegpipeError(f"{message}; see `{self.prog} --help`")


def _parsers() -> tuple[argparse.ArgumentParser, dict[str, argparse.ArgumentParser]]:
    parser = _Parser(
        prog="segpipe",
        description="Minimise data cost + smoothness + label costs, to segment, compress and fit.",
        epilog="Try: segpipe run segment photo.jpg",
    )
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")

    def add(command: Callable[[argparse.Namespace], None]) -> argparse.ArgumentParser:
        name, purpose = command.__name__.strip("_"), command.__doc__
        subparser = commands.add_parser(name, help=purpose, description=purpose)
        subparser.set_defaults(command=command)
        return subparser

    run = add(_run)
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

    encode, decode = add(_encode), add(_decode)
    for each, source, target in (encode, "IMAGE", "FILE.sgp"), (decode, "FILE.sgp", "IMAGE"):
        each.add_argument("input", metavar=source, type=Path)
        each.add_argument("-o", "--output", metavar=target, type=Path, required=True)
        each.add_argument("--force", action="store_true", help="replace an existing file")
    quality = encode.add_argument_group("quality", "Give one of these, or none for no loss.")
    quality.add_argument("--psnr", metavar="DB", type=float, help="at least this PSNR")
    quality.add_argument("--bpp", metavar="BITS", type=float, help="at most so many bits per pixel")
    quality.add_argument(
        "--lambda",
        dest="price",
        metavar="X",
        type=float,
        help="bits for each unit of squared error",
    )

    plot = add(_plot)
    plot.add_argument("sources", metavar="RUN_OR_JSON", type=Path, nargs="+")
    plot.add_argument("-o", "--output", metavar="FIGURE", type=Path, required=True)
    plot.add_argument(
        "--anchor", metavar="NAME", help="for BD-rates; by default jpeg, or the first"
    )

    plugins = add(_plugins)
    for listing in plugins, add(_presets):
        listing.add_argument("name", metavar="NAME", nargs="?")
    plugins.add_argument("--markdown", action="store_true", help="print the whole reference")

    new = add(_new)
    new.add_argument("kind", metavar="KIND", help="data_term, regularizer, solver, codec or task")
    new.add_argument("name", metavar="NAME")
    new.add_argument("--package", action="store_true", help="as a folder that pip can install")
    new.add_argument("--force", action="store_true", help="replace existing files")
    add(_check).add_argument(
        "subject", metavar="CONFIG_OR_PLUGIN", help="a .py file, a config or a name"
    )
    add(_schema)
    return parser, dict(commands.choices)


def _run(options: argparse.Namespace) -> None:
    """Run a config on some inputs, and write a folder of results."""
    from tqdm import tqdm

    from segpipe.config.layers import parse_assignment
    from segpipe.runs.runner import Listener, execute

    settings = options.set + ([f"seed={options.seed}"] if options.seed is not None else [])
    _announce_compiling()
    shape = "{percentage:3.0f}%|{bar}| {n:.0f}/{total} jobs, {elapsed} gone, {remaining} to go"
    with tqdm(
        total=1, bar_format=shape, leave=False, disable=None, miniters=0, smoothing=0.05
    ) as bar:

        def advance(done: float, jobs: int) -> None:
            bar.total = jobs
            bar.update(done - bar.n)

        assignments = list(map(parse_assignment, settings))
        listener = Listener(tqdm.write, advance, _start_worker)
        execute(
            options.config,
            options.inputs or None,
            options.output,
            assignments,
            listener,
            options.jobs,
            options.scheduler,
        )


def _encode(options: argparse.Namespace) -> None:
    """Compress an image to a .sgp file."""
    from segpipe import api
    from segpipe.files import disk

    _check_target(options.output, options.force)
    _announce_compiling()
    data = api.encode(options.input, options.psnr, options.bpp, lambda_=options.price)
    disk.write(options.output, data)
    print(f"{options.output}: {len(data):,} bytes")


def _decode(options: argparse.Namespace) -> None:
    """Turn a .sgp file back into a PNG, TIFF or NPY image."""
    from segpipe import api
    from segpipe.files import disk, images

    _check_target(options.output, options.force)
    data = disk.read(options.input)
    _announce_compiling()
    try:
        picture = api.decode_picture(data)
    except SegpipeError as error:
        raise SegpipeError(f"{options.input}: {error}") from error
    disk.write(options.output, images.encode_image(picture, options.output.suffix))
    print(f"{options.output}: {picture.pixels.shape[1]}x{picture.pixels.shape[0]} pixels")


def _plot(options: argparse.Namespace) -> None:
    """Overlay the rate-distortion curves of runs and of CompressAI-style JSON files."""
    from segpipe.files import disk
    from segpipe.report.comparison import Comparison
    from segpipe.report.figures import render

    kind = options.output.suffix.lower().lstrip(".")
    if kind not in ("png", "svg", "pdf"):
        raise SegpipeError(f"{options.output} must end in .png, .svg or .pdf")
    comparison = Comparison.read(options.sources, options.anchor)
    disk.write(options.output, render(comparison.figure(), kind))
    print(f"{comparison}\nThe figure is {options.output}".strip())


def _plugins(options: argparse.Namespace) -> None:
    """List the installed plugins, or show one's options."""
    from segpipe.report.listings import plugin_help, plugin_list, reference

    listing = reference if options.markdown else plugin_list
    print(plugin_help(options.name) if options.name else listing())


def _presets(options: argparse.Namespace) -> None:
    """List the configs that come with segpipe, or print one."""
    from segpipe.shipped import presets

    texts = {name: path.read_text("utf-8") for name, path in presets().items()}
    if options.name is None:
        for name, text in texts.items():
            print(f"{name:19}{text.splitlines()[0].removeprefix('# ')}")
    elif options.name in texts:
        print(texts[options.name], end="")
    else:
        raise SegpipeError(f"unknown preset '{options.name}'; {suggest(options.name, texts)}")


def _new(options: argparse.Namespace) -> None:
    """Write a working plugin, with a config and a test."""
    from segpipe.authoring.scaffold import scaffold
    from segpipe.files import disk

    files = scaffold(options.kind, options.name, options.package)
    for path in files:
        _check_target(path, options.force)
    for path, data in files.items():
        disk.write(path, data)
    config = next(path for path in files if path.suffix == ".yaml")
    install = f"pip install -e ./{options.name} && " * options.package
    print(f"Wrote {', '.join(map(str, files))}\nTry: {install}segpipe run {config}")


def _check(options: argparse.Namespace) -> None:
    """Test plugins against their contracts, and say what to change."""
    from segpipe.authoring.checks import check

    _announce_compiling()
    print("\n".join(f"{name}: passed" for name in check(options.subject)))


def _schema(options: argparse.Namespace) -> None:
    """Print a JSON Schema of configs, for an editor to complete them by."""
    import json

    from segpipe.config.schema import schema

    print(json.dumps(schema(), indent=1))


def _check_target(path: Path, force: bool) -> None:
    if path.exists() and not force:
        raise SegpipeError(f"{path} exists; pass --force to replace it")


def _quieten_decoders() -> None:
    """They remark on harmless things, and what matters is an error of ours anyway."""
    for library in "imagecodecs", "tifffile":
        logging.getLogger(library).setLevel(logging.CRITICAL)


def _start_worker() -> None:
    _quieten_decoders()
    _announce_compiling()


def _announce_compiling() -> None:
    from tqdm import tqdm

    from segpipe.jit import on_first_compile

    notice = "segpipe: compiling kernels; this happens once, and takes up to 25 s"
    on_first_compile(lambda: tqdm.write(notice, sys.stderr))
