"""Write made-up H13 programs as assembly text, for the golden cases, the tests and the benchmarks."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import anefw
from anefw import isa

Settings = dict[str, Any]
"""Values by role, or by a field's full name."""
Shape = tuple[int, int, int]
"""Channels, height and width."""

CONSTANTS, FIRST, SECOND, RESULT = 1, 4, 5, 6


@cache
def specs() -> Any:
    return anefw.Environment().specs


def planar(shape: Shape, function: str | None = None, *, second: Shape | None = None, **roles: Any) -> str:
    """y = function(x, z), or x alone. `roles` has `pe.scale` as `pe_scale`, and so on."""
    reduces, second = "pe_pool_mode" in roles, (second or shape) if function else None
    output = (shape[0], 1, 1) if reduces else shape
    settings = _task(shape, output, output) | dict.fromkeys(("pe.scale", "pe.pre_scale", "pe.final_scale"), 1)
    settings |= {"task.type": "reduce" if reduces else "unary", "pe.operation": "add", "common.patch.width_log2": 4}
    if second:
        settings |= _operand("source2", SECOND, second) | {"pe.operation": function, "pe.second_source": "plain"}
        settings["task.type"] = "reduce_binary" if reduces else "binary"
        for axis, size, own in zip(("channels", "height", "width"), shape, second, strict=True):
            settings[f"source2.broadcast_{axis}"] = int(own < size)
    return _program(settings | _dotted(roles), shape, output, second)


def neural(
    shape: Shape,
    weights: ArrayLike | None = None,
    biases: ArrayLike | None = None,
    *,
    groups: int = 1,
    stride: int = 1,
    pad: int = 0,
    kernel: int = 1,
    lanes: int = 1,
    table: isa.Table | None = None,
    **roles: Any,
) -> str:
    """A convolution; or without weights a copy, or what `ne_mode` says. As many groups as channels is depthwise."""
    w = None if weights is None else np.asarray(weights, np.float16)
    channels, inputs, *size = (shape[0], 1, kernel, kernel) if w is None else w.shape
    window = isa.Window(size[0], size[1], stride, stride, pad, pad)
    height, width = ((length + 2 * pad - taps) // stride + 1 for length, taps in zip(shape[1:], size, strict=True))
    unicast = w is None or groups == channels > 1
    groups = 1 if unicast else groups
    stored = (width, height, channels) if roles.get("ne_transposed") else (channels, height, width)
    settings = _task(shape, (channels, height, width), stored, groups)
    settings |= {f"kernel.{name}": value for name, value in window._asdict().items()}
    settings |= {"task.type": "neural", "task.cores_log2": 4, "task.lanes_log2": lanes.bit_length() - 1}
    settings |= {"groups.unicast": int(unicast), "groups.unicast_inputs": inputs if unicast else 1}
    settings |= {"ne.mode": "bypass" if w is None else "convolve", "ne.unit_kernel": int(w is None)}
    settings |= {"ne.bias": int(biases is not None), "ne.activation": "table" if table else "none"}
    settings |= {"ne.binary_point": -4, "ne.post_scale": 1, "ne.accumulator_bias": 0, "ne.config.argument_select": 1}
    settings |= {"weights.format": "fp16", "weights.sparse": int(w is not None and stride > 1)}
    streams = [b""] * min(channels, 16) if table else []
    if w is not None:
        layout = isa.WeightLayout(
            datapath=specs()["h13"].datapath,
            outputs=channels // groups,
            inputs=inputs,
            window=window,
            groups=groups,
            cores=16,
            lanes=lanes,
            bias=biases is not None,
            sparse=stride > 1,
        )
        streams = isa.pack_weights(layout, w, None if biases is None else np.asarray(biases, np.float16))
    streams = [(isa.pack_table(table, specs()["h13"].datapath) if table else b"") + stream for stream in streams]
    settings |= _fetching(streams) | {"kernel_dma.config.sparse": settings["weights.sparse"]}
    return _program(settings | _dotted(roles), shape, stored, constants=b"".join(streams))


def assemble(text: str) -> isa.Program:
    return isa.assemble(text, specs())


def _dotted(roles: Mapping[str, Any]) -> Settings:
    return {name.replace("_", ".", 1): value for name, value in roles.items()}


def _task(shape: Shape, output: Shape, stored: Shape, groups: int = 1) -> Settings:
    settings: Settings = {"groups.count": groups, "task.tile_height": output[1], "source1.broadcast_width": 0}
    for side, (channels, height, width) in (("input", shape), ("output", output)):
        sizes = {"width": width, "height": height, "depth": 1, "channels": channels // groups}
        settings |= {f"{side}.{axis}": size for axis, size in sizes.items()}
    for name in ("width", "height", "depth", "stride_x", "stride_y", "upsample_x", "upsample_y"):
        settings[f"kernel.{name}"] = 1
    settings |= {"source1.relu": 0, "common.patch.width_log2": 0}
    return settings | _operand("source1", FIRST, shape, groups) | _operand("destination", RESULT, stored, groups)


def _operand(name: str, slot: int, shape: Shape, groups: int = 1) -> Settings:
    size, plane, row, _ = isa.make_tensor(name, "in", slot, (1, *shape), datapath=specs()["h13"].datapath).strides
    roles = {"slot": slot, "dma": 1, "base": 0, "format": "fp16", "memory_format": "fp16", "row_stride": row}
    roles |= {"channel_stride": plane, "group_stride": size // groups}
    roles |= {"l2_base": 0x80000 * (slot - FIRST), "l2_channel_stride": min(row, 256)}
    dma_format = f"{'destination' if name == 'destination' else 'source'}_dma.{name}_format"
    settings: Settings = {f"header.slots.{name}_enable": 1, f"{dma_format}.truncate": 3}
    if name != "source2":  # It shares these with source 1.
        roles |= {"l2_mode": "staged", "interleave": 1, "l2_interleave": 1}
        settings |= {f"{dma_format}.mode": 1, f"l2.{name}_config.element_size": "two_bytes"}
    return settings | {f"{name}.{role}": value for role, value in roles.items()}


def _fetching(streams: Sequence[bytes]) -> Settings:
    settings: Settings = {"kernel_dma.config.enable": int(bool(streams))}
    settings |= {"weights.slot": CONSTANTS, "header.weight_slots.weights_enable": 1} if streams else {}
    for core, stream in enumerate(streams):
        settings[f"kernel_dma.weight_config[{core}].enable"] = 1
        settings[f"kernel_dma.weight_offset[{core}].bytes"] = sum(map(len, streams[:core]))
        settings[f"kernel_dma.weight_size[{core}].bytes"] = len(stream)
    return settings


def _program(settings: Settings, x: Shape, y: Shape, z: Shape | None = None, constants: bytes = b"") -> str:
    spec = specs().get("h13")
    registers = {register.name: register for register in (*spec.header.values(), *spec.registers.values())}
    writes: dict[str, list[str]] = defaultdict(list)
    for key, value in settings.items():
        register, name = (
            (spec.roles[key][0].register, spec.roles[key][0].name) if key in spec.roles else key.rsplit(".", 1)
        )
        writes[register] += [f"{name}={value}"] if value else []
    lines = ["generation h13"]
    for line, slot, shape in (("input x", FIRST, x), ("input z", SECOND, z), ("output y", RESULT, y)):
        lines += [f"{line} slot={slot} shape=1,{','.join(map(str, shape))}"] if shape else []
    lines += ["", "task", *(f"  {name} {' '.join(writes[name])}".rstrip() for name in registers if name in writes)]
    if constants:
        lines += ["", f"constants slot={CONSTANTS}"]
        lines += [f"  bytes {constants[start : start + 32].hex(' ', 2)}" for start in range(0, len(constants), 32)]
    return "\n".join(lines) + "\n"
