"""The table of ports that omarchy-ane's `ane-run --ports` reads, and passes to `ane_m2_init_ports`.

The form is from joshuaswarren/omarchy-ane at 011b0b58a2, tools/ane-run.c. Its reader refuses any other key in a port,
and skips those beside `ports`.
"""

import json
import re
from collections.abc import Mapping
from typing import Any

from anefw.isa import Buffer, Program, Tensor, align
from anefw_formats.m2_package import SCRATCH_BUFFER, SCRATCH_SLOT

_UNREADABLE = re.compile(r'[^ -~]|["\\=]')
"""The reader knows no escapes, and `--in NAME=FILE` ends a name at its first equals sign."""


def port_table(program: Program, buffers: Mapping[int, Tensor], name: str) -> bytes:
    """`packed` tells where each tensor lies in a port that holds several."""
    bindings: dict[int, Tensor | Buffer] = dict(buffers)
    if SCRATCH_SLOT in program.slots:
        bindings[SCRATCH_BUFFER] = program.slots[SCRATCH_SLOT]
    names: dict[int, str] = {}
    for binding in bindings.values():
        readable = _UNREADABLE.sub("_", binding.name)
        while not readable or readable in names.values():
            readable += "_"
        names[binding.slot] = readable
    page = program.spec.datapath.page_bytes
    table = {
        "program": _UNREADABLE.sub("_", name),
        "ports": [_port(names[binding.slot], binding, buffer, page) for buffer, binding in bindings.items()],
    }
    if program.is_packed:
        table["packed"] = [
            {"name": tensor.name, "port": names[tensor.slot], "offset": tensor.offset, **_geometry(tensor)}
            for tensor in program.tensors
            if tensor != program.slots[tensor.slot]
        ]
    return json.dumps(table, indent=2).encode() + b"\n"


def _port(name: str, binding: Tensor | Buffer, buffer: int, page: int) -> dict[str, Any]:
    port = {
        "name": name,
        "direction": f"{binding.direction}put" if isinstance(binding, Tensor) else "scratch",
        "bar_slot": binding.slot,
        "buffer_id": buffer,
        "surface_bytes": binding.size,
        "tile_bytes": align(binding.size, page),
    }
    return port | _geometry(binding) if isinstance(binding, Tensor) else port


def _geometry(tensor: Tensor) -> dict[str, Any]:
    return {"shape": tensor.shape, "strides": tensor.strides, "dtype": tensor.dtype}
