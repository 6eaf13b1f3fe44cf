"""List everything that a user's program may rely on, in the anefw that is imported.

Each entry `offers` things, which a later release may only add to, and `needs` things of its callers or subclasses,
which a later release may only drop.
"""

import dataclasses
import inspect
import sqlite3
import tempfile
from contextlib import closing
from importlib import import_module
from pathlib import Path

import click

import anefw
from anefw import hookspecs
from anefw.cli.main import main
from anefw.kb.query import named_queries

CORE_MODULES = ("anefw", "anefw.cli", "anefw.document", "anefw.isa", "anefw.spec")


def surface():
    environment = anefw.Environment()
    entries = [*_python(environment), *_commands(main, "anefw"), *_registered(environment), *_sql(environment)]
    return {name: {"offers": sorted(offers), "needs": sorted(needs)} for name, offers, needs in entries}


def breaks(released, current):
    """In words, each way in which a program for the released surface could fail on the current one."""
    for name, old in released.items():
        if name not in current:
            yield f"{name} is missing"
            continue
        yield from (f"{name} no longer has {what}" for what in old["offers"] if what not in current[name]["offers"])
        yield from (f"{name} now needs {what}" for what in current[name]["needs"] if what not in old["needs"])


def _python(environment):
    for name in (*CORE_MODULES, *(plugin.origin for plugin in environment.plugins.values())):
        module = import_module(name)
        for public in getattr(module, "__all__", ()):
            yield from _object(f"{name}.{public}", getattr(module, public))
    for name, hook in vars(hookspecs).items():
        if name.startswith("anefw_"):
            yield _signature(f"hook {name}", hook)
    yield "entry point group", [hookspecs.ENTRY_POINT_GROUP], []


def _object(name, value):
    if inspect.isclass(value) and value.__module__.startswith("anefw"):
        yield from _class(name, value)
    elif inspect.isfunction(inspect.unwrap(value) if callable(value) else value):
        yield _signature(name, value)
    else:
        yield name, [], []


def _class(name, cls):
    own = [base for base in cls.__mro__ if base.__module__.startswith("anefw")]
    members = {
        member for base in own for member in (*vars(base), *inspect.get_annotations(base)) if not member.startswith("_")
    }
    offers = {f"the member {member}" for member in members}
    offers |= {f"the base {base.__name__}" for base in cls.__mro__ if getattr(anefw, base.__name__, None) is base}
    if issubclass(cls, tuple):
        # It is unpacked by position, so one more field would break that.
        offers.add(f"exactly the fields {', '.join(cls._fields)}")
    yield name, offers, [f"the method {method}" for method in getattr(cls, "__abstractmethods__", ())]
    if any({"__init__", "__new__"} & vars(base).keys() for base in own):
        yield _signature(f"{name}()", cls)
    for member in members:
        if inspect.isroutine(method := getattr(cls, member, None)) and callable(method):
            yield _signature(f"{name}.{member}", method)


def _signature(name, function):
    offers, needs = [], []
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            offers.append(f"{parameter.kind.description} arguments")
            continue
        if parameter.kind != parameter.KEYWORD_ONLY:
            offers.append(f"{parameter.name} at position {position}")
        if parameter.kind != parameter.POSITIONAL_ONLY:
            offers.append(f"the keyword {parameter.name}")
        if parameter.default is parameter.empty:
            needs.append(f"the argument {parameter.name}")
    return name, offers, needs


def _commands(command, name):
    offers, needs = [], []
    arguments = [parameter for parameter in command.params if isinstance(parameter, click.Argument)]
    for parameter in command.params:
        is_flag = parameter not in arguments
        labels = [*parameter.opts, *parameter.secondary_opts] if is_flag else [f"argument {arguments.index(parameter)}"]
        offers += labels
        offers += [f"{labels[-1]} {choice}" for choice in getattr(parameter.type, "choices", ())]
        if parameter.multiple or parameter.nargs == -1:
            offers.append(f"several of {labels[-1]}")
        if parameter.required:
            needs.append(labels[-1])
    yield f"command {name}", offers, needs
    if isinstance(command, click.Group):
        with click.Context(command) as context:
            for verb in command.list_commands(context):
                yield from _commands(command.get_command(context, verb), f"{name} {verb}")


def _registered(environment):
    yield "plugins", environment.plugins, []
    yield "loaders", [loader.format for _, loader in environment.loaders], []
    yield "writers", [suffix for _, writer in environment.writers for suffix in writer.suffixes], []
    yield "exporters", [exporter.format for _, exporter in environment.exporters], []
    yield "devices", [device.name for _, device in environment.devices], []
    yield "generations", environment.specs.generations, []
    for plugin, analyzer in environment.analyzers:
        options = dataclasses.fields(analyzer) if dataclasses.is_dataclass(analyzer) else ()
        yield f"analyzer {analyzer.name} of {plugin.name}", [f"the option {option.name}" for option in options], []


def _sql(environment):
    with tempfile.TemporaryDirectory() as folder:
        db = Path(folder, "empty.db")
        anefw.analyze(db=db, jobs=1, environment=environment)
        with closing(sqlite3.connect(db)) as connection:
            for (view,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'view'").fetchall():
                if not view.startswith("_"):
                    yield f"view {view}", _columns(connection.execute(f'SELECT * FROM "{view}"')), []
            for query in named_queries(environment).values():
                columns = _columns(connection.execute(query.sql, dict.fromkeys(query.parameters)))
                yield f"query {query.name}", [*columns, *(f"the parameter {name}" for name in query.parameters)], []


def _columns(cursor):
    return [f"the column {column[0]}" for column in cursor.description]
