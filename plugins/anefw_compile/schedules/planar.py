"""Passes of the planar engine: elementwise arithmetic."""

from collections.abc import Iterator, Sequence

from anefw.graph import Node
from anefw.isa import Operation, Planar, Shape, View
from anefw_compile.emit import Pass
from anefw_compile.storage import HALF, ROW_ALIGNMENT, Storage, part
from anefw_compile.target import Target
from anefw_compile.tiling import after, apart, l2_room, l2_row, l2_tile, log2_up, result_buffer

PLAIN = Planar(
    negate_first=False,
    negate_second=False,
    pre_scale=1.0,
    scale=1.0,
    bias=0.0,
    condition="none",
    reduction=None,
    final_scale=1.0,
    epsilon=0.0,
    activation="none",
)
_FUNCTIONS = {"add": "add", "sub": "add", "mul": "multiply", "min": "min", "max": "max"}


def arithmetic(storage: Storage, node: Node, result: View) -> Iterator[Pass]:
    """A scalar that is added or multiplied goes into a register, and needs no second source."""
    x, z = node.inputs[0], node.inputs[-1]
    if node.op == "abs":
        planar = PLAIN._replace(condition="abs")
    elif z.op == "constant" and not z.shape and node.op in ("add", "sub", "mul"):
        number = -float(z.value) if node.op == "sub" else float(z.value)
        planar = PLAIN._replace(scale=number) if node.op == "mul" else PLAIN._replace(bias=number)
    else:
        planar, sources = PLAIN._replace(negate_second=node.op == "sub"), [storage.view(x), storage.view(z)]
        return elementwise(storage.target, _FUNCTIONS[node.op], planar, sources, result)
    return elementwise(storage.target, "copy", planar, [storage.view(x)], result)


def elementwise(target: Target, function: str, planar: Planar, sources: Sequence[View], result: View) -> Iterator[Pass]:
    """One pass, or one for each run of channels if a row of them all does not fit L2. Sources are broadcast."""
    shape, memory = result.shape, target.conventions.memory
    padding = 2 * memory.l2_banks * memory.l2_bank_width
    row = l2_row(target, min(shape.width, target.conventions.tiling.patch.widest))
    most = (l2_room(target) // len(sources) - padding) // row
    for start in range(0, shape.channels, most):
        parts = [part(view, "channels", start, most) if view.shape.channels > 1 else view for view in sources]
        parts = [_for_each_item(view, shape.groups) for view in parts]
        yield _pass(target, function, planar, parts, part(result, "channels", start, most))


def _for_each_item(view: View, batch: int) -> View:
    if view.shape.groups == batch:
        return view
    return view._replace(shape=view.shape._replace(groups=batch), strides=(0, *view.strides[1:]))


def _pass(target: Target, function: str, planar: Planar, sources: Sequence[View], result: View) -> Pass:
    shape, patch = result.shape, target.conventions.tiling.patch
    width_log2 = log2_up(min(max(shape.width, patch.narrowest), patch.widest))
    height_log2 = min(log2_up(shape.height), max(0, log2_up(patch.pixels) - width_log2))
    height = shape.height
    while after((tiles := _tiles(target, sources, height, 1 << width_log2))[-1]) > l2_room(target):
        height = 1 << log2_up(height) - 1
    counterparts = {f"source{number}": tile for number, tile in enumerate(tiles, 1)}
    return Pass(
        Operation(0, "elementwise", function, shape, shape, tuple(sources), result, planar=planar),
        counterparts | {"destination": result_buffer(after(tiles[-1]))},
        {
            "task.tile_height": height,
            "patch_width_log2": width_log2,
            "patch_height_log2": min(height_log2, log2_up(height)),
        },
    )


def _tiles(target: Target, sources: Sequence[View], height: int, patch_width: int) -> list[View]:
    """The engine reads both sources at once, and several rows of a narrow patch. All must lie in different banks."""
    tiles: list[View] = []
    for view in sources:
        shape = Shape(1, 1, view.shape.channels, min(view.shape.height, height), min(view.shape.width, patch_width))
        channel = l2_row(target, shape.width)
        row = shape.channels * channel
        if HALF * patch_width < ROW_ALIGNMENT:
            row = apart(target, row, HALF * patch_width, target.conventions.tiling.rows_per_read)
        tiles.append(l2_tile(apart(target, after(tiles[-1]), ROW_ALIGNMENT) if tiles else 0, shape, channel, row))
    return tiles
