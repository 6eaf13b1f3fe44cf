"""The analyzers and options that a batch is asked for, checked before anything is run or stored."""

import dataclasses
import re
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

from anefw.environment import Environment, Plugin
from anefw.errors import UsageError, describe_failure
from anefw.model.contracts import Producer
from anefw.text import parse_boolean, parse_integer, unknown_name

Options = Mapping[str, Mapping[str, Any]]
"""Values by analyzer and option name."""

_PARSERS: dict[str, Callable[[str], Any]] = {"bool": parse_boolean, "int": parse_integer, "float": float}


class Choice(NamedTuple):
    only: set[str] | None
    """`None` stands for all analyzers."""
    skip: set[str]
    options: Options
    asked: Mapping[str, set[str]]
    """The analyzers behind each name in `only`."""
    asked_plugins: set[str]
    """The plugins that `only` or `options` name, themselves or by an analyzer."""

    def options_of(self, analyzer: Producer, earlier: Options) -> dict[str, Any]:
        """All its options: as given, else as they were `earlier`, else its defaults."""
        values = {**earlier.get(analyzer.name, {}), **self.options.get(analyzer.name, {})}
        return {name: values.get(name, getattr(analyzer, name)) for name in _fields(analyzer)}


def choose(environment: Environment, only: Collection[str], skip: Collection[str], options: Options) -> Choice:
    """Raise `UsageError` for any mistake in the request."""
    analyzers = {analyzer.name: analyzer for _, analyzer in reversed(environment.analyzers)}
    asked = _named(environment, only)
    if unknown := options.keys() - analyzers.keys():
        raise UsageError(unknown_name("analyzer", min(unknown), analyzers))
    wanted = set().union(*asked.values())
    owners = {plugin.name for plugin, analyzer in environment.analyzers if analyzer.name in {*wanted, *options}}
    return Choice(
        only=wanted if only else None,
        skip=set().union(*_named(environment, skip).values()),
        options={name: _parsed(analyzers[name], given) for name, given in options.items()},
        asked=asked,
        asked_plugins=owners | {name for name in environment.plugins if name.lower() in asked},
    )


def configured(analyzer: Producer, options: Mapping[str, Any]) -> Any:
    return dataclasses.replace(analyzer, **options) if options else analyzer  # type: ignore[type-var]


def full_name(plugin: Plugin, analyzer: Producer) -> str:
    """It stands for one analyzer, even where a plugin has the analyzer's name."""
    return f"{plugin.name}.{analyzer.name}"


def _named(environment: Environment, lists: Collection[str]) -> dict[str, set[str]]:
    """A plugin's name stands for all its analyzers. Each item may hold several names, with commas."""
    items = [lists] if isinstance(lists, str) else lists
    names = {name.strip().lower() for item in items for name in item.split(",")}
    owners = [
        ({plugin.name.lower(), analyzer.name.lower(), full_name(plugin, analyzer).lower()}, analyzer.name)
        for plugin, analyzer in environment.analyzers
    ]
    known = {name.lower() for name in environment.plugins}.union(*(labels for labels, _ in owners))
    if unknown := names - known:
        raise UsageError(unknown_name("plugin or analyzer", min(unknown), known))
    return {name: {analyzer for labels, analyzer in owners if name in labels} for name in names}


def _fields(analyzer: Producer) -> dict[str, dataclasses.Field[Any]]:
    return {field.name: field for field in dataclasses.fields(analyzer)} if dataclasses.is_dataclass(analyzer) else {}


def _parsed(analyzer: Producer, given: Mapping[str, Any]) -> dict[str, Any]:
    """Text is read as the option's declared type."""
    fields, options = _fields(analyzer), {}
    for name, value in given.items():
        if name not in fields:
            raise UsageError(unknown_name(f"option of {analyzer.name}:", name, fields))
        declared = fields[name].type  # A class, a union or the text of either.
        parse = next((_PARSERS[word] for word in re.findall(r"\w+", str(declared)) if word in _PARSERS), str)
        try:
            options[name] = parse(value) if isinstance(value, str) else value
        except ValueError as error:
            raise UsageError(f"option {analyzer.name}.{name}: {error}") from None
    try:
        configured(analyzer, options)  # It may check its options as it is made.
    except Exception as error:
        raise UsageError(f"the options of {analyzer.name}: {describe_failure(error)}") from None
    return options
