"""What the verbs that show arm64 code share. The plugin that analyses code gives them its text through a hook."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from anefw.cli.options import INPUT_FILE, other_database_option
from anefw.cli.output import print_json, print_lines
from anefw.errors import UnsupportedError, UsageError

if TYPE_CHECKING:
    from anefw.environment import Environment
    from anefw.model.listings import CodeLister, CodeListing, CodeRequest

program_or_code_argument = click.argument(
    "file", type=INPUT_FILE, help="A .hwx, .ane or .td file. With --function, arm64 code, bare or in a container."
)
function_option = click.option("--function", metavar="NAME_OR_ADDRESS", help="Show this function of arm64 code.")
command_option = click.option(
    "--command", metavar="NAME_OR_ID", help="Show the code that handles this command of a firmware."
)
code_database_option = other_database_option("Keep the code's findings here for the next time.")


def asks_for_code(request: CodeRequest) -> bool:
    """Whether it names a function or a command."""
    if request.function and request.command:
        raise UsageError("give --function or --command, not both")
    if request.function or request.command:
        return True
    if request.db or request.base is not None:
        raise UsageError("--db and --base are for arm64 code; name a function with --function")
    return False


def code_lister(environment: Environment) -> CodeLister:
    if not environment.code_listers:
        raise UnsupportedError("no plugin shows arm64 code; `anefw plugins` tells whether `symbolic` has failed")
    _, lister = environment.code_listers[-1]
    return lister


def print_code(listing: CodeListing, output_format: str) -> None:
    if output_format == "json":
        print_json(listing.data)
    else:
        print_lines(listing.lines)


@contextmanager
def expecting_program(request: CodeRequest) -> Iterator[None]:
    """If the file is refused as no program, and it is code or holds some, say how to see that."""
    from anefw.files.direct import load_all

    try:
        yield
    except UnsupportedError:
        images = load_all([request.path], generation=request.generation, environment=request.environment)
        if any(image.kind == "code" for _, image in images):
            raise UsageError(
                f"{request.path}: it is code, not a program; name a function with --function. "
                "After `anefw analyze`, the view `functions` lists them"
            ) from None
        raise
