"""Finding plugins: those that installed packages offer, and those in a config's own files."""

import inspect
import linecache
import logging
import sys
import traceback
from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from importlib.metadata import entry_points
from importlib.util import decode_source
from pathlib import Path
from types import ModuleType
from typing import cast
from zlib import crc32

import pluggy

from segpipe import hooks
from segpipe.blame import cause
from segpipe.contracts.plugin import Plugin
from segpipe.errors import SegpipeError, suggest
from segpipe.files import disk

HOOKS = [name for name in vars(hooks) if name.startswith("segpipe_")]

# Each plugin class, and the package or file that offers it.
Offers = dict[type[Plugin], str]


class Registry:
    """The installed plugins, and those of any files added."""

    def __init__(self) -> None:
        self.offers = dict(_installed())

    def add_file(self, path: Path) -> Offers:
        if not path.is_file():
            raise SegpipeError(f"there is no plugin file {path}")
        return self.add_source(path, disk.read(path))

    def add_source(self, path: Path, source: bytes) -> Offers:
        """Run a file's source, and take the plugins that its hooks return."""
        offers = _local(path, source)
        for plugin in offers:
            for other in self.offers:
                if other is not plugin and (other.kind, other.name) == (plugin.kind, plugin.name):
                    raise _clash(plugin, self.offers[other], offers[plugin])
            self.offers[plugin] = offers[plugin]
        return offers

    def of_kind[P: Plugin](self, kind: Callable[..., P]) -> list[type[P]]:
        """`kind` is one of the six classes; mypy takes an abstract one only as a callable."""
        return [cast(type[P], plugin) for plugin in self.offers if kind in plugin.__mro__]

    def find[P: Plugin](self, kind: type[P], name: str) -> type[P]:
        matches = [plugin for plugin in self.of_kind(kind) if plugin.name == name]
        if len(matches) > 1:
            raise _clash(matches[0], *(self.offers[plugin] for plugin in matches))
        if matches:
            return matches[0]
        for other in self.offers:
            if other.name == name:
                raise SegpipeError(f"'{name}' is a {other.kind}, not a {kind.kind}")
        names = [plugin.name for plugin in self.of_kind(kind)]
        raise SegpipeError(f"unknown {kind.kind} '{name}'; {suggest(name, names)}")


def _clash(plugin: type[Plugin], *origins: str) -> SegpipeError:
    return SegpipeError(
        f"{' and '.join(origins)} both offer a {plugin.kind} '{plugin.name}'; rename one"
    )


@lru_cache(maxsize=64)  # A worker meets the same file in job after job.
def _local(path: Path, source: bytes) -> Offers:
    module = ModuleType(f"segpipe_local_{crc32(bytes(path) + source):x}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    try:
        # Messages quote its lines, on machines that do not have the file too.
        linecache.cache[str(path)] = 0, None, decode_source(source).splitlines(True), str(path)
        exec(compile(source, path, "exec"), vars(module))
        offers = _offered_by(module, path.name)
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f":{frame.lineno}" for frame in frames if frame.filename == str(path)]
        place = f"{path.name}{lines[-1] if lines else ''}"
        reason = cause(error)
        if getattr(error, "code", None) == "model-field-missing-annotation":
            reason = (
                f"{reason.partition('. All')[0]}; give an option a type, as in `spread: float = 8`"
            )
        raise SegpipeError(f"plugin file {place} is broken: {reason}") from error
    if not offers:
        raise SegpipeError(
            f"{path.name} offers no plugin; return its classes from a function named "
            f"{' or '.join(HOOKS)}, marked @segpipe.hookimpl"
        )
    return offers


@cache
def _installed() -> Offers:
    """Load each entry point alone, so that a broken one stops no other."""
    offers: Offers = {}
    for entry in entry_points(group="segpipe"):
        package = entry.dist.name if entry.dist else entry.module
        try:
            offers |= _offered_by(entry.load(), package)
        except (Exception, SystemExit) as error:
            logging.getLogger("segpipe").warning(
                "skipping the broken plugin '%s' of %s: %s", entry.name, package, cause(error)
            )
    return offers


def _offered_by(module: object, origin: str) -> Offers:
    manager = pluggy.PluginManager("segpipe")
    manager.add_hookspecs(hooks)
    manager.register(module, origin)
    for hook in dir(module):
        if hook not in HOOKS and manager.parse_hookimpl_opts(module, hook) is not None:
            raise SegpipeError(f"unknown hook '{hook}'; {suggest(hook, HOOKS)}")
    offers: Offers = {}
    for hook in HOOKS:
        for classes in getattr(manager.hook, hook)():
            offers |= dict.fromkeys(_checked(classes, hook), origin)
    return offers


def _checked(classes: object, hook: str) -> Iterable[type[Plugin]]:
    kind = hook.removeprefix("segpipe_").removesuffix("s").replace("_", " ")
    contract = kind.title().replace(" ", "")
    if not isinstance(classes, list | tuple) or not all(
        inspect.isclass(plugin) and getattr(plugin, "kind", None) == kind for plugin in classes
    ):
        raise SegpipeError(f"{hook} must return a list of subclasses of segpipe.{contract}")
    for plugin in classes:
        if not isinstance(getattr(plugin, "name", None), str):
            raise SegpipeError(f'{plugin.__name__} needs a line such as name = "mine"')
        base = next(base for base in reversed(plugin.__mro__) if "kind" in vars(base))
        for method, _ in inspect.getmembers(base, inspect.isfunction):
            if method[0] != "_" and not callable(getattr(plugin, method, None)):
                raise SegpipeError(f"{plugin.__name__}.{method} must be a method, as in {contract}")
        if missing := sorted(plugin.__abstractmethods__):
            raise SegpipeError(f"{plugin.__name__} needs the method {' and '.join(missing)}")
    return cast(Iterable[type[Plugin]], classes)
