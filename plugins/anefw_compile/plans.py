"""Read a probe plan, as `anefw probes plan` and `anefw perf plan` write one."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from anefw.document import DocumentError, Place, Problem, read_document


def _file_stem(node: Any) -> str:
    if not isinstance(node, str) or not re.fullmatch(r"\w[\w.-]{0,119}", node, re.ASCII):
        raise ValueError("a probe's name becomes a file's, so it is letters, digits, _, . and -")
    return str(node)


def _value(node: Any) -> Any:
    if not isinstance(node, str):
        raise ValueError("a parameter is a single value")
    with suppress(ValueError):
        return int(node, 16 if "x" in node.lower() else 10)
    with suppress(ValueError):
        return float(node)
    return {"true": True, "false": False}.get(node.lower(), str(node))


@dataclass(kw_only=True)
class _Probe:
    place: Place
    name: Annotated[str, _file_stem]
    parameters: dict[str, Annotated[Any, _value]]


@dataclass(kw_only=True)
class _Plan:
    probes: tuple[_Probe, ...]


def read_plan(path: Path) -> dict[str, dict[str, Any]]:
    """The parameters of each probe, by its name."""
    probes = read_document(path, _Plan).probes
    first = {probe.name.lower(): probe for probe in reversed(probes)}
    if repeats := [probe for probe in probes if first[probe.name.lower()] is not probe]:
        raise DocumentError([Problem(probe.place, f"an earlier probe is named {probe.name}") for probe in repeats])
    return {probe.name: {str(name): value for name, value in probe.parameters.items()} for probe in probes}
