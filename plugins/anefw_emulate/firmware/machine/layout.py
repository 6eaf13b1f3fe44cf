"""Give addresses to the image, the stack, and the machine file's buffers and programs."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import anefw
from anefw import RAW_IMAGE_MARGIN, CodeImage, Environment, isa
from anefw.document import DocumentError, Problem
from anefw_emulate.firmware.cpu.ram import Ram
from anefw_emulate.firmware.machine.file import BufferEntry, MachineFile, ProgramEntry, file_for, mistake
from anefw_emulate.firmware.machine.memory import AddressSpace

GUARD = 0x10000
_FIRST_FREE = 0x6000_0000
"""Below 4 GiB, since the task manager takes 32-bit addresses."""
_PAGE = 0x4000
_STACK_SIZE = 1 << 20
_SLOTS = 32


class Block(NamedTuple):
    address: int
    size: int
    tensor: isa.Tensor | None = None


class Layout:
    def __init__(self, image: CodeImage, machine: MachineFile, environment: Environment) -> None:
        self.blocks: dict[str, Block] = {}
        self.filled: dict[str, int] = {}
        """The bytes of contents that each buffer was given."""
        self.numbers: dict[str, tuple[int, ...]] = {}
        """What each name stands for. A program's `slots` are several numbers."""
        self._contents = [(section.address, section.data) for section in image.sections]
        self._code = [range(section.address, section.end) for section in image.sections]
        self._taken = [*self._code, *_declared_ram(image, machine)]
        self._taken += [range(b.at, b.at + max(b.size, 1)) for b in machine.buffers.values() if b.at is not None]
        for name, program in machine.programs.items():
            self._place_program(name, program, environment)
        self._words: dict[int, list[tuple[str, int]]] = {}
        for name, entry in sorted(machine.buffers.items(), key=lambda item: item[1].at is None):
            self._place_buffer(name, entry)
        stack = self._free(_STACK_SIZE)
        self.stack = range(stack, stack + _STACK_SIZE)
        self.stack_top = self.stack.stop - _PAGE
        """Arguments past the eighth lie above it."""
        self.ram = Ram(self._taken)

    def load(self, memory: AddressSpace) -> None:
        for address, data in self._contents:
            memory.write(address, data)

    def fill(self, memory: AddressSpace, values: Callable[[str], tuple[int, ...]]) -> None:
        """Write the buffers' numbers, which may name one another."""
        for address, words in self._words.items():
            for text, width in words:
                for value in values(text):
                    if not -(1 << 8 * width - 1) <= value < 1 << 8 * width:
                        raise mistake(text, f"{text} is {value:#x}, which does not fit {8 * width} bits")
                    memory.store(address, width, value)
                    address += width

    def _free(self, size: int) -> int:
        address, size = _FIRST_FREE, isa.align(max(size, 1), _PAGE)
        for taken in sorted(self._taken, key=lambda taken: taken.start):
            if address < taken.stop + GUARD and taken.start < address + size + GUARD:
                address = isa.align(taken.stop + GUARD, _PAGE)
        self._taken.append(range(address, address + size))
        return address

    def _add(self, name: str, size: int, data: bytes, at: int | None = None, tensor: isa.Tensor | None = None) -> int:
        if name in self.numbers:
            raise mistake(name, f"the name {name} is taken")
        if at is None:
            at = self._free(size)
        else:
            others = [*self._code, *(range(b.address, b.address + b.size) for b in self.blocks.values())]
            if at < 0 or any(other.start < at + size and at < other.stop for other in others):
                raise mistake(name, f"{name} cannot lie at {at:#x}: it overlaps the image, another buffer or address 0")
            self._taken.append(range(at, at + size))
        self.blocks[name], self.numbers[name] = Block(at, size, tensor), (at,)
        self._contents.append((at, data))
        return at

    def _place_buffer(self, name: str, entry: BufferEntry) -> None:
        data = anefw.read_file(file_for(name, entry.file)) if entry.file else b""
        try:
            data += bytes.fromhex(entry.hex)
            if entry.text:
                data += entry.text.encode() + b"\0"
        except ValueError:
            raise mistake(entry.hex, f"{entry.hex!r} is not pairs of hex digits") from None
        lists = {1: entry.u8, 2: entry.u16, 4: entry.u32, 8: entry.u64}
        words = [(text, width) for width, texts in lists.items() for text in texts]
        size = len(data) + sum(width * len(self.numbers.get(text, (0,))) for text, width in words)
        self.filled[name] = size
        if entry.size and entry.size < size:
            raise mistake(name, f"{name} has a size of {entry.size} bytes, and {size} bytes of contents")
        self._words[self._add(name, entry.size or size, data, entry.at) + len(data)] = words

    def _place_program(self, name: str, entry: ProgramEntry, environment: Environment) -> None:
        from anefw_emulate.firmware.machine.tensors import tensor_bytes

        program = anefw.load_program(file_for(name, entry.file), environment=environment)
        program = program if program.tensors else isa.infer_bindings(program)
        tensors = {tensor.name: tensor for tensor in isa.slot_tensors(program.tensors)}
        for given in entry.inputs.keys() - tensors.keys():
            raise mistake(given, f"{name} has no tensor {given}; it has {', '.join(tensors)}")
        tasks = isa.encode(program.stream)
        slots = {0: self._add(f"{name}.tasks", len(tasks), tasks)}
        for slot, bound in program.slots.items():
            if isinstance(bound, isa.Tensor):
                label, file = f"{name}.{bound.name}", entry.inputs.get(bound.name)
                data = tensor_bytes(bound, file_for(label, file)) if file else b""
                slots[slot] = self._add(label, bound.size, data, tensor=bound)
            else:
                slots[slot] = self._add(f"{name}.slot{slot}", bound.size, bytes(bound.data or b""))
        self.numbers[f"{name}.first_size"] = (program.tasks[0].size,)
        self.numbers[f"{name}.task_count"] = (len(program.tasks),)
        self.numbers[f"{name}.slots"] = tuple(slots.get(slot, 0) for slot in range(_SLOTS))


def _declared_ram(image: CodeImage, machine: MachineFile) -> Iterator[range]:
    for entry in machine.ram:
        if entry.at < 0 or entry.size <= 0 or entry.at + entry.size > 1 << 64:
            raise DocumentError([Problem(entry.place, "RAM needs a size above 0, and must fit 64-bit addresses")])
        yield range(entry.at, entry.at + entry.size)
    if image.format == "raw-arm64" and not machine.ram:
        for section in image.sections:
            yield range(max(section.address - RAW_IMAGE_MARGIN, 0), min(section.end + RAW_IMAGE_MARGIN, 1 << 64))
