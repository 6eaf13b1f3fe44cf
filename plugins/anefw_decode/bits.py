"""Count the bits that a program sets, and find those that no field names."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import reduce
from operator import and_, or_
from struct import Struct

from anefw import Finding
from anefw.isa import Layout, Program, Task
from anefw_decode.findings import ProgramFinding, UnnamedBits, UnnamedHeaderBits


def bit_usage(program: Program, compiler: str | None) -> Iterator[Finding]:
    registers = program.spec.registers
    by_layout: dict[Layout, list[tuple[int, ...]]] = defaultdict(list)
    for task in program.tasks:
        by_layout[task.layout].append(task.values)
    set_bits = unnamed_set_bits = 0
    ever: dict[int, int] = {}
    always: dict[int, int] = {}
    for layout, rows in by_layout.items():
        # With all of a task's words in one integer, each step below covers the whole task.
        words = Struct(f"<{len(layout.addresses)}I")
        named = words.pack(*(registers[at].named_bits if at in registers else 0 for at in layout.addresses))
        mask = ~int.from_bytes(named)
        tasks = [int.from_bytes(words.pack(*row)) for row in rows]
        unnamed = [task & mask for task in tasks]
        set_bits += sum(map(int.bit_count, tasks))
        unnamed_set_bits += sum(map(int.bit_count, unnamed))
        for totals, merge in ((ever, or_), (always, and_)):
            for address, bits in zip(
                layout.addresses, words.unpack(reduce(merge, unnamed).to_bytes(words.size)), strict=True
            ):
                totals[address] = merge(totals.get(address, bits), bits)
    for address, bits in sorted(ever.items()):
        if bits:
            name = registers[address].name if address in registers else None
            written = ((n, word) for n, task in enumerate(program.tasks) for word in _writes_to(task, address))
            firsts = _first_tasks(bits, written)
            yield UnnamedBits(
                address=address, register=name, ever_set=bits, always_set=always[address], first_tasks=firsts
            )
    yield from _header_bits(program)
    named_set_bits = set_bits - unnamed_set_bits
    yield ProgramFinding(tasks=len(program.tasks), compiler=compiler, set_bits=set_bits, named_set_bits=named_set_bits)


def _header_bits(program: Program) -> Iterator[UnnamedHeaderBits]:
    grammar = program.spec.grammar
    framing = [*filter(None, (grammar.task_size, grammar.next_offset, grammar.next_size, grammar.extra_header_word))]
    for position in range(grammar.header_words + 1):
        register = program.spec.header.get(4 * position)
        named = reduce(
            or_, (bits.mask for bits in framing if bits.word == position), register.named_bits if register else 0
        )
        words = {task.header[position] & ~named for task in program.tasks if position < len(task.header)}
        if ever := reduce(or_, words, 0):
            written = (
                (n, task.header[position]) for n, task in enumerate(program.tasks) if position < len(task.header)
            )
            yield UnnamedHeaderBits(
                address=4 * position,
                register=register.name if register else None,
                ever_set=ever,
                always_set=reduce(and_, words),
                first_tasks=_first_tasks(ever, written),
            )


def _writes_to(task: Task, address: int) -> list[int]:
    layout = task.layout
    if address not in layout.last_write:
        return []
    if len(layout.last_write) == len(layout.addresses):  # No register is written twice, so there is no need to look.
        return [task.values[layout.last_write[address]]]
    return [word for at, word in task.writes if at == address]


def _first_tasks(bits: int, written: Iterable[tuple[int, int]]) -> tuple[int, ...]:
    firsts: dict[int, int] = {}
    for task, word in written:
        if new := word & bits:
            firsts |= {bit: task for bit in range(32) if new >> bit & 1}
            if not (bits := bits & ~new):
                break
    return tuple(task for _, task in sorted(firsts.items()))
