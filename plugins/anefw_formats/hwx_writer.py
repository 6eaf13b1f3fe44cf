"""Write .hwx files that hold what anefw reads, and what the M4's Linux loader wants. None has been given to a chip."""

import struct
import warnings
from dataclasses import replace
from typing import NamedTuple

from anefw import UnsupportedError, Writer, Written, __version__
from anefw.isa import Buffer, Program, Tensor, align, encode, infer_bindings, slot_tensors
from anefw.spec import Specs, common_datapath
from anefw_formats import hwx_layout as layout
from anefw_formats import m4_hwx

_PAGE = common_datapath().page_bytes
_BASE_ADDRESS = 0x30000000
_CONSTANTS_ALIGNMENT = 64
_EXECUTABLE, _FILE_FLAGS = 2, 0x200000
_WEIGHTS_SEGMENT = "__KERN_0"
_RELOCATION_BYTES, _HAS_RELOCATIONS = 8, 0x100
_TYPE_CODES = {layout.DTYPES.get(name, name): code for code, name in layout.TYPE_NAMES.items()}


class _PlannedSection(NamedTuple):
    name: str
    slot: int
    size: int
    flags: int
    data: bytes | None = None
    relocations: bytes = b""


class _PlannedSegment(NamedTuple):
    name: str
    protection: int
    flags: int
    sections: list[_PlannedSection]


class HwxWriter(Writer):
    suffixes = (".hwx",)
    describes_itself = True

    def write(self, program: Program, specs: Specs) -> bytes:
        subtype = specs.subtype_of(program.spec.generation)
        if subtype is None:
            raise UnsupportedError(f"no chips.yaml gives a CPU subtype for {program.spec.generation}")
        program = _as_stored(program)
        if 0 in program.slots:
            raise UnsupportedError("slot 0 of an .hwx holds the tasks")
        segments = _loader_segments(program) if m4_hwx.is_for_loader(program) else _segments(program)
        # The commands' size does not depend on the offsets in them, so a first pass finds it.
        commands, tables, _ = _build(program, segments, 0, 0)
        tables_at = layout.HEADER.size + sum(map(len, commands))
        contents_at = align(tables_at + len(tables), _PAGE)
        commands, tables, contents = _build(program, segments, tables_at, contents_at)
        table = b"".join(commands)
        header = layout.HEADER.pack(
            layout.MAGIC, layout.CPU_TYPE, subtype, _EXECUTABLE, len(commands), len(table), _FILE_FLAGS, 0
        )
        return (header + table + tables).ljust(contents_at, b"\0") + contents

    def write_all(self, program: Program, specs: Specs, name: str) -> Written:
        written = super().write_all(program, specs, name)
        if m4_hwx.is_for_loader(program):
            for refusal in m4_hwx.refusals(_as_stored(program)):
                warnings.warn(f"the Linux loader would refuse {name}: {refusal}", RuntimeWarning, stacklevel=2)
        return written


def _as_stored(program: Program) -> Program:
    program = infer_bindings(program)
    program = replace(program, tensors=slot_tensors(program.tensors))
    if not m4_hwx.is_for_loader(program):
        return program
    tensors = sorted(program.tensors, key=lambda tensor: (tensor.direction, tensor.slot))
    return m4_hwx.framed(replace(program, tensors=tuple(tensors)))


def _segments(program: Program) -> list[_PlannedSegment]:
    """Protections and flags are those of Apple's files."""
    tasks = encode(program.stream)
    segments = [_PlannedSegment("__TEXT", 5, 4, [_PlannedSection("__text", 0, len(tasks), 0x28, tasks)])]
    for buffer in program.buffers:
        if buffer.data is None:
            segments.append(_scratch_segment(buffer))
        else:
            segments[0].sections.append(_constants_section("__const", buffer))
    return [*segments, *map(_tensor_segment, program.tensors)]


def _loader_segments(program: Program) -> list[_PlannedSegment]:
    """In the order of Apple's files for the M4. Weights have their own segment, and unstored sections fill pages."""
    scratch = [_scratch_segment(buffer) for buffer in program.buffers if buffer.data is None]
    stored = {buffer.slot: buffer for buffer in program.buffers if buffer.data is not None}
    constants = [stored.pop(m4_hwx.CONSTANTS_SLOT)] if m4_hwx.CONSTANTS_SLOT in stored else []
    if m4_hwx.CONSTANTS_SLOT not in program.slots:
        constants.append(m4_hwx.NO_CONSTANTS)
    weights = [
        _PlannedSegment(_WEIGHTS_SEGMENT, 1, 4, [_constants_section("__kern_0", one)]) for one in stored.values()
    ]
    first_number = len(scratch) + len(constants) + 2  # Sections count from 1, and the tasks have one.
    relocations = b"".join(m4_hwx.relocations(program, slot, at) for at, slot in enumerate(stored, first_number))
    tasks = encode(program.stream)
    text = [
        _PlannedSection("__text", 0, len(tasks), 0x28 | (_HAS_RELOCATIONS if relocations else 0), tasks, relocations)
    ]
    text += [_constants_section("__const", buffer) for buffer in constants]
    tensors = [_tensor_segment(tensor) for tensor in sorted(program.tensors, key=lambda tensor: tensor.slot)]
    return [
        *map(_in_whole_pages, scratch),
        _PlannedSegment("__TEXT", 5, 4 if scratch else 0, text),
        *weights,
        *map(_in_whole_pages, tensors),
    ]


def _in_whole_pages(segment: _PlannedSegment) -> _PlannedSegment:
    return segment._replace(sections=[one._replace(size=align(one.size, _PAGE)) for one in segment.sections])


def _scratch_segment(buffer: Buffer) -> _PlannedSegment:
    return _PlannedSegment("__DATA", 3, 4, [_PlannedSection("__bss", buffer.slot, buffer.size, 0x25)])


def _constants_section(name: str, buffer: Buffer) -> _PlannedSection:
    return _PlannedSection(name, buffer.slot, buffer.size, 0x26, buffer.data)


def _tensor_segment(tensor: Tensor) -> _PlannedSegment:
    name, protection, flags = ("__const", 1, 0x21) if tensor.direction == "in" else ("__data", 2, 0x23)
    return _PlannedSegment(
        layout.TENSOR_SEGMENT, protection, 6, [_PlannedSection(name, tensor.slot, tensor.size, flags)]
    )


def _build(
    program: Program, segments: list[_PlannedSegment], tables_at: int, contents_at: int
) -> tuple[list[bytes], bytes, bytes]:
    """The load commands, the relocations and symbols that follow them, and the stored segments."""
    commands = [_command(layout.SEGMENT_COMMAND, layout.SEGMENT.pack(b"__PAGEZERO", 0, _PAGE, 0, 0, 0, 0, 0, 4))]
    addresses: dict[int, int] = {}
    address = _BASE_ADDRESS
    contents = bytearray()
    relocations = b""
    for segment in segments:
        is_stored = segment.sections[0].data is not None
        start = contents_at + len(contents) if is_stored else 0
        size = 0
        sections = b""
        for section in segment.sections:
            addresses[section.slot] = address + size
            labels = section.name.encode(), segment.name.encode()
            offset, alignment = start + size if is_stored else 0, 14 if size == 0 else 6
            count = len(section.relocations) // _RELOCATION_BYTES
            relocations_at = tables_at + len(relocations) if count else 0
            sections += layout.SECTION.pack(
                *labels, address + size, section.size, offset, alignment, relocations_at, count, section.flags
            )
            relocations += section.relocations
            padded = align(max(section.size, 1), _CONSTANTS_ALIGNMENT)
            if section.data is not None:
                contents += section.data.ljust(padded, b"\0")
            size += padded
        size = align(size, _PAGE)
        contents += bytes(-len(contents) % _PAGE)
        extent = address, size, start, size if is_stored else 0
        rights = segment.protection, segment.protection, len(segment.sections), segment.flags
        commands.append(
            _command(
                layout.SEGMENT_COMMAND,
                layout.SEGMENT.pack(segment.name.encode(), *extent, *rights) + sections,
            )
        )
        address += size
    binding = layout.BINDINGS[layout.BINDING_COMMAND]
    names, symbols = b"\0", b""
    section_numbers = {slot: number for number, slot in enumerate(addresses, 1)}
    short_names = m4_hwx.symbols(program.tensors) if m4_hwx.is_for_loader(program) else {}
    tensors = {tensor.slot: tensor for tensor in program.tensors}
    for tensor in (tensors[slot] for slot in addresses if slot in tensors):
        name = _name(short_names.get(tensor.slot, tensor.name))
        at = addresses[tensor.slot]
        commands.append(_command(layout.BINDING_COMMAND, binding.pack(layout.COMMAND.size + binding.size, at) + name))
        symbols += layout.SYMBOL.pack(len(names), layout.DEFINED_SYMBOL, section_numbers[tensor.slot], 0, at)
        names += name
    symbols_at = tables_at + len(relocations)
    commands += [
        _program_descriptor(program, addresses),
        *(_tensor_descriptor(tensor, short_names.get(tensor.slot)) for tensor in program.tensors),
        _command(layout.BANNER_COMMAND, f"{layout.OWN_BANNER}{__version__}\0".encode()),
        _command(
            layout.SYMBOLS_COMMAND,
            layout.SYMBOLS.pack(symbols_at, len(program.tensors), symbols_at + len(symbols), len(names)),
        ),
    ]
    return commands, relocations + symbols + names, bytes(contents)


def _command(kind: int, body: bytes) -> bytes:
    size = align(layout.COMMAND.size + len(body), 8)
    return (layout.COMMAND.pack(kind, size) + body).ljust(size, b"\0")


def _name(name: str) -> bytes:
    if "\0" in name:
        raise UnsupportedError(f"an .hwx cannot hold the tensor name {name!r}")
    return name.encode(errors="backslashreplace") + b"\0"


def _descriptor(flavor: int, size: int) -> bytearray:
    descriptor = bytearray(size)
    struct.pack_into("<2I", descriptor, layout.COMMAND.size, flavor, (size - 0x18) // 4)
    return descriptor


def _program_descriptor(program: Program, addresses: dict[int, int]) -> bytes:
    flavor = layout.SIZED_FLAVOR if program.spec.grammar.task_size else layout.LINKED_FLAVOR
    form = layout.PROGRAM_FORMS[flavor]
    descriptor = _descriptor(flavor, form.size)
    if max(addresses) * form.slot_bytes >= layout.SLOT_TABLE.size:
        raise UnsupportedError(f"an .hwx has no slot {max(addresses)}")
    # As in Apple's files, slot 1 is never empty: the loader tells the width of a slot by it.
    for slot, address in ({1: addresses[0]} | addresses).items():
        struct.pack_into("<Q", descriptor, layout.SLOT_TABLE_AT + slot * form.slot_bytes, address)
    struct.pack_into("<Q", descriptor, layout.ENTRY_AT, addresses[0])
    layout.WORD.pack_into(descriptor, form.count_at, len(program.tasks))
    if form.first_size_at:
        layout.WORD.pack_into(descriptor, form.first_size_at, program.tasks[0].size // 4 - 1)
    if m4_hwx.is_for_loader(program):
        m4_hwx.complete_program_descriptor(descriptor, program)
    return _command(layout.THREAD_COMMAND, bytes(descriptor[layout.COMMAND.size :]))


def _tensor_descriptor(tensor: Tensor, symbol: str | None) -> bytes:
    """For the M4's loader, the tensor's symbol is a second, short name."""
    if tensor.dtype not in _TYPE_CODES:
        raise UnsupportedError(f"the type code of {tensor.dtype}, for {tensor.name!r}, is not known")
    names_at, network = (m4_hwx.TENSOR_NAMES_AT, m4_hwx.NETWORK) if symbol else (0x88, b"net\0")
    descriptor = _descriptor(layout.TENSOR_FLAVOR, names_at + 0x10)[:names_at]
    direction = next(code for code, name in layout.DIRECTIONS.items() if name == tensor.direction)
    name_at = names_at + len(network)
    descriptor += network + _name(tensor.name)
    symbol_at = len(descriptor) if symbol else name_at
    numbers = _TYPE_CODES[tensor.dtype], *tensor.shape, *tensor.strides, tensor.size // tensor.shape[0]
    layout.TENSOR.pack_into(descriptor, layout.TENSOR_AT, direction, names_at, name_at, *numbers, 1, symbol_at)
    if symbol:
        m4_hwx.complete_tensor_descriptor(descriptor, tensor)
        descriptor += _name(symbol)
    return _command(layout.THREAD_COMMAND, bytes(descriptor[layout.COMMAND.size :]))
