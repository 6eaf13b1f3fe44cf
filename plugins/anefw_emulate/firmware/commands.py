"""`anefw emulate`."""

from collections.abc import Callable
from typing import Any

import click

from anefw import Environment
from anefw.cli import (
    INPUT_FILE,
    base_option,
    force_option,
    format_option,
    generation_option,
    other_database_option,
    parse_seconds,
    whole_number,
    with_environment,
)

_Command = Callable[..., None]


def _pairs(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for text in texts:
        if not all(text.partition("=")):
            raise click.BadParameter(f"write {option.metavar}, not {text!r}")
        name, _, value = text.partition("=")
        if name.strip() in pairs:
            raise click.BadParameter(f"{name.strip()} is given twice")
        pairs[name.strip()] = value
    return pairs


def _pairs_option(flag: str, name: str, metavar: str, purpose: str) -> Callable[[_Command], _Command]:
    return click.option(flag, name, metavar=metavar, multiple=True, callback=_pairs, help=f"{purpose} Repeatable.")


class _OrderedCommand(click.Command):
    """Also passes `order`, the options as they were typed. Click alone keeps order only within one option."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        *_, order = self.make_parser(ctx).parse_args(list(args))
        rest = super().parse_args(ctx, args)
        for option in order:
            if ctx.params.get(option.name or "") == "":
                raise click.BadParameter("it is empty", ctx, option)
        ctx.params["order"] = tuple(option.name for option in order)
        return rest


@click.command(cls=_OrderedCommand)
@click.argument("path", metavar="FILE", type=INPUT_FILE, help="arm64 code, bare or in a container.")
@click.option("-m", "--machine", type=INPUT_FILE, help="A machine file: RAM, devices, buffers and when to stop.")
@click.option("--call", metavar="NAME_OR_ADDRESS", multiple=True, help="Call this, not the entry point. Repeatable.")
@click.option("--arg", "arguments", metavar="VALUE", multiple=True, help="That call's next argument. Repeatable.")
@click.option("--send", "sends", metavar="COMMAND[=BUFFER]", multiple=True, help="Send a command. Repeatable.")
@_pairs_option("--set", "settings", "PLACE=VALUE", "Set a register (x2) or memory (arg0->0x8).")
@_pairs_option("--buffer", "buffers", "NAME=SIZE|hex:BYTES", "Make a buffer, whose name stands for its address.")
@_pairs_option("--file", "files", "NAME=FILE", "The file for a buffer, a program or a program's input.")
@_pairs_option("--save", "saves", "NAME=FILE", "Write a buffer or a tensor to a file afterwards.")
@force_option
@click.option("--device", "devices", metavar="TYPE@WHERE[,KEY=VALUE]", multiple=True, help="Add a device. Repeatable.")
@click.option("--until", metavar="TEXT", help="Stop once the console shows this.")
@click.option(
    "--max-instructions",
    type=whole_number(1),
    metavar="N",
    help="Stop after this many.  [default: 1000000000]",
)
@click.option(
    "--timeout",
    "max_seconds",
    type=parse_seconds,
    metavar="SECONDS",
    help="How long the code may run.  [default: 60]",
)
@click.option(
    "--symbolic/--no-symbolic", default=None, help="Analyse the code first.  [default: unless it is a large boot]"
)
@click.option("--member", metavar="TEXT", help="In a container, the code whose name holds this.")
@other_database_option("Store the accesses and events in this knowledge base.")
@click.option("--label", metavar="NAME", help="The run's name in --db. It replaces an earlier run of that name.")
@click.option(
    "--last",
    metavar="N",
    type=whole_number(0),
    default=10,
    show_default=True,
    help="How many accesses a table shows.",
)
@base_option
@generation_option
@format_option("text", "json")
@with_environment
def emulate(environment: Environment, **flags: Any) -> None:
    """Run arm64 firmware or a driver's function against modelled devices.

    The exit code is 1 if the code crashed, misused a device or ran into a limit.
    """
    from anefw_emulate.firmware.flags import Flags
    from anefw_emulate.firmware.session import run_session

    if run_session(Flags(**flags), environment).failed:
        raise click.exceptions.Exit(1)
