"""`memory` and `pages`."""

import dataclasses
import re
from collections.abc import Iterator
from pathlib import Path

import click

import anefw
from anefw import Environment, Lint, UsageError
from anefw.cli import (
    NAME_OR_PATH,
    format_option,
    generation_option,
    note,
    parse_size,
    print_json,
    print_rows,
    print_tables,
    program_argument,
    read_text,
    with_environment,
)
from anefw_memory.pages import DEFAULT_PAGE_SIZE, group_by_page

_GROUPED_DIGITS = re.compile(r"(?<![\w,])[1-9][0-9]{0,2}([,'\u00a0\u2009\u202f][0-9]{3})+(?!,?\w)")
"""Such as 65,536, with any of the thousands separators that spreadsheets write."""

_page_size_option = click.option(
    "--page-size",
    type=parse_size,
    metavar="SIZE",
    default=str(DEFAULT_PAGE_SIZE),
    show_default=True,
    help="The bytes of a page, such as 16K.",
)


@click.command()
@program_argument
@generation_option
@_page_size_option
@format_option("text", "json")
@with_environment
def memory(file: Path, generation: str | None, page_size: int, output_format: str, environment: Environment) -> None:
    """Show how a program uses memory, and which task feeds which."""
    from anefw_memory.analyzer import MemoryAnalyzer

    program = anefw.load_program(file, generation=generation, environment=environment)
    tables: dict[str, list[dict[str, object]]] = {}
    for finding in MemoryAnalyzer(page_size).program_findings(program):
        if isinstance(finding, Lint):
            note(f"warning: {finding.location}: {finding.message}")
        else:
            row = {name: value for name, value in dataclasses.asdict(finding).items() if name != "evidence"}
            tables.setdefault(finding.view, []).append(row)
    if output_format == "json":
        print_json(tables)
    else:
        print_tables(tables, hex_columns=("offset", "top"))


@click.command()
@click.argument(
    "addresses",
    metavar="ADDRESS_OR_FILE...",
    nargs=-1,
    required=True,
    type=NAME_OR_PATH,
    help="Addresses, in decimal or with 0x, or text files of them (- for stdin).",
)
@_page_size_option
@format_option("table", "json", "csv")
def pages(addresses: tuple[str, ...], page_size: int, output_format: str) -> None:
    """Count addresses by page."""
    counts = group_by_page((address for argument in addresses for address in _addresses(argument)), page_size)
    print_rows(("page", "accesses"), counts.items(), output_format, hex_columns=("page",))


def _addresses(argument: str) -> list[int]:
    is_file = argument == "-" or Path(argument).is_file()
    found: list[int] = []
    for number, line in enumerate((read_text(Path(argument)) if is_file else argument).splitlines(), 1):
        try:
            found += _addresses_in(line.partition("#")[0])
        except ValueError as error:
            if is_file:
                raise anefw.AnefwError(f"{argument}:{number}: {error}") from None
            raise UsageError(f"{error}, or name a file") from None
    return found


def _addresses_in(line: str) -> Iterator[int]:
    if grouped := _GROUPED_DIGITS.search(line):
        raise ValueError(f"{grouped[0]!r} may be one address or several; write no separator, or a comma and a space")
    for word in re.findall(r"""[^\s,;"']+""", line):
        if not re.fullmatch(r"0[xX][0-9a-fA-F]{1,16}|0|[1-9][0-9]{0,19}", word):
            raise ValueError(f"{word!r} is no address; write it in decimal, or in hex with 0x")
        yield int(word, 0)
