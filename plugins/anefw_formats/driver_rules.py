"""What omarchy-ane would refuse in a package, with or without a table of ports. The limits are in the specs.

On the M1 the driver waits for its network id from the last task, and no depth or group stride may exceed its buffer.
"""

from collections.abc import Iterator

from anefw.isa import Program, Tensor, align, field_value
from anefw_formats import m2_package

_CHECKED_STRIDES = [f"{operand}.{axis}_stride" for operand in ("source1", "destination") for axis in ("depth", "group")]
"""The M1's library takes these for the size of a transfer, even if their axes have one element."""


def m1_refusals(program: Program) -> Iterator[str]:
    limits, roles = program.spec.datapath, program.spec.roles
    if len(program.tasks) > limits.linux_tasks:
        yield f"it takes at most {limits.linux_tasks} tasks"
    for task, operation in zip(program.tasks, program.operations, strict=True):
        for role in _CHECKED_STRIDES:
            view = operation.operands.get("result" if role.startswith("destination") else "source1")
            tensor = program.slots.get(view.slot or 0) if view else None
            for field in roles.get(role, ()):
                if isinstance(tensor, Tensor) and field.address in task.layout.last_write:
                    stride = int(field_value(field, task.values[task.layout.last_write[field.address]]))
                    if stride > (size := align(tensor.size, limits.page_bytes)):
                        yield f"task {operation.task} has a stride of {stride} bytes, and {tensor.name} has {size}"
                        return


def lacks_network_id(program: Program) -> bool:
    """The M1's library gives the id to the first task only, and its driver waits for it from the last."""
    header, wanted = program.tasks[-1].header, program.spec.datapath.linux_network_id
    fields = program.spec.roles.get("task.network_id", ())
    return len(program.tasks) > 1 and any(field_value(field, header[field.address // 4]) != wanted for field in fields)


def m2_refusals(program: Program) -> Iterator[str]:
    limit = program.spec.datapath.linux_buffer_bytes
    for binding in program.slots.values():
        if binding.size > limit:
            yield f"a buffer has at most {limit} bytes, and {binding.name} needs {binding.size}"
    bound = {m2_package.CONSTANTS_SLOT, *program.slots}
    if unbound := {reference.slot for reference in m2_package.references(program)} - bound:
        yield f"the tasks refer to slot {min(unbound)}, which holds nothing"
