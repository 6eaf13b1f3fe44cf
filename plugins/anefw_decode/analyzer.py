"""The `decode` analyzer."""

import hashlib
import json
import math
from collections.abc import Iterator
from functools import lru_cache

from anefw import Analyzer, Context, Finding, Image, Lint, ProgramImage, verify
from anefw.isa import LIFTED_TOGETHER, Layout, Operation, Program, explain
from anefw_decode.bits import bit_usage
from anefw_decode.findings import (
    OPERANDS,
    SPACES,
    BufferFinding,
    OperationFinding,
    PackedLayout,
    PackedTask,
    ProgramFinding,
    TensorFinding,
    UnnamedBits,
    UnnamedHeaderBits,
)
from anefw_decode.views import COLUMN_FORMATS, QUERIES, VIEWS


class DecodeAnalyzer(Analyzer):
    name = "decode"
    version = 4
    produces = (
        ProgramFinding,
        PackedTask,
        PackedLayout,
        UnnamedBits,
        UnnamedHeaderBits,
        TensorFinding,
        BufferFinding,
        OperationFinding,
        Lint,
    )
    views = VIEWS
    column_formats = COLUMN_FORMATS
    queries = QUERIES

    def accepts(self, image: Image) -> bool:
        return isinstance(image, ProgramImage)

    def split(self, image: Image) -> list[range]:
        assert isinstance(image, ProgramImage)
        tasks = range(len(image.stream.tasks) if image.stream else 1)
        return [tasks[start : start + LIFTED_TOGETHER] for start in tasks[::LIFTED_TOGETHER]]

    def analyze(self, image: ProgramImage, context: Context) -> Iterator[Finding]:
        part: range = context.part
        if part.start == 0:
            yield from _bindings(image)
        if image.stream is None:
            yield Lint(rule="not-decoded", location="program", message=image.why_undecoded())
            return
        program = image.program
        if part.start == 0:
            yield from bit_usage(program, image.compiler)
            yield from verify(program)
        operations = program.operations_from(part.start)
        yield from _tasks(program, operations)
        yield from (operation_finding(program, operation) for operation in operations)


def _bindings(image: ProgramImage) -> Iterator[Finding]:
    for tensor in sorted(image.tensors, key=lambda tensor: tensor.slot):
        n, c, h, w = tensor.shape
        yield TensorFinding(
            **{name: value for name, value in tensor._asdict().items() if name != "shape"}, n=n, c=c, h=h, w=w
        )
    for buffer in image.buffers:
        digest = None if buffer.data is None else hashlib.sha256(buffer.data).hexdigest()
        yield BufferFinding(kind=buffer.name, slot=buffer.slot, size=buffer.size, data_sha256=digest)


def _tasks(program: Program, operations: list[Operation]) -> Iterator[Finding]:
    """A layout is numbered for the part's first task that has it. Kept values follow a task's own."""
    seen = program.seen_tasks
    numbers: dict[tuple[Layout, Layout], int] = {}
    for operation in operations:
        task = program.tasks[operation.task]
        yield PackedTask(
            task=operation.task,
            offset=task.offset,
            size=task.size,
            layout=numbers.setdefault((task.layout, seen[operation.task].layout), operation.task),
            header=task.header,
            words=seen[operation.task].values,
            operands=_operands(operation),
        )
    for (layout, with_kept), number in numbers.items():
        slots, last_writes = _layout_json(with_kept)
        yield PackedLayout(layout=number, addresses=layout.addresses, slots=slots, last_writes=last_writes)


@lru_cache(maxsize=1024)
def _layout_json(layout: Layout) -> tuple[str, str]:
    slots = (record.slot for record in layout.records for _ in record.addresses)
    relocated = {position: slot for position, slot in enumerate(slots) if slot is not None}
    return json.dumps(relocated, separators=(",", ":")), json.dumps(layout.last_write, separators=(",", ":"))


def operation_finding(program: Program, operation: Operation) -> OperationFinding:
    source, result = operation.input, operation.output
    engine = operation.neural or operation.planar
    window = operation.window if engine else None
    activation = engine.activation if engine else None
    if operation.planar and operation.planar.clamp and activation == "none":
        activation = "relu" if operation.planar.clamp == (0, math.inf) else "clip"
    groups = result.groups // operation.batch if result and operation.batch else 1
    top, bottom, left, right = operation.padding or (None,) * 4
    return OperationFinding(
        task=operation.task,
        kind=operation.kind,
        function=operation.function,
        in_c=groups * source.channels if source else None,
        in_h=source.height if source else None,
        in_w=source.width if source else None,
        out_c=groups * result.channels if result else None,
        out_h=result.height if result else None,
        out_w=result.width if result else None,
        kernel_h=window.height if window else None,
        kernel_w=window.width if window else None,
        stride_h=window.stride_y if window else None,
        stride_w=window.stride_x if window else None,
        groups=operation.groups,
        activation=activation,
        expression=explain(program, operation),
        reason=operation.reason,
        batch=operation.batch,
        pad_top=top,
        pad_bottom=bottom,
        pad_left=left,
        pad_right=right,
        bias=bool(engine.bias) if engine else None,
        not_modelled=", ".join(operation.not_modelled) or None,
        assumed=", ".join(operation.assumed) or None,
    )


def _operands(operation: Operation) -> tuple[int, ...]:
    packed: list[int] = []
    for name, view in operation.operands.items():
        place = SPACES[view.space] if view.slot is None else view.slot
        packed += OPERANDS.index(name), place, view.offset, view.end - view.offset
    if neural := operation.neural:
        for name, extent in (("weights", operation.weight_extent), ("table", neural.table)):
            if extent:
                packed += OPERANDS.index(name), *extent
    return tuple(packed)
