"""Registers as CMSIS-SVD."""

from collections.abc import Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from anefw import ExportRequest, UnsupportedError, __version__
from anefw.cli import printable
from anefw_report.exports.described import spec_blocks
from anefw_report.exports.names import Names, identifier
from anefw_report.exports.recovered import named_drivers
from anefw_report.exports.register_maps import Block, Known, MapField, MapRegister

_NOT_MAPPED = "NOT MEMORY-MAPPED."
_MMIO = "Memory-mapped. The address counts from the engine's base, which differs by chip."
_TASK = (
    f"{_NOT_MAPPED} Only a task's records write these registers, and the addresses are those that records give. "
    "A reset value is what a task that does not write the register sees."
)
_HEADER = f"{_NOT_MAPPED} The words at the start of each task. The addresses count from there."


class _Peripheral(NamedTuple):
    name: str
    group: str
    description: str
    block: Block


class _Copy(NamedTuple):
    """A register or an array of adjacent ones. SVD's arrays have one dimension and no gaps, so others are unrolled."""

    name: str
    address: int
    length: int | None
    register: MapRegister

    @property
    def end(self) -> int:
        return self.address + self.register.width * (self.length or 1)


def svd(request: ExportRequest) -> str:
    drivers, generation = named_drivers(request), request.generation
    peripherals = []
    if generation and request.specs.instruction_set(generation):
        raise UnsupportedError(f"{generation} has instructions, not registers, and SVD cannot describe those")
    if generation and (request.specs.get(generation) or not drivers):
        spec = request.specs[generation]
        spaces = (("MMIO", "MMIO_", _MMIO, spec.mmio), ("TASK", "TASK_", _TASK, spec.registers))
        for group, start, doc, space in (*spaces, ("TASK", "TASK_", _HEADER, spec.header)):
            peripherals += [_Peripheral(start + block.name, group, doc, block) for block in spec_blocks(space)]
    for code, blocks in drivers.items():
        for block in blocks:
            where = " Its address is not known: 0 stands in for it." if block.base is None else ""
            doc = " ".join([f"The device at {block.doc}, as the code of {code} uses it.{where}", *block.remarks])
            peripherals.append(_Peripheral(f"ANE_{code.stem}_{block.name}", "RECOVERED", doc, block))
    if not peripherals and drivers:
        raise UnsupportedError("what --image names has messages but no registers, and SVD describes only registers")
    if not peripherals:
        raise UnsupportedError(f"the spec of {generation} has no registers")
    device = _device(generation or next(iter(drivers)).stem, peripherals)
    indent(device)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(device, "us-ascii").decode()}\n'


def _device(subject: str, peripherals: Sequence[_Peripheral]) -> Element:
    device = Element("device", schemaVersion="1.3")
    _fill(
        device,
        name=identifier("ANE", subject),
        version=__version__,
        description=f"What anefw knows of {subject}. The peripherals of the group TASK are not memory-mapped.",
        licenseText="SPDX-License-Identifier: MIT",
        addressUnitBits=8,
        width=32,
        size=32,
        resetValue="0x0",
        resetMask="0x0",
    )
    parent, placed = SubElement(device, "peripherals"), dict[str, range]()
    names = Names().take_all(identifier(peripheral.name) for peripheral in peripherals)
    for name, peripheral in zip(names, peripherals, strict=True):
        _add_peripheral(parent, name, peripheral, placed)
    return device


def _add_peripheral(parent: Element, name: str, peripheral: _Peripheral, placed: dict[str, range]) -> None:
    copies = sorted(_copies(peripheral.block), key=lambda copy: copy.address)
    start, end = copies[0].address, max(copy.end for copy in copies)
    # A recovered device keeps the offsets that its code uses, unless one is negative.
    origin = min(start, 0) if peripheral.group == "RECOVERED" else start
    base = max((peripheral.block.base or 0) + origin, 0)
    span = range(base + start - origin, base + end - origin)
    overlaps = (other for other, taken in placed.items() if taken.start < span.stop and span.start < taken.stop)
    is_task = peripheral.group == "TASK"
    element = _fill(
        SubElement(parent, "peripheral"),
        name=name,
        description=peripheral.description
        + (f" Offsets count from {-origin:#x} bytes before it." if origin < 0 else ""),
        alternatePeripheral=next(overlaps, None),
        groupName=peripheral.group,
        # Both keep a debugger from reading memory at these addresses.
        disableCondition="1 == 1" if is_task else None,
        baseAddress=hex(base),
        access="write-only" if is_task else None,
    )
    placed[name] = span
    _fill(SubElement(element, "addressBlock"), offset=hex(start - origin), size=hex(end - start), usage="registers")
    registers, furthest = SubElement(element, "registers"), None
    for copy in copies:
        shares = furthest.name if furthest and copy.address < furthest.end else None
        _add_register(registers, copy, origin, shares)
        furthest = furthest if furthest and furthest.end >= copy.end else copy


def _copies(block: Block) -> list[_Copy]:
    copies = []
    for register in block.registers:
        inner = register.dimensions[-1] if register.dimensions else None
        length = inner.length if inner and inner.stride == register.width else None
        outer = register._replace(dimensions=register.dimensions[:-1]) if length else register
        for indices, address in outer.elements():
            copies.append(_Copy(identifier(register.name, *map(str, indices)), address, length, register))
    names = Names().take_all(copy.name for copy in copies)
    return [
        copy._replace(name=name + ("[%s]" if copy.length else "")) for name, copy in zip(names, copies, strict=True)
    ]


def _add_register(parent: Element, copy: _Copy, origin: int, shares: str | None) -> None:
    register, has_reset = copy.register, copy.register.reset is not None
    array = " by ".join(map(str, register.dimensions))
    reset = has_reset and f"The reset value is {register.reset_evidence}"
    element = _fill(
        SubElement(parent, "register"),
        dim=copy.length,
        dimIncrement=copy.length and register.width,
        name=copy.name,
        description=_description(register.known, register.doc, array and f"In an array of {array}", reset or ""),
        alternateRegister=shares,
        addressOffset=hex(copy.address - origin),
        size=8 * register.width,
        resetValue=hex(register.reset or 0) if has_reset else None,
        resetMask="0xffffffff" if has_reset else None,
    )
    if register.fields:
        fields = SubElement(element, "fields")
        names = Names().take_all(identifier(field.name) for field in register.fields)
        for name, field in zip(names, register.fields, strict=True):
            _add_field(fields, name, field)


def _add_field(parent: Element, name: str, field: MapField) -> None:
    description = _description(field.known, field.doc, (f"In units of {field.scale} bytes" if field.scale != 1 else ""))
    element = SubElement(parent, "field")
    _fill(element, name=name, description=description, bitOffset=field.lsb, bitWidth=field.width)
    if field.enum:
        values = SubElement(element, "enumeratedValues")
        for value, meaning in field.enum.items():
            _fill(SubElement(values, "enumeratedValue"), name=identifier(meaning), value=value)


def _description(known: Known, *sentences: str) -> str | None:
    how = (known.evidence and f"Evidence: {known.evidence}", known.source and f"Source: {known.source}")
    return ". ".join(text.removesuffix(".") for text in (*sentences, *how) if text) or None


def _fill(element: Element, **children: str | int | None) -> Element:
    for tag, value in children.items():
        if value is not None:
            SubElement(element, tag).text = printable(str(value))
    return element
