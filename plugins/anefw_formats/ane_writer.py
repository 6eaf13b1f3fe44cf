"""Write .ane, with the slots in the order that the Linux driver expects."""

from anefw import UnsupportedError, Writer
from anefw.isa import Buffer, Program, Tensor, align, encode, infer_bindings, renumber_slots
from anefw.spec import Specs
from anefw_formats import ane


class AneWriter(Writer):
    suffixes = (".ane", ".anec")

    def write(self, program: Program, specs: Specs) -> bytes:
        program = _in_driver_order(infer_bindings(program))
        tasks = encode(program.stream)
        constants = b"".join(buffer.data or b"" for buffer in program.buffers)
        payload = tasks.ljust(align(len(tasks), ane.TASK_ALIGNMENT), b"\0") + constants
        outputs = sum(tensor.direction == "out" for tensor in program.tensors)
        sizes = ane.Sizes(
            payload=len(payload),
            first_task=program.tasks[0].size,
            task_count=len(program.tasks),
            tasks=len(tasks),
            constants=len(constants),
            inputs=len(program.tensors) - outputs,
            outputs=outputs,
        )
        # The constants lie in the tasks' pages.
        slot_sizes = {slot: binding.size for slot, binding in program.slots.items()} | {
            0: len(payload),
            ane.CONSTANTS_SLOT: 0,
        }
        pages = [align(slot_sizes.get(slot, 0), ane.PAGE) // ane.PAGE for slot in range(ane.SLOT_COUNT)]
        if max(pages) >> 32:
            raise UnsupportedError(f"slot {pages.index(max(pages))} is too large for an .ane")
        geometry = b"".join(_geometry(program.slots.get(slot)) for slot in range(ane.SLOT_COUNT))
        return (ane.SIZES.pack(*sizes) + ane.PAGES.pack(*pages) + geometry).ljust(ane.PAYLOAD_AT, b"\0") + payload


def driver_slots(tensors: tuple[Tensor, ...]) -> dict[int, Tensor]:
    if ane.FIRST_TENSOR_SLOT + len(tensors) > ane.SLOT_COUNT:
        raise UnsupportedError(f"{len(tensors)} tensors do not fit the slots of an .ane")
    ordered = sorted(tensors, key=lambda tensor: (tensor.direction == "in", tensor.slot))
    return dict(enumerate(ordered, ane.FIRST_TENSOR_SLOT))


def _geometry(binding: Tensor | Buffer | None) -> bytes:
    if not isinstance(binding, Tensor):
        return bytes(ane.GEOMETRY.size)
    if binding.dtype != "fp16":
        raise UnsupportedError(f"an .ane holds only fp16 tensors, and {binding.name!r} is {binding.dtype}")
    return ane.GEOMETRY.pack(*binding.shape, *binding.strides[1:3])


def _in_driver_order(program: Program) -> Program:
    """Constants in slot 1, scratch in 3, then the outputs, then the inputs."""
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
    new_slots |= {tensor.slot: slot for slot, tensor in driver_slots(program.tensors).items()}
    # Records may be relocated against a slot that holds no data. It must not end up sharing a tensor's.
    relocated = {record.slot for task in program.tasks for record in task.layout.records if record.slot is not None}
    displaced = sorted((relocated - new_slots.keys()) & set(new_slots.values()))
    spare = (slot for slot in range(ane.FIRST_TENSOR_SLOT, 256) if slot not in {*new_slots.values(), *relocated})
    new_slots |= dict(zip(displaced, spare, strict=False))
    return renumber_slots(Program(program.stream, program.tensors, tuple(buffers)), new_slots)
