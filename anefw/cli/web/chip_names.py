"""A chip has many names, and a column holds one of them: `h16`, `M4` or `t8132`."""

import re
from collections.abc import Iterator, Mapping

from anefw.errors import UsageError
from anefw.spec import Specs

CHIP_COLUMNS = ("generation", "chip", "product")

_OPERAND = r"'[^']*'|\"[^\"]*\"|:\w+"
_COMPARED = re.compile(
    rf"\b({'|'.join(CHIP_COLUMNS)})[\"\]]?\s*(?:==?|!=|<>|is|(?:not\s+)?in\s*\()\s*((?:(?:{_OPERAND})[,\s]*)+)",
    re.IGNORECASE,
)


def stored_names(column: str, typed: str, specs: Specs) -> list[str]:
    """What a column may hold for a chip. An unknown name may be a made-up chip's, and stays."""
    try:
        generation = specs.generation(typed.strip())
    except UsageError:
        return [typed]
    if column == "generation":
        return [generation]
    chips = specs.chips_of(generation)
    products = [name for names in chips.values() for name in names if _key(name) == _key(typed)]
    named = {chip: names for chip, names in chips.items() if _key(chip) == _key(typed) or {*products} & {*names}}
    meant = named or chips  # The name of a generation stands for all its chips.
    products = products or [name for names in meant.values() for name in names]
    return list(dict.fromkeys([*products, *meant, generation]))


def sql_hints(sql: str, parameters: Mapping[str, str], specs: Specs) -> Iterator[str]:
    """A person's SQL is run as it is written, so say where it has a name that the column never holds."""
    for column, operands in _COMPARED.findall(sql):
        for operand in re.findall(_OPERAND, operands):
            if operand.startswith(":") and operand.endswith("generation"):
                continue  # `typed_parameters` translates these.
            typed = parameters.get(operand[1:], "") if operand.startswith(":") else operand[1:-1]
            names = stored_names(column.lower(), typed, specs)
            if typed not in names:
                spellings = " or ".join(f"'{name}'" for name in names)
                yield f"SQL compares names as they are stored. For '{typed}', {column} holds {spellings}."


def _key(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower()).removeprefix("apple")
