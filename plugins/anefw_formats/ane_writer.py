"""Write .ane and .anec, as the generation's Linux driver loads them. What it would refuse gets a warning."""

import shlex
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import ClassVar

from anefw import UnsupportedError, Writer, Written
from anefw.isa import Program, Tensor, align, encode, infer_bindings, renumber_slots, set_field, slot_tensors
from anefw.spec import Specs
from anefw_formats import ane, driver_rules, m2_package, m4_hwx
from anefw_formats.m2_ports import port_table

_FRAME = bytes(16)


class AneWriter(Writer):
    """For the M1, a converted program has the bytes that eiln/anecc writes. A compiled one gets the network id."""

    suffixes: ClassVar[tuple[str, ...]] = (".ane",)
    payload_at = ane.PAYLOAD_AT
    always_sets_network_id = False

    def write(self, program: Program, specs: Specs) -> bytes:
        return self._package(program).data(self.payload_at)

    def write_all(self, program: Program, specs: Specs, name: str) -> Written:
        packed = self._package(program)
        data = packed.data(self.payload_at)
        companions = self.check(packed, name)
        # A name that only repeats a slot would mislead once the slots have moved.
        has_names = any(tensor.name != f"slot{tensor.slot}" for tensor in program.tensors)
        lacks_tensors = has_names or program.is_packed
        return Written(data=data, program=packed.program, lacks_tensors=lacks_tensors, companions=companions)

    def check(self, packed: "Package", name: str) -> dict[str, bytes | None]:
        """Warn of what the driver would not do. Return the files that it needs beside the package."""
        program = packed.program
        ports = f"{name}.ports.json"
        table = None
        kind = program.spec.datapath.linux_package
        refusals = {ane.M1_PACKAGE: driver_rules.m1_refusals, ane.M2_PACKAGE: driver_rules.m2_refusals}
        if kind not in refusals:
            advice = "write an .hwx for it" if m4_hwx.is_for_loader(program) else "the package has the M1's layout"
            _warn(f"no Linux driver loads an .ane for {program.spec.generation}; {advice}")
            return {ports: None}
        for refusal in refusals[kind](program):
            _warn(f"omarchy-ane would refuse {name}: {refusal}")
        if kind == ane.M1_PACKAGE and driver_rules.lacks_network_id(program):
            _warn(f"omarchy-ane would wait in vain for {name}, whose tasks lack its network id; write an .anec for it")
        if kind == ane.M2_PACKAGE and (reason := m2_package.why_ports(program, packed.entries)):
            command = shlex.join(["ane-run", "--anec", name, "--ports", ports])
            _warn(f"omarchy-ane's ane_init {reason}, so load it with its table of ports: {command}")
            table = port_table(program, packed.entries, name)
        return {ports: table}

    def _package(self, program: Program) -> "Package":
        if self.always_sets_network_id or program.is_compiled:
            for field in program.spec.roles.get("task.network_id", ()):
                tasks = tuple(set_field(task, field, program.spec.datapath.linux_network_id) for task in program.tasks)
                program = replace(program, stream=program.stream._replace(tasks=tasks))
        return package(program)


class AnecWriter(AneWriter):
    """For the M1, each task gets the network id, as in joshuaswarren/mil-hwx-compiler's packages."""

    suffixes = (".anec",)
    always_sets_network_id = True


class EilnWriter(AneWriter):
    """For eiln/ane's library, which looks for the payload earlier in the file."""

    payload_at = ane.EILN_PAYLOAD_AT

    def check(self, packed: "Package", name: str) -> dict[str, bytes | None]:
        """omarchy-ane's rules do not hold for that library."""
        return {}


@dataclass(frozen=True)
class Package:
    program: Program
    entries: Mapping[int, Tensor]
    """By their index in the header."""
    tasks: bytes
    constants: bytes

    def data(self, payload_at: int = ane.PAYLOAD_AT) -> bytes:
        kind = self.program.spec.datapath.linux_package or ane.M1_PACKAGE
        payload = self.tasks.ljust(align(len(self.tasks), ane.TASK_ALIGNMENTS[kind]), b"\0") + self.constants
        inputs = sum(tensor.direction == "in" for tensor in self.entries.values())
        sizes = ane.Sizes(
            payload=len(payload),
            first_task=self.program.tasks[0].size,
            task_count=len(self.program.tasks),
            tasks=len(self.tasks),
            constants=len(self.constants),
            inputs=inputs,
            outputs=1 if kind == ane.M2_PACKAGE else len(self.entries) - inputs,
        )
        # The constants lie in the tasks' pages.
        slot_sizes = {0: len(payload)} | {index: tensor.size for index, tensor in self.entries.items()}
        if kind == ane.M1_PACKAGE and (scratch := self.program.slots.get(ane.SCRATCH_SLOT)):
            slot_sizes[ane.SCRATCH_SLOT] = scratch.size
        pages = [align(slot_sizes.get(slot, 0), ane.PAGE) // ane.PAGE for slot in range(ane.SLOT_COUNT)]
        if max(pages) >> 32:
            raise UnsupportedError(f"slot {pages.index(max(pages))} is too large for an .ane")
        geometry = b"".join(_geometry(self.entries.get(slot)) for slot in range(ane.SLOT_COUNT))
        return (ane.SIZES.pack(*sizes) + ane.PAGES.pack(*pages) + geometry).ljust(payload_at, b"\0") + payload


def package(program: Program) -> Package:
    program, spec = infer_bindings(program), program.spec
    tensors = slot_tensors(program.tensors)
    most = ane.SLOT_COUNT - ane.FIRST_TENSOR_SLOT
    if len(tensors) > most:
        raise UnsupportedError(f"{len(tensors)} tensors do not fit the {most} slots of an .ane")
    if spec.datapath.linux_package == ane.M2_PACKAGE:
        return _for_m2(program)
    ordered = sorted(tensors, key=lambda tensor: (tensor.direction == "in", tensor.slot))
    program = _renumbered(program, {tensor.slot: slot for slot, tensor in enumerate(ordered, ane.FIRST_TENSOR_SLOT)})
    entries = {tensor.slot: tensor for tensor in slot_tensors(program.tensors)}
    return Package(program, entries, encode(program.stream), _constants(program))


def _for_m2(program: Program) -> Package:
    """Slots stay as they are if the library will bind them rightly. Otherwise each becomes its buffer's number."""
    inputs, outputs = _inputs_and_outputs(program)
    if not outputs:
        raise UnsupportedError("a package for the M2 needs an output")
    order = [outputs[0], *sorted(inputs, key=lambda tensor: tensor.slot), *outputs[1:]]
    numbers = {tensor.slot: buffer for buffer, tensor in enumerate(order, m2_package.OUTPUT_BUFFER)}
    can_stay = min(numbers) >= ane.FIRST_TENSOR_SLOT and m2_package.input_buffers(program, _slots(inputs)) is not None
    program = _renumbered(program, {slot: slot for slot in numbers} if can_stay else numbers)
    inputs, outputs = _inputs_and_outputs(program)
    bound = m2_package.input_buffers(program, _slots(inputs))
    inputs.sort(key=lambda tensor: bound[tensor.slot] if bound else tensor.slot)
    outputs.sort(key=lambda tensor: tensor.slot)
    entries = dict(enumerate([outputs[0], *inputs, *outputs[1:]], m2_package.OUTPUT_BUFFER))
    # The firmware's walk of the tasks takes one empty frame before them, and nothing between or after.
    tasks = tuple(task._replace(gap=b"" if position else _FRAME) for position, task in enumerate(program.tasks))
    program = replace(program, stream=program.stream._replace(tasks=tasks, tail=b""))
    return Package(program, entries, encode(program.stream), _constants(program) or m2_package.EMPTY_CONSTANTS)


def _inputs_and_outputs(program: Program) -> tuple[list[Tensor], list[Tensor]]:
    tensors = slot_tensors(program.tensors)
    return [one for one in tensors if one.direction == "in"], [one for one in tensors if one.direction == "out"]


def _slots(tensors: list[Tensor]) -> set[int]:
    return {tensor.slot for tensor in tensors}


def _constants(program: Program) -> bytes:
    return b"".join(buffer.data or b"" for buffer in program.buffers)


def _warn(message: str) -> None:
    warnings.warn(message, RuntimeWarning, stacklevel=2)


def _geometry(tensor: Tensor | None) -> bytes:
    """The type is not stored: a reader takes it from the tasks."""
    if tensor is None:
        return bytes(ane.GEOMETRY.size)
    if tensor.shape[0] > 1 and tensor.strides[0] != tensor.shape[1] * tensor.strides[1]:
        raise UnsupportedError(f"an .ane cannot say how far apart the items of {tensor.name!r} are")
    return ane.GEOMETRY.pack(*tensor.shape, *tensor.strides[1:3])


def _renumbered(program: Program, tensor_slots: Mapping[int, int]) -> Program:
    """With the constants in slot 1, scratch in 3, and the tensors in these."""
    used = {extent.slot for operation in program.operations for _, extent in operation.accesses()}
    if missing := used - program.slots.keys():
        raise UnsupportedError(f"the tasks read constants from slot {min(missing)}, and those were not given")
    new_slots: dict[int, int] = {}
    buffers = []
    for name, slot in (("constants", ane.CONSTANTS_SLOT), ("scratch", ane.SCRATCH_SLOT)):
        candidates = [buffer for buffer in program.buffers if buffer.name == name]
        needed = [buffer for buffer in candidates if buffer.slot in used] or candidates[:1]
        if len(needed) > 1:
            raise UnsupportedError(f"an .ane has one slot for {name}, and this program uses {len(needed)}")
        new_slots |= {buffer.slot: slot for buffer in needed}
        buffers += needed
    new_slots |= tensor_slots
    # Records may be relocated against a slot that holds no data. It must not end up sharing a tensor's.
    relocated = {record.slot for task in program.tasks for record in task.layout.records if record.slot is not None}
    displaced = sorted((relocated - new_slots.keys()) & set(new_slots.values()))
    spare = (slot for slot in range(ane.FIRST_TENSOR_SLOT, 256) if slot not in {*new_slots.values(), *relocated})
    new_slots |= dict(zip(displaced, spare, strict=False))
    return renumber_slots(Program(program.stream, program.tensors, tuple(buffers)), new_slots)
