"""The `decode` analyzer."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from functools import reduce
from operator import and_, or_

from anefw import Analyzer, Context, Finding, Image, Lint, ProgramImage
from anefw.isa import Layout, Operation, Program, Window, explain
from anefw_decode.findings import (
    BufferFinding,
    LayoutWrite,
    Operand,
    OperationFinding,
    PackedTask,
    ProgramFinding,
    TensorFinding,
    UnnamedBits,
)
from anefw_decode.lint import lint
from anefw_decode.views import QUERIES, VIEWS


class DecodeAnalyzer(Analyzer):
    name = "decode"
    produces = (
        ProgramFinding,
        PackedTask,
        LayoutWrite,
        UnnamedBits,
        TensorFinding,
        BufferFinding,
        OperationFinding,
        Operand,
        Lint,
    )
    views = VIEWS
    queries = QUERIES

    def accepts(self, image: Image) -> bool:
        return isinstance(image, ProgramImage)

    def analyze(self, image: ProgramImage, context: Context) -> Iterator[Finding]:
        yield from _bindings(image)
        if image.stream is None:
            yield Lint(rule="not-decoded", location="program", message=image.why_undecoded())
            return
        program = image.program
        yield from _writes(program)
        yield from _bit_usage(program, image.compiler)
        for operation in program.operations:
            yield _operation(program, operation)
            yield from _operands(operation)
        yield from lint(program)


def _bindings(image: ProgramImage) -> Iterator[Finding]:
    for tensor in sorted(image.tensors, key=lambda tensor: tensor.slot):
        n, c, h, w = tensor.shape
        yield TensorFinding(
            **{name: value for name, value in tensor._asdict().items() if name != "shape"}, n=n, c=c, h=h, w=w
        )
    for buffer in image.buffers:
        digest = None if buffer.data is None else hashlib.sha256(buffer.data).hexdigest()
        yield BufferFinding(kind=buffer.name, slot=buffer.slot, size=buffer.size, data_sha256=digest)


def _writes(program: Program) -> Iterator[Finding]:
    numbers: dict[Layout, int] = {}
    for index, task in enumerate(program.tasks):
        layout = numbers.setdefault(task.layout, len(numbers))
        yield PackedTask(
            task=index,
            offset=task.offset,
            size=task.size,
            layout=layout,
            header=task.header,
            words=task.values,
        )
    for layout, shared in enumerate(numbers):
        writes = ((address, record.slot) for record in shared.records for address in record.addresses)
        for seq, (address, slot) in enumerate(writes):
            yield LayoutWrite(
                layout=layout, seq=seq, address=address, slot=slot, is_last=shared.last_write[address] == seq
            )


def _bit_usage(program: Program, compiler: str | None) -> Iterator[Finding]:
    rows: dict[Layout, list[tuple[int, ...]]] = defaultdict(list)
    for task in program.tasks:
        rows[task.layout].append(task.values)
    written: dict[int, list[int]] = defaultdict(list)
    for layout, values in rows.items():
        for address, column in zip(layout.addresses, zip(*values, strict=True), strict=True):
            written[address] += column
    set_bits = unnamed_set_bits = 0
    for address, words in sorted(written.items()):
        register = program.spec.registers.get(address)
        unnamed = ~register.named_bits if register else -1
        distinct = set(words)
        set_bits += sum(map(int.bit_count, words))
        if ever_set := reduce(or_, distinct) & unnamed:
            unnamed_set_bits += sum((word & unnamed).bit_count() for word in words)
            name = register.name if register else None
            yield UnnamedBits(
                address=address, register=name, ever_set=ever_set, always_set=reduce(and_, distinct) & unnamed
            )
    yield ProgramFinding(
        tasks=len(program.tasks),
        compiler=compiler,
        set_bits=set_bits,
        named_set_bits=set_bits - unnamed_set_bits,
    )


def _operation(program: Program, operation: Operation) -> Finding:
    source, result = operation.input, operation.output
    window = operation.neural.window if operation.neural else Window() if operation.planar else None
    engine = operation.neural or operation.planar
    return OperationFinding(
        task=operation.task,
        kind=operation.kind,
        function=operation.function,
        in_c=source.groups * source.channels if source else None,
        in_h=source.height if source else None,
        in_w=source.width if source else None,
        out_c=result.groups * result.channels if result else None,
        out_h=result.height if result else None,
        out_w=result.width if result else None,
        kernel_h=window.height if window else None,
        kernel_w=window.width if window else None,
        stride_h=window.stride_y if window else None,
        stride_w=window.stride_x if window else None,
        groups=operation.groups,
        activation=engine.activation if engine else None,
        expression=explain(program, operation),
        reason=operation.reason,
    )


def _operands(operation: Operation) -> Iterator[Finding]:
    task, neural = operation.task, operation.neural
    for name, view in (
        *zip(("source1", "source2"), operation.sources, strict=False),
        ("result", operation.result),
    ):
        if view:
            yield Operand(
                task=task,
                operand=name,
                space=view.space,
                slot=view.slot,
                offset=view.offset,
                size=view.end - view.offset,
            )
    if neural:
        for name, extent in (("weights", neural.weights and neural.weights.extent), ("table", neural.table)):
            if extent:
                yield Operand(
                    task=task,
                    operand=name,
                    space="slot",
                    slot=extent.slot,
                    offset=extent.offset,
                    size=extent.size,
                )
