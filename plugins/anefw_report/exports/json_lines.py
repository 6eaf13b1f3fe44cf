"""Findings as JSON Lines."""

import json
import math
from collections.abc import Iterator
from typing import Any

from anefw import ExportRequest

_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False, allow_nan=False, default=bytes.hex).encode


def json_lines(request: ExportRequest) -> Iterator[str]:
    for view in [row["kind"] for row in request.rows("SELECT DISTINCT kind FROM findings ORDER BY kind")]:
        addresses = request.address_columns(view)
        for row in request.select(view):
            # Many readers of JSON hold numbers as doubles, which would round a kernel's addresses.
            row |= {name: hex(row[name]) for name in addresses if row.get(name) is not None}
            row |= {name: str(value) for name, value in row.items() if _is_infinite(value)}
            yield _encode({"view": view, **row}) + "\n"


def _is_infinite(value: Any) -> bool:
    return isinstance(value, float) and not math.isfinite(value)
