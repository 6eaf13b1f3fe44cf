"""Write .hwx files that hold what the loader reads. None has been given to Apple's runtime."""

import struct
from dataclasses import replace
from typing import NamedTuple

from anefw import UnsupportedError, Writer, __version__
from anefw.isa import Program, Tensor, align, encode, infer_bindings, slot_tensors
from anefw.spec import Specs, common_datapath
from anefw_formats import hwx_layout as layout

_PAGE = common_datapath().page_bytes
_BASE_ADDRESS = 0x30000000
_CONSTANTS_ALIGNMENT = 64
_EXECUTABLE, _FILE_FLAGS = 2, 0x200000
_TYPE_CODES = {layout.DTYPES.get(name, name): code for code, name in layout.TYPE_NAMES.items()}


class _Section(NamedTuple):
    name: str
    slot: int
    size: int
    flags: int
    data: bytes | None = None


class _Segment(NamedTuple):
    name: str
    protection: int
    flags: int
    sections: list[_Section]


class HwxWriter(Writer):
    suffixes = (".hwx",)
    describes_itself = True

    def write(self, program: Program, specs: Specs) -> bytes:
        subtype = specs.subtype_of(program.spec.generation)
        if subtype is None:
            raise UnsupportedError(f"no chips.yaml gives a CPU subtype for {program.spec.generation}")
        program = infer_bindings(program)
        program = replace(program, tensors=slot_tensors(program.tensors))
        if 0 in program.slots:
            raise UnsupportedError("slot 0 of an .hwx holds the tasks")
        segments = _segments(program)
        # The commands' size does not depend on the offsets in them, so a first pass finds it.
        commands, symbols, _ = _build(program, segments, 0, 0)
        symbols_at = layout.HEADER.size + sum(map(len, commands))
        contents_at = align(symbols_at + len(symbols), _PAGE)
        commands, symbols, contents = _build(program, segments, symbols_at, contents_at)
        table = b"".join(commands)
        header = layout.HEADER.pack(
            layout.MAGIC, layout.CPU_TYPE, subtype, _EXECUTABLE, len(commands), len(table), _FILE_FLAGS, 0
        )
        return (header + table + symbols).ljust(contents_at, b"\0") + contents


def _segments(program: Program) -> list[_Segment]:
    """Protections and flags are those of Apple's files."""
    tasks = encode(program.stream)
    segments = [_Segment("__TEXT", 5, 4, [_Section("__text", 0, len(tasks), 0x28, tasks)])]
    for buffer in program.buffers:
        if buffer.data is None:
            segments.append(_Segment("__DATA", 3, 4, [_Section("__bss", buffer.slot, buffer.size, 0x25)]))
        else:
            segments[0].sections.append(_Section("__const", buffer.slot, buffer.size, 0x26, buffer.data))
    for tensor in program.tensors:
        name, protection, flags = ("__const", 1, 0x21) if tensor.direction == "in" else ("__data", 2, 0x23)
        segments.append(
            _Segment(layout.TENSOR_SEGMENT, protection, 6, [_Section(name, tensor.slot, tensor.size, flags)])
        )
    return segments


def _build(
    program: Program, segments: list[_Segment], symbols_at: int, contents_at: int
) -> tuple[list[bytes], bytes, bytes]:
    """The load commands, the symbol table with its names, and the stored segments."""
    commands = [_command(layout.SEGMENT_COMMAND, layout.SEGMENT.pack(b"__PAGEZERO", 0, _PAGE, 0, 0, 0, 0, 0, 4))]
    addresses: dict[int, int] = {}
    address, contents = _BASE_ADDRESS, bytearray()
    for segment in segments:
        is_stored = segment.sections[0].data is not None
        start, size, sections = contents_at + len(contents) if is_stored else 0, 0, b""
        for section in segment.sections:
            addresses[section.slot] = address + size
            labels = section.name.encode(), segment.name.encode()
            offset, alignment = start + size if is_stored else 0, 14 if size == 0 else 6
            sections += layout.SECTION.pack(
                *labels, address + size, section.size, offset, alignment, 0, 0, section.flags
            )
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
    for tensor in program.tensors:
        name, at = _name(tensor), addresses[tensor.slot]
        commands.append(_command(layout.BINDING_COMMAND, binding.pack(layout.COMMAND.size + binding.size, at) + name))
        symbols += layout.SYMBOL.pack(len(names), layout.DEFINED_SYMBOL, section_numbers[tensor.slot], 0, at)
        names += name
    commands += [
        _program_descriptor(program, addresses),
        *map(_tensor_descriptor, program.tensors),
        _command(layout.BANNER_COMMAND, f"{layout.OWN_BANNER}{__version__}\0".encode()),
        _command(
            layout.SYMBOLS_COMMAND,
            layout.SYMBOLS.pack(symbols_at, len(program.tensors), symbols_at + len(symbols), len(names)),
        ),
    ]
    return commands, symbols + names, bytes(contents)


def _command(kind: int, body: bytes) -> bytes:
    size = align(layout.COMMAND.size + len(body), 8)
    return (layout.COMMAND.pack(kind, size) + body).ljust(size, b"\0")


def _name(tensor: Tensor) -> bytes:
    if "\0" in tensor.name:
        raise UnsupportedError(f"an .hwx cannot hold the tensor name {tensor.name!r}")
    return tensor.name.encode(errors="backslashreplace") + b"\0"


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
    return _command(layout.THREAD_COMMAND, bytes(descriptor[layout.COMMAND.size :]))


def _tensor_descriptor(tensor: Tensor) -> bytes:
    if tensor.dtype not in _TYPE_CODES:
        raise UnsupportedError(f"the type code of {tensor.dtype}, for {tensor.name!r}, is not known")
    names_at, network = 0x88, b"net\0"
    descriptor = _descriptor(layout.TENSOR_FLAVOR, names_at + 0x10)[:names_at]
    direction = next(code for code, name in layout.DIRECTIONS.items() if name == tensor.direction)
    name_at = names_at + len(network)
    numbers = _TYPE_CODES[tensor.dtype], *tensor.shape, *tensor.strides, tensor.size // tensor.shape[0]
    layout.TENSOR.pack_into(descriptor, layout.TENSOR_AT, direction, names_at, name_at, *numbers, 1, name_at)
    return _command(layout.THREAD_COMMAND, bytes(descriptor[layout.COMMAND.size :]) + network + _name(tensor))
