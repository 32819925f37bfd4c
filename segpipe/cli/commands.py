"""What each command does. Each imports what it needs, so that `--help` is quick."""

import argparse
import gc
import logging
import sys
import threading
from pathlib import Path

from segpipe.errors import SegpipeError, suggest

RARELY = 50_000  # New objects between two collections of garbage.


def run(options: argparse.Namespace) -> None:
    """Run a config on some inputs, and write a folder of results."""
    from tqdm import tqdm

    from segpipe.config.layers import parse_assignment
    from segpipe.runs.batch import Listener
    from segpipe.runs.runner import execute

    settings = options.set + ([f"seed={options.seed}"] if options.seed is not None else [])
    tqdm.set_lock(threading.RLock())  # Its own is a semaphore, which a killed run would leak.
    tqdm.monitor_interval = 0  # Its thread has nothing to do here, and would rule out a fork.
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
            may_fork=options.is_program,
        )


def encode(options: argparse.Namespace) -> None:
    """Compress an image to a .sgp file."""
    from segpipe import api
    from segpipe.coding.container import storable_pixels
    from segpipe.coding.distortion import peak
    from segpipe.coding.tiles import colour_channels
    from segpipe.files import disk, images

    if options.output.suffix.lower() in images.IMAGE_SUFFIXES:
        raise SegpipeError(f"{options.output} is an image's name; end it in .sgp")
    _check_target(options.output, options.force, options.input)
    _announce_compiling()
    picture = images.read_image(options.input).with_alpha(options.alpha)
    data = api.encode(
        picture, options.psnr, options.bpp, lambda_=options.lambda_, strip=options.strip
    )
    disk.write(options.output, data)
    print(f"{options.output}: {len(data):,} bytes")
    pixels, lossy = storable_pixels(picture), options.psnr or options.bpp or options.lambda_
    if lossy and pixels.itemsize > 1:
        colours = pixels[..., : colour_channels(pixels.shape[2])]
        print(f"PSNR and lambda are for a peak of {peak(colours)}.")
    if picture.last_channel == "unclear":
        print("The last channel could be alpha, and is kept as data; --alpha makes it alpha.")
    if len(data) > (before := options.input.stat().st_size):
        cure = "ask for less quality" if lossy else "--psnr or --bpp makes it smaller, with loss"
        print(f"That is larger than {options.input}, which has {before:,} bytes; {cure}.")


def decode(options: argparse.Namespace) -> None:
    """Turn a .sgp file back into a PNG, TIFF or NPY image."""
    from segpipe import api
    from segpipe.files import disk, images

    _check_target(options.output, options.force, options.input)
    data = disk.read(options.input)
    _announce_compiling()
    try:
        picture = api.decode_picture(data)
    except SegpipeError as error:
        raise SegpipeError(f"{options.input}: {error}") from error
    disk.write(options.output, images.encode_image(picture, options.output.suffix))
    print(f"{options.output}: {picture.pixels.shape[1]}x{picture.pixels.shape[0]} pixels")
    if lost := sorted(
        picture.metadata.keys() - images.HELD_METADATA[options.output.suffix.lower()]
    ):
        print(f"It leaves out the image's {', '.join(lost)}, which a .png file would keep.")


def plot(options: argparse.Namespace) -> None:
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


def plugins(options: argparse.Namespace) -> None:
    """List the installed plugins, or show one's options."""
    from segpipe.cli.listings import plugin_help, plugin_list, reference

    listing = reference if options.markdown else plugin_list
    print(plugin_help(options.name) if options.name else listing())


def presets(options: argparse.Namespace) -> None:
    """List the configs that come with segpipe, or print one."""
    from segpipe import shipped

    texts = {name: path.read_text("utf-8") for name, path in shipped.presets().items()}
    if options.name is None:
        for name, text in texts.items():
            print(f"{name:19}{text.splitlines()[0].removeprefix('# ')}")
    elif options.name in texts:
        print(texts[options.name], end="")
    else:
        raise SegpipeError(f"unknown preset '{options.name}'; {suggest(options.name, texts)}")


def new(options: argparse.Namespace) -> None:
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


def check(options: argparse.Namespace) -> None:
    """Test plugins against their contracts, and say what to change."""
    from segpipe.authoring import checks

    _announce_compiling()
    for name in checks.check(options.subject):
        print(name if checks.SKIPPED in name else f"{name}: passed")


def schema(options: argparse.Namespace) -> None:
    """Print a JSON Schema of configs, for an editor to complete them by."""
    import json

    from segpipe.config.schema import config_schema

    print(json.dumps(config_schema(), indent=1))


def _check_target(path: Path, force: bool, source: Path | None = None) -> None:
    if source and path.resolve() == source.resolve():
        raise SegpipeError(f"{path} is the input; name another file")
    if path.exists() and not force:
        raise SegpipeError(f"{path} exists; pass --force to replace it")


def quieten_decoders() -> None:
    """They remark on harmless things, and what matters is an error of ours anyway."""
    for library in "bs4", "imagecodecs", "tifffile":
        logging.getLogger(library).setLevel(logging.CRITICAL)


def _start_worker() -> None:
    from tqdm import tqdm

    tqdm.set_lock(threading.RLock())
    gc.set_threshold(RARELY)
    quieten_decoders()
    _announce_compiling()


def _announce_compiling() -> None:
    from tqdm import tqdm

    from segpipe.jit import on_first_compile

    notice = "segpipe: compiling kernels; this happens once, and takes up to 30 s"
    on_first_compile(lambda: tqdm.write(notice, sys.stderr))
