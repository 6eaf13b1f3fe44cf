"""Read timings: each row's work, and how long it took."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from anefw import AnefwError
from anefw_perf.systems import System, system_in
from anefw_perf.timings.sheet import Sheet, read_sheet
from anefw_perf.timings.workloads import Workload, described, layers

_TIME_UNITS = {"s": 1.0, "sec": 1.0, "seconds": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
_SIZE_UNITS = {"": 1, "_bytes": 1, "_kb": 1e3, "_mb": 1e6, "_kib": 1 << 10, "_mib": 1 << 20}

# The columns that can give each quantity, with what one of theirs is worth.
_COLUMNS: dict[str, Mapping[str, float]] = {
    "seconds": {name + unit: worth for name in ("time_", "latency_", "") for unit, worth in _TIME_UNITS.items()},
    "rate": {"tflops": 1e12},
    "flops": {"flops": 1, "flop": 1, "ops": 1, "gflop": 1e9, "macs": 2, "multiply_adds": 2},
    "bytes": {"bytes": 1, "bytes_moved": 1},
    "weight_bytes": {"weight_bytes": 1},
    "working_set": {f"working_set{unit}": worth for unit, worth in _SIZE_UNITS.items()},
    "sparsity": {"sparsity": 1},
    "depth": {"depth": 1, "layers": 1},
    **{size: {size: 1} for size in "mkn"},
}


class Timing(NamedTuple):
    line: int
    chip: str
    work: Workload
    seconds: float
    sparsity: float = 0.0
    system: System | None = None


class Skipped(NamedTuple):
    line: int
    chip: str
    reason: str
    system: System | None = None


def read_timings(path: Path) -> list[Timing | Skipped]:
    sheet = read_sheet(path, [column for columns in _COLUMNS.values() for column in columns])
    if not {*_COLUMNS["seconds"], *_COLUMNS["rate"]} & set(sheet.columns):
        raise AnefwError(f"{path}: no column has the time and its unit: name one time_ms, time_us or time_s")
    rows = []
    for line, cells in sheet.rows:
        try:
            row = _row(line, cells, _quantities(sheet, cells))
        except ValueError as error:
            raise AnefwError(f"{path}:{line}: {error}") from None
        rows.append(row._replace(system=system_in(cells.get("system", ""))))
    return rows


def _quantities(sheet: Sheet, cells: Mapping[str, str]) -> dict[str, float]:
    found = {}
    for quantity, columns in _COLUMNS.items():
        column = next((column for column in columns if column in cells), None)
        if column and cells[column].lower() not in ("-", "n/a", "na", "#n/a", "nan"):
            try:
                found[quantity] = sheet.number(cells[column]) * columns[column]
            except ValueError as error:
                raise ValueError(f"{column}: {error}") from None
    return found


def _row(line: int, cells: Mapping[str, str], given: Mapping[str, float]) -> Timing | Skipped:
    chip, op = cells.get("chip", ""), cells.get("op", "")
    if given.get("sparsity", 0) > 1:
        raise ValueError("sparsity is the share of zeros: write 0.5 or 50%")
    if given.get("seconds") == 0 or (given.get("rate") == 0 and "seconds" not in given):
        raise ValueError("a time or a rate cannot be zero")
    if not given.keys() & {"seconds", "rate"}:
        return Skipped(line, chip, "no time")
    if re.search(r"int\d|fp32|fp8", op.lower()):
        return Skipped(line, chip, "not fp16")
    work = _workload(op, cells.get("shape", ""), given)
    if work is None or not (work.flops or "seconds" in given):
        return Skipped(line, chip, "its work is not given: flops and bytes; m, k and n; or op and shape")
    return Timing(line, chip, work, given.get("seconds") or work.flops / given["rate"], given.get("sparsity", 0.0))


def _workload(op: str, shape: str, given: Mapping[str, float]) -> Workload | None:
    if given.keys() >= {"flops", "bytes"}:
        work: Workload | None = Workload(given["flops"], given["bytes"], given["bytes"])
    elif given.keys() >= {*"mkn"}:
        work = layers(given["k"], given["n"], given["m"], depth=given.get("depth", 1))
    elif given.keys() >= {"flops", "working_set"}:
        work = Workload(given["flops"], given["working_set"], given["working_set"])
    else:
        work = described(op, shape)
    work = work and work._replace(**{name: given[name] for name in Workload._fields if name in given})
    if work and work.weight_bytes > work.bytes:
        raise ValueError("the weights are a part of the bytes, and cannot be more")
    return work
