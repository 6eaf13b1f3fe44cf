"""Resolve a spec's `datapath`, over the facts that hold for every generation."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from anefw.bundled import bundled_folder
from anefw.document import DocumentError, Place, read_document
from anefw.spec.checker import Checker
from anefw.spec.model import Datapath
from anefw.spec.schema import FactEntry
from anefw.text import unknown_name

# The least and the most that a spec may say. The emulator adds in a float64, which bounds the accumulator.
_RANGES = {
    "row_bytes": (2, 1 << 12),
    "page_bytes": (1 << 8, 1 << 24),
    "cores": (1, 256),
    "weight_alignment": (1, 1 << 12),
    "weight_copies": (0, 1),
    "sparse_length_bytes": (1, 8),
    "sparse_mask_bytes": (1, 2),
    "sparse_lanes": (1, 32),
    "linux_package": (0, 2),
    "linux_network_id": (0, 255),
    "linux_tasks": (1, 1 << 32),
    "linux_plain_tasks": (1, 1 << 32),
    "linux_plain_reads": (1, 1 << 32),
    "linux_plain_inputs": (1, 256),
    "linux_buffer_bytes": (1 << 8, 1 << 48),
    "linux_hwx_tensors": (0, 256),
    "linux_hwx_task_bytes": (1, 1 << 32),
    "linux_hwx_segment_bytes": (1, 1 << 48),
    "tensor_slots": (2, 256),
    "task_boundary": (0, 1 << 32),
    "accumulator_bits": (25, 48),
    "accumulator_fraction_bits": (8, 24),
}


@dataclass(kw_only=True)
class _CommonFile:
    place: Place
    sources: dict[str, str]
    datapath: dict[str, FactEntry]


@cache
def common_datapath() -> Datapath:
    """What holds for a generation whose spec does not say otherwise."""
    file = read_document(bundled_folder("specs") / "common" / "datapath.yaml", _CommonFile)
    checker = Checker(file.sources, {}, (), file.place)
    facts = _facts(file.datapath, checker, {})
    if checker.problems:
        raise DocumentError(checker.problems)
    return Datapath(**facts)


def resolve_datapath(entries: Mapping[str, FactEntry], checker: Checker) -> Datapath:
    common = common_datapath()
    return replace(common, **_facts(entries, checker, common.known)) if entries else common


def _facts(entries: Mapping[str, FactEntry], checker: Checker, inherited: Mapping[str, Any]) -> dict[str, Any]:
    facts: dict[str, Any] = {"known": dict(inherited)}
    for name, entry in entries.items():
        checker.require(entry.evidence and entry.source, entry, f"{name} needs evidence and a source")
        if name in _RANGES:
            least, most = _RANGES[name]
            is_valid = entry.value is not None and least <= entry.value <= most
            checker.require(is_valid, entry, f"{name} needs a `value` from {least} to {most}")
            facts[name] = entry.value
        elif name in ("table_kinds", "table_symmetries"):
            checker.require(entry.codes, entry, f"{name} needs `codes`")
            facts[name] = {code: str(meaning) for code, meaning in entry.codes.items()}
        elif name == "relu_curve":
            is_valid = all(re.fullmatch("0x[0-9a-f]{1,8}", word) for word in entry.codes.values())
            checker.require(is_valid, entry, f"{name} needs `codes` that are words in hex")
            facts[name] = {place: int(word, 16) for place, word in entry.codes.items() if is_valid}
        else:
            checker.require(False, entry, unknown_name("fact", name, [*_RANGES, "table_kinds", "table_symmetries"]))
        facts["known"][str(name)] = entry.evidence, checker.cited(entry.source, entry)
    return facts
