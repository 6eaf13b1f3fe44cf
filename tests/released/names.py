"""List the names that the imported anefw offers, as the changelog spells them: "column `images.path`".

`add_release` runs this on the code of old releases too, so it asks in ways that the docs show wherever it can.
"""

import dataclasses
import inspect
import json
import sqlite3
import tempfile
from contextlib import closing
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path

import click
from click.testing import CliRunner

import anefw
from anefw import hookspecs
from anefw.cli.main import main

PLUGIN_GROUP = "anefw.v1"


def offered():
    """Every name but those of Python, which `has_python_name` looks up one at a time."""
    return {f"{kind} `{name}`" for kind, name in (*_commands(main, "anefw"), *_plugins(), *_queries(), *_views())}


def has_python_name(name):
    """Whether a name such as `anefw.load`, `anefw.Context.part` or `anefw.export(db=)` is there."""
    path, _, keyword = name.removesuffix("=)").partition("(")
    package, *attributes = path.split(".")
    try:
        value = import_module(package)
        for attribute in attributes:
            value = _attribute(value, attribute)
    except (AttributeError, ImportError):
        return False
    if not keyword:
        return True
    parameter = inspect.signature(value).parameters.get(keyword)
    return parameter is not None and parameter.kind != parameter.POSITIONAL_ONLY


def _attribute(owner, name):
    if hasattr(owner, name):
        return getattr(owner, name)
    if inspect.ismodule(owner):
        return import_module(f"{owner.__name__}.{name}")
    if any(name in inspect.get_annotations(base) for base in getattr(owner, "__mro__", ())):
        return None
    # What `__init__` sets is only on an instance.
    if owner is anefw.Environment:
        return getattr(owner(), name)
    raise AttributeError(name)


def _commands(command, path):
    yield "verb", path
    for option in command.params:
        if not isinstance(option, click.Option) or option.hidden:
            continue
        for flag in (*option.opts, *option.secondary_opts):
            yield "flag", f"{path} {flag}"
            yield from (("flag", f"{path} {flag} {choice}") for choice in getattr(option.type, "choices", ()))
        if option.envvar:
            yield "variable", option.envvar
    if isinstance(command, click.Group):
        with click.Context(command) as context:
            for verb in command.list_commands(context):
                yield from _commands(command.get_command(context, verb), f"{path} {verb}")


def _plugins():
    yield from (("hook", name) for name in vars(hookspecs) if name.startswith("anefw_"))
    for entry in entry_points(group=PLUGIN_GROUP):
        plugin = entry.load()
        yield "plugin", entry.name
        yield from (("exporter", exporter.format) for exporter in _registered(plugin, "anefw_exporters"))
        yield from (("device", device.name) for device in _registered(plugin, "anefw_devices"))
        for analyzer in (*_registered(plugin, "anefw_analyzers"), *_registered(plugin, "anefw_corpus_analyzers")):
            yield "analyzer", analyzer.name
            options = dataclasses.fields(analyzer) if dataclasses.is_dataclass(analyzer) else ()
            yield from (("option", f"{analyzer.name}.{option.name}") for option in options)


def _registered(plugin, hook):
    return getattr(plugin, hook)() if hasattr(plugin, hook) else ()


def _queries():
    listing = CliRunner().invoke(main, ["query", "--list", "--format", "json"], catch_exceptions=False)
    for query in json.loads(listing.stdout):
        yield "query", query["name"]
        yield from (("parameter", f"{query['name']}.{name}") for name in query["parameters"].split())


def _views():
    with tempfile.TemporaryDirectory() as folder:
        db = Path(folder, "empty.db")
        anefw.analyze(db=db, jobs=1)
        for view, columns in columns_by_view(db).items():
            yield "view", view
            yield from (("column", f"{view}.{column}") for column in columns)


def columns_by_view(db):
    with closing(sqlite3.connect(db)) as connection:
        views = connection.execute("SELECT name FROM sqlite_master WHERE type = 'view' AND name NOT GLOB '_*'")
        columns = "SELECT name FROM pragma_table_info(?)"
        return {view: [name for (name,) in connection.execute(columns, [view])] for (view,) in views.fetchall()}
