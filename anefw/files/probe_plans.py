"""Probe plans: named sets of parameters, each of which stands for a small program. See docs/inference.md."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from anefw.document import DocumentError, Place, Problem, read_document
from anefw.files.manifest import read_parameter


def _file_stem(node: Any) -> str:
    if not isinstance(node, str) or not re.fullmatch(r"\w[\w.-]{0,119}", node, re.ASCII):
        raise ValueError("a name is letters, digits, _, . and -, since it becomes a file's")
    return str(node)


def _value(node: Any) -> Any:
    # No parameter of a plan is digits as text, so quotes change nothing.
    return read_parameter(str(node) if isinstance(node, str) else node)


@dataclass(kw_only=True)
class _Probe:
    place: Place
    name: Annotated[str, _file_stem]
    parameters: dict[Annotated[str, str.lower], Annotated[Any, _value]]


@dataclass(kw_only=True)
class _Plan:
    probes: tuple[_Probe, ...]


def read_probe_plan(path: Path) -> dict[str, dict[str, Any]]:
    """The parameters of each probe, by its name."""
    probes = read_document(path, _Plan).probes
    first = {probe.name.lower(): probe for probe in reversed(probes)}
    if repeats := [probe for probe in probes if first[probe.name.lower()] is not probe]:
        raise DocumentError([Problem(probe.place, f"an earlier probe is named {probe.name}") for probe in repeats])
    return {probe.name: probe.parameters for probe in probes}


def probe_plan_text(plan: Mapping[str, Mapping[str, Any]]) -> str:
    import yaml

    probes = [{"name": name, "parameters": dict(parameters)} for name, parameters in plan.items()]
    return yaml.safe_dump({"probes": probes}, default_flow_style=None, sort_keys=False, width=200)
