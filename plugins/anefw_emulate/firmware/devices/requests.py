"""Fetch the tasks of a push from emulated memory, check them against the queue's slots, and run them."""

import struct
from typing import NamedTuple

from anefw import FormatError, Machine, UnsupportedError, isa
from anefw.spec import Spec
from anefw_emulate.program.machine import execute


class Request(NamedTuple):
    queue: int
    address: int
    size: int
    """In bytes: of the first task if tasks link to each other, and else of all."""
    task_count: int
    slots: dict[int, int]


def run_request(machine: Machine, spec: Spec, request: Request) -> None:
    stream = isa.Stream(spec, tuple(_fetch(machine, spec, request)))
    operations = isa.Program(stream).operations
    slots = {
        extent.slot: _slot(machine, request, operation.task, extent)
        for operation in operations
        for _, extent in operation.accesses()
    }
    try:
        hazards = execute(stream, slots)
    except UnsupportedError as refusal:
        machine.stop("unsupported-task", refusal.message)
    for operation in operations:
        machine.event("task", f"task {operation.task}", f"on queue {request.queue}")
        for direction, extent in operation.accesses():
            address = request.slots[extent.slot] + extent.offset
            machine.event("dma", f"{direction} slot {extent.slot}", f"{extent.size} bytes at {address:#x}")
    for hazard in hazards:
        machine.event("hazard", hazard.kind, str(hazard))


def _fetch(machine: Machine, spec: Spec, request: Request) -> list[isa.Task]:
    """Links count from slot 0, where Linux keeps the tasks. If that is unbound, they count from the first task."""
    link, next_size = spec.grammar.next_offset, spec.grammar.next_size
    if not request.task_count:
        machine.stop("bad-task-count", "a push of no tasks")
    if link is None or next_size is None:
        return _fetch_together(machine, spec, request)
    tasks = [_task(machine, spec, 0, request.address, request.size)]
    while len(tasks) < request.task_count:
        header = tasks[-1].header
        if not (offset := link.read(header[link.word])):
            machine.stop("bad-task-count", f"a push of {request.task_count} tasks, whose chain has {len(tasks)}")
        address = request.slots.get(0, request.address) + offset
        tasks.append(_task(machine, spec, len(tasks), address, 4 * next_size.read(header[next_size.word])))
    return tasks


def _fetch_together(machine: Machine, spec: Spec, request: Request) -> list[isa.Task]:
    memory = machine.ram(request.address)
    if memory is None or len(memory) < request.size:
        machine.stop("bad-task-address", f"the {request.size} bytes of tasks at {request.address:#x} are not in RAM")
    try:
        tasks = isa.decode(bytes(memory[: request.size]), spec).tasks
    except FormatError as error:
        machine.stop("bad-task-size", f"the tasks at {request.address:#x} are not {request.size} bytes: {error.cause}")
    if len(tasks) != request.task_count:
        machine.stop("bad-task-count", f"a push of {request.task_count} tasks, whose bytes hold {len(tasks)}")
    return list(tasks)


def _task(machine: Machine, spec: Spec, index: int, address: int, size: int) -> isa.Task:
    memory, link = machine.ram(address), spec.grammar.next_offset
    assert link is not None
    if memory is None or len(memory) < size:
        machine.stop("bad-task-address", f"task {index} at {address:#x} is not in RAM")
    words = list(struct.unpack_from(f"<{size // 4}I", memory))
    if not any(words):
        machine.stop("bad-task-address", f"task {index} at {address:#x} is all zeros")
    wrong_size = f"task {index} at {address:#x} is not {size} bytes long"
    if len(words) <= spec.grammar.header_words:
        machine.stop("bad-task-size", f"{wrong_size}: that holds no more than a header")
    linked, words[link.word] = words[link.word], link.write(words[link.word], 0)
    try:
        (task,) = isa.decode(struct.pack(f"<{len(words)}I", *words), spec).tasks
    except FormatError as error:
        machine.stop("bad-task-size", f"{wrong_size}, or is damaged: {error.cause.removeprefix('task 0: ')}")
    if task.size != size:
        machine.stop("bad-task-size", f"{wrong_size}: its records end after {task.size}")
    return task._replace(header=(*task.header[: link.word], linked, *task.header[link.word + 1 :]))


def _slot(machine: Machine, request: Request, task: int, extent: isa.Extent) -> memoryview:
    uses = f"task {task} uses slot {extent.slot} of queue {request.queue}"
    if (address := request.slots.get(extent.slot)) is None:
        machine.stop("unbound-slot", f"{uses}, which holds no address")
    memory, end = machine.ram(address), extent.offset + extent.size
    if memory is None or len(memory) < end:
        machine.stop("bad-slot-address", f"{uses}, and {address:#x} to {address + end:#x} is not all RAM")
    return memory
