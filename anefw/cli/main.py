"""The `anefw` command: finds each verb, and turns failures into messages and exit codes."""

import io
import sys
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from typing import Any

import click

from anefw.cli.options import current_environment, folder_options, offer_force
from anefw.cli.output import note
from anefw.errors import AnefwError, NoEffectWarning, UsageError
from anefw.running import running_command
from anefw.text import unknown_name
from anefw.version import __version__

# Each is the command of the same name in the module of the same name, imported only when it is wanted.
_CORE_VERBS = (
    *("analyze", "completion", "corpus", "demo", "diff", "forget", "info"),
    *("merge", "plugins", "query", "serve", "spec", "status", "views"),
)
_SECTIONS = {
    "Start here": ("demo", "info", "analyze", "query", "views"),
    "Browse and publish": ("serve", "report", "export", "timeline"),
    "Read a program": ("explain", "decompile", "disasm", "memory", "profile", "weights", "pages"),
    "Make and run programs": ("asm", "convert", "compile", "run", "precision", "mutate", "verify"),
    "Study firmware, drivers and new chips": ("diff", "notes", "emulate", "spec", "infer", "probes", "perf"),
    "Upkeep": ("status", "merge", "forget", "corpus", "plugins", "completion"),
}
_INTERRUPTED = 130


class _Verbs(click.Group):
    def list_commands(self, context: click.Context) -> list[str]:
        return sorted({*_CORE_VERBS, *self._from_plugins(context)})

    def resolve_command(
        self, context: click.Context, arguments: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(context, arguments)
        if command and not context.resilient_parsing:
            _refuse_repeats(command, rest, context)
        return name, command, rest

    def get_command(self, context: click.Context, name: str) -> click.Command | None:
        if name in _CORE_VERBS:
            return offer_force(getattr(import_module(f"anefw.cli.{name}"), name))
        command = self._from_plugins(context).get(name)
        return command and offer_force(command)

    def sections(self, context: click.Context) -> dict[str, dict[str, click.Command]]:
        """The verbs in the order that help shows them."""
        left = {name: self.get_command(context, name) for name in self.list_commands(context)}
        sections = {
            title: {name: command for name in names if (command := left.pop(name, None)) and not command.hidden}
            for title, names in (_SECTIONS | {"From other plugins": tuple(left)}).items()
        }
        return {title: commands for title, commands in sections.items() if commands}

    def format_commands(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.list_commands(context)))
        for title, commands in self.sections(context).items():
            with formatter.section(title):
                formatter.write_dl(
                    [(name.ljust(width), command.get_short_help_str(200)) for name, command in commands.items()]
                )

    def parse_args(self, context: click.Context, arguments: list[str]) -> list[str]:
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="backslashreplace")
        with _explaining_failures(context):
            return super().parse_args(context, arguments)

    def invoke(self, context: click.Context) -> Any:
        with _explaining_failures(context), running_command(), warnings.catch_warnings():
            warnings.simplefilter("error", NoEffectWarning)
            warnings.showwarning = partial(_show_warning, set())
            return super().invoke(context)

    def _from_plugins(self, context: click.Context) -> dict[str, click.Command]:
        return {
            str(command.name): command
            for _, command in current_environment(context).commands
            if " " not in str(command.name)
        }


def _show_warning(told: set[str], message: Warning | str, *_: Any) -> None:
    """Print a Python warning as one line, and only the first time that it is given."""
    if str(message) not in told:
        told.add(str(message))
        note(f"warning: {message}")


def _refuse_repeats(command: click.Command, arguments: list[str], parent: click.Context) -> None:
    """click keeps the last value of an option that takes one, and drops the others without a word."""
    context = click.Context(command, parent, resilient_parsing=True, **command.context_settings)
    _, rest, order = command.make_parser(context).parse_args(list(arguments))
    for option, count in Counter(order).items():
        if count > 1 and isinstance(option, click.Option) and not (option.multiple or option.is_flag or option.count):
            raise UsageError(f"{option.opts[-1]} is given {count} times, and takes one value")
    if isinstance(command, click.Group) and rest and (inner := command.get_command(context, rest[0])):
        _refuse_repeats(inner, rest[1:], context)


@contextmanager
def _explaining_failures(context: click.Context) -> Iterator[None]:
    try:
        yield
    except (click.exceptions.NoArgsIsHelpError, BrokenPipeError):
        raise
    except click.ClickException as error:
        _explain_click(error, context)
        context.exit(error.exit_code)
    except (AnefwError, NoEffectWarning) as error:
        first, *others = error.lines if isinstance(error, AnefwError) else [str(error)]
        for line in (f"error: {first}", *others):
            note(line)
        context.exit(2 if isinstance(error, UsageError | NoEffectWarning) else 1)
    except OSError as error:
        note(f"error: {f'{error.filename}: ' if error.filename else ''}{error.strerror or error}")
        context.exit(1)
    except KeyboardInterrupt:
        note("interrupted; what was finished is kept")
        context.exit(_INTERRUPTED)


def _explain_click(error: click.ClickException, root: click.Context) -> None:
    """In the same form as anefw's own errors."""
    context = getattr(error, "ctx", None) or root
    if isinstance(error, click.exceptions.NoSuchCommand) and isinstance(context.command, click.Group):
        message = unknown_name("command", error.command_name, context.command.list_commands(context))
    else:
        message = error.format_message().replace("\n\t", " ").removesuffix(".")
    note(f"error: {message[:1].lower()}{message[1:]}")
    if isinstance(error, click.UsageError):
        note(f"see `{context.command_path} --help`")


@click.group(
    "anefw",
    cls=_Verbs,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    epilog="`anefw COMMAND --help` lists a command's options. "
    "The exit code is 0 on success, 1 if an input failed, and 2 on misuse.",
)
@click.version_option(__version__, prog_name="anefw")
@folder_options
def main() -> None:
    """Turn Apple Neural Engine programs, drivers and firmware into a knowledge base."""
