"""Count the bits that a program sets, and find those that no field names."""

from collections import defaultdict
from collections.abc import Iterator
from functools import reduce
from operator import and_, or_
from struct import Struct

from anefw import Finding
from anefw.isa import Layout, Program
from anefw_decode.findings import ProgramFinding, UnnamedBits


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
            yield UnnamedBits(address=address, register=name, ever_set=bits, always_set=always[address])
    named_set_bits = set_bits - unnamed_set_bits
    yield ProgramFinding(tasks=len(program.tasks), compiler=compiler, set_bits=set_bits, named_set_bits=named_set_bits)
