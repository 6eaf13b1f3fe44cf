"""Write the reference pages from the code: `make docs`."""

import inspect
import re
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path

import click

from anefw.cli.main import main
from anefw.cli.views import installed_views
from anefw.environment import Environment
from anefw.kb.descriptions import CORE
from anefw.kb.query import named_queries
from anefw.kb.views import SHARED_COLUMNS

DOCS = Path(__file__).resolve().parent
_NOTICE = "<!-- `make docs` writes this page from the code. Do not edit it. -->"
_OPTIONS_LISTED_ONCE = ("plugin_dir", "spec_dir", "help")


def pages() -> dict[str, str]:
    environment = _built_in_only()
    return {
        "reference-commands.md": "\n\n".join(_commands_page(environment)) + "\n",
        "reference-views.md": "\n\n".join(_views_page(environment)) + "\n",
    }


def _built_in_only() -> Environment:
    """Whatever else is installed stays out of the pages."""
    built_in = tomllib.loads((DOCS.parent / "pyproject.toml").read_text())["project"]["entry-points"]["anefw.v1"]
    environment = Environment()
    environment.analyzers = [entry for entry in environment.analyzers if entry[0].name in built_in]
    environment.commands = [entry for entry in environment.commands if entry[0].name in built_in]
    if failed := [f"{name}: {error}" for name in built_in if (error := environment.plugins[name].error)]:
        raise SystemExit("\n".join(failed))
    return environment


def _commands_page(environment: Environment) -> Iterator[str]:
    root = click.Context(main, info_name="anefw", **main.context_settings)
    root.meta["anefw.environments"] = {((), ()): environment}
    sections = main.sections(root)
    yield "# Command reference"
    yield _NOTICE
    yield "[Commands](commands.md) has examples, exit codes and the Python equivalents."
    yield _table(
        ("Purpose", "Commands"),
        ((title, ", ".join(f"[`{name}`](#anefw-{name})" for name in verbs)) for title, verbs in sections.items()),
    )
    yield "These stand before the verb. The two folders may also follow any verb that uses plugins or specs."
    yield _parameters(main.get_params(root), root)
    for title, verbs in sections.items():
        yield f"## {title}"
        for name, command in verbs.items():
            yield from _command(click.Context(command, root, name))


def _command(context: click.Context) -> Iterator[str]:
    command = context.command
    yield f"### {context.command_path}"
    yield f"    {context.command_path} {' '.join(command.collect_usage_pieces(context))}"
    for paragraph in inspect.cleandoc(command.help or "").split("\n\n"):
        is_verbatim = paragraph.startswith("\b\n")
        yield f"```\n{paragraph[2:]}\n```" if is_verbatim else _escaped(paragraph)
    if own := [parameter for parameter in command.params if parameter.name not in _OPTIONS_LISTED_ONCE]:
        yield _parameters(own, context)
    for name in command.list_commands(context) if isinstance(command, click.Group) else ():
        member = command.get_command(context, name)  # type: ignore[attr-defined]
        yield from _command(click.Context(member, context, name))


def _parameters(parameters: Iterable[click.Parameter], context: click.Context) -> str:
    records = filter(None, (parameter.get_help_record(context) for parameter in parameters))
    return _table(("Argument or option", "Meaning"), ((f"`{form}`", _escaped(text)) for form, text in records))


def _views_page(environment: Environment) -> Iterator[str]:
    views = installed_views(environment).values()
    by_plugin = {plugin: list(own) for plugin, own in groupby(views, lambda view: view.plugin)}
    yield "# View reference"
    yield _NOTICE
    yield "`anefw views` and `anefw serve` show the same. [Knowledge base](knowledge-base.md) says how to use them."
    yield _table(
        ("Plugin", "Views"),
        ((plugin, ", ".join(f"[`{view.name}`](#{view.name})" for view in own)) for plugin, own in by_plugin.items()),
    )
    yield "## Named queries"
    yield "`anefw query NAME` runs one, and `-p NAME=VALUE` fills a parameter."
    yield _table(
        ("Name", "Parameters", "Answers"),
        (
            (f"`{name}`", _code(query.parameters), _escaped(query.description))
            for name, query in sorted(named_queries(environment).items())
        ),
    )
    yield "## Columns that views share"
    yield _columns(SHARED_COLUMNS.items())
    for plugin, own in by_plugin.items():
        yield "## Views of the core" if plugin == CORE else f"## Views of the {plugin} plugin"
        for view in own:
            shared = [name for name, text in view.columns.items() if text == SHARED_COLUMNS.get(name)]
            yield f"### {view.name}"
            yield _escaped(view.description) + (f"\n\nShared columns: {_code(shared)}." if shared else "")
            yield _columns(column for column in view.columns.items() if column[0] not in shared)


def _columns(columns: Iterable[tuple[str, str]]) -> str:
    return _table(("Column", "Meaning"), ((f"`{name}`", _escaped(text)) for name, text in columns))


def _code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _escaped(text: str) -> str:
    """Keep Markdown from reading anything but `code` into it."""
    return re.sub(r"(`[^`]*`)|[*<~]", lambda match: match[1] or f"\\{match[0]}", text.replace("  [", " ["))


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in (headings, *rows)]
    return "\n".join([lines[0], "|---" * len(headings) + "|", *lines[1:]])


if __name__ == "__main__":
    for page, text in pages().items():
        (DOCS / page).write_text(text, encoding="utf-8")
