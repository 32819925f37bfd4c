"""`segpipe check`: finding the plugins that are meant, and holding each to its contract."""

import inspect
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from segpipe.authoring.conformance import CHECKS
from segpipe.authoring.trials import Trial, UnsuitableError
from segpipe.blame import explained
from segpipe.config import layers
from segpipe.config.plan import Plan
from segpipe.config.validate import required_options
from segpipe.contracts.feature import Feature
from segpipe.contracts.plugin import Plugin
from segpipe.errors import SegpipeError, suggest
from segpipe.layers import UnknownLayerError
from segpipe.pipeline import Pipeline
from segpipe.registry import Registry
from segpipe.shipped import presets

Subject = Plugin | type[Plugin] | layers.Source
SKIPPED = ": skipped, as "
GUESSES = 2, 0.5, 10  # For options that have no default.


def check(subject: Subject) -> list[str]:
    """Check a plugin, a class, an installed name, or all that a .py file or a config has.

    Gives the names of those checked, or raises with every fault. A test needs only to call it. A
    plugin that no trial suits is named with the reason.
    """
    subjects = _plugins_of(subject)
    plugins = [each if isinstance(each, Plugin) else _instance(each) for each, _ in subjects]
    features = tuple(plugin for plugin in plugins if isinstance(plugin, Feature))
    titles, faults = [], []
    for plugin, (given, pipeline) in zip(plugins, subjects, strict=True):
        title, found = f"{given.kind} '{given.name}'", []
        if plugin is None:
            titles.append(f"{title}{SKIPPED}an option has no default; check a config that sets it")
            continue
        if plugin is not given and plugin.model_fields_set:
            title += f" with {plugin.model_dump(exclude_unset=True)}"
        try:
            found = _faults(plugin, Trial(pipeline, features))
        except UnsuitableError as reason:
            title += f"{SKIPPED}{reason}"
        titles.append(title)
        faults += [each if each.startswith(title) else f"{title}: {each}" for each in found]
    if faults:
        raise SegpipeError("\n".join(faults))
    return titles


def _faults(plugin: Plugin, trial: Trial) -> list[str]:
    found: list[str] = []
    try:
        found.extend(CHECKS[plugin.kind](plugin, trial))
    except UnsuitableError:
        raise
    except Exception as error:
        if isinstance(error, UnknownLayerError) and error.name not in trial.layers:
            return _faults(plugin, trial._replace(layers=(*trial.layers, error.name)))
        found.append(explained(error))
    return list(dict.fromkeys(found))


def _instance(plugin: type[Plugin]) -> Plugin | None:
    for guess in GUESSES:
        with suppress(ValidationError):
            return plugin.model_validate(dict.fromkeys(required_options(plugin), guess))
    return None


def _plugins_of(subject: Subject) -> list[tuple[Any, Pipeline | None]]:
    """Plugins or their classes, each with the config that it is in."""
    if isinstance(subject, Plugin) or inspect.isclass(subject):
        return [(subject, None)]
    registry = Registry()
    if isinstance(subject, str | PathLike) and Path(subject).suffix == ".py":
        return [(plugin, None) for plugin in registry.add_file(Path(subject).resolve())]
    if isinstance(subject, str) and subject not in presets() and not Path(subject).suffix:
        if named := [plugin for plugin in registry.offers if plugin.name == subject]:
            return [(plugin, None) for plugin in named]
        names = [*presets(), *(plugin.name for plugin in registry.offers)]
        raise SegpipeError(f"unknown plugin or preset '{subject}'; {suggest(subject, names)}")
    found = {
        (type(plugin), plugin.model_dump_json()): (plugin, pipeline)
        for pipeline in Plan.of(subject).pipelines.values()
        for plugin in pipeline.plugins()
    }
    return list(found.values())
