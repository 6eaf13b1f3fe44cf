"""The `anefw` command: finds each verb, and turns failures into messages and exit codes."""

import io
import sys
from importlib import import_module
from typing import Any

import click

from anefw import __version__
from anefw.cli.options import current_environment, folder_options
from anefw.cli.output import note
from anefw.errors import AnefwError, UsageError

# Each is the command of the same name in the module of the same name, imported only when it is wanted.
_CORE_VERBS = ("analyze", "corpus", "demo", "diff", "forget", "info", "merge", "plugins", "query", "spec", "status")
_INTERRUPTED = 130


class _Verbs(click.Group):
    def list_commands(self, context: click.Context) -> list[str]:
        return sorted({*_CORE_VERBS, *self._from_plugins(context)})

    def get_command(self, context: click.Context, name: str) -> click.Command | None:
        if name in _CORE_VERBS:
            command: click.Command = getattr(import_module(f"anefw.cli.{name}"), name)
            return command
        return self._from_plugins(context).get(name)

    def invoke(self, context: click.Context) -> Any:
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="backslashreplace")
        try:
            return super().invoke(context)
        except AnefwError as error:
            note(f"error: {error}")
            context.exit(2 if isinstance(error, UsageError) else 1)
        except KeyboardInterrupt:
            note("interrupted; what was finished is kept")
            context.exit(_INTERRUPTED)

    def _from_plugins(self, context: click.Context) -> dict[str, click.Command]:
        return {str(command.name): command for _, command in current_environment(context).commands}


@click.group(cls=_Verbs, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="anefw")
@folder_options
def main() -> None:
    """Turn Apple Neural Engine programs, drivers and firmware into a knowledge base.

    Start with `anefw demo`. The exit code is 0 on success, 1 if an input failed, and 2 on misuse.
    """
