"""Run a program from arrays to arrays."""

from collections.abc import Iterable, Mapping
from math import prod
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from anefw import UnsupportedError, UsageError, isa
from anefw_emulate.program.machine import Decoded, Hazard, Observer, Step, run_tasks
from anefw_emulate.program.memory import Region
from anefw_emulate.program.numbers import Halves
from anefw_emulate.program.watch import cast_hazards, numeric_hazards

if TYPE_CHECKING:
    from anefw.graph import Node

_LARGEST_BUFFER = 1 << 32


class Outcome(NamedTuple):
    outputs: dict[str, Halves]
    hazards: list[Hazard]


def emulate(
    program: isa.Program,
    inputs: Mapping[str, ArrayLike],
    observe: Observer | None = None,
    decoded: Decoded | None = None,
) -> Outcome:
    """Raise `UsageError` for inputs that the program does not take, and `UnsupportedError` if it cannot run."""
    program = with_tensors(program)
    slots = bound_slots(program, inputs)
    hazards = run_tasks(program, slots, observe, decoded)
    for tensor in tensors(program, "out"):
        if count := slots[tensor.slot].count_unwritten(_view(tensor)):
            hazards.append(Hazard(None, "unwritten", count, f"nothing wrote {count} values of {tensor.name}"))
    return Outcome(read_outputs(program, slots), hazards)


def bound_slots(program: isa.Program, inputs: Mapping[str, ArrayLike]) -> dict[int, Region]:
    """The memory before a run, with the inputs in it."""
    arrays = _checked(program, inputs)
    slots = {slot: _region(binding, program.spec.datapath.page_bytes) for slot, binding in program.slots.items()}
    for tensor in tensors(program, "in"):
        with np.errstate(over="ignore", under="ignore"):
            slots[tensor.slot].write(_view(tensor), arrays[tensor.name].reshape(_view(tensor).shape))
    return slots


def read_outputs(program: isa.Program, slots: Mapping[int, Region]) -> dict[str, Halves]:
    return {one.name: np.ascontiguousarray(slots[one.slot].read(_view(one))[:, 0]) for one in tensors(program, "out")}


def emulate_watched(
    program: isa.Program,
    inputs: Mapping[str, ArrayLike],
    observe: Observer | None = None,
    decoded: Decoded | None = None,
) -> Outcome:
    """As `emulate`, and look at the inputs and each task's numbers for more hazards."""
    found: list[Hazard] = []

    def watch(step: Step) -> None:
        found.extend(numeric_hazards(step, program.spec.datapath))
        if observe:
            observe(step)

    outputs, hazards = emulate(program, inputs, watch, decoded)
    return Outcome(outputs, [*cast_hazards(inputs), *hazards, *found])


def with_tensors(program: isa.Program) -> isa.Program:
    return program if program.tensors else isa.infer_bindings(program)


def tensors(program: isa.Program, direction: str) -> list[isa.Tensor]:
    return sorted((tensor for tensor in program.tensors if tensor.direction == direction), key=lambda t: t.slot)


def name_order(tensor: "isa.Tensor | Node") -> tuple[int, str]:
    """Shorter names come first, so that `slot9` stays before `slot10`."""
    return len(tensor.name), tensor.name


def random_inputs(program: isa.Program, seed: int) -> dict[str, Halves]:
    return drawn(tensors(program, "in"), seed)


def drawn(wanted: "Iterable[isa.Tensor | Node]", seed: int) -> dict[str, Halves]:
    """Standard normal values for each input, or 0 and 1 for one of whole numbers, which is usually a bool.

    They depend only on the seed, the shape, and the name's place in order. Slots would not do: the compiler gives one
    model's inputs other slots in each generation.
    """
    inputs = {}
    for position, tensor in enumerate(sorted(wanted, key=name_order)):
        _check_size(tensor.name, 2 * prod(tensor.shape))
        generator = np.random.default_rng([seed, position])
        values = generator.standard_normal(tensor.shape, np.float32)
        is_whole = "int" in tensor.dtype or tensor.dtype == "bool"
        inputs[tensor.name] = np.asarray(values > 0 if is_whole else values, np.float16)
    return inputs


def _checked(program: isa.Program, inputs: Mapping[str, ArrayLike]) -> dict[str, Halves]:
    shapes = {tensor.name: tensor.shape for tensor in tensors(program, "in")}
    dtypes = {tensor.name: tensor.dtype for tensor in tensors(program, "in")}
    arrays = {name: np.asarray(values) for name, values in inputs.items()}
    problems = [f"there is no input {name}" for name in arrays if name not in shapes]
    for name, shape in shapes.items():
        array = arrays.get(name)
        if array is None:
            problems.append(f"{name} is missing")
        elif array.dtype.kind not in "fiub":
            problems.append(f"{name} holds {array.dtype}, not real numbers")
        elif (1,) * (len(shape) - array.ndim) + array.shape != shape:
            problems.append(f"{name} has shape {list(array.shape)}")
        elif not _holds(dtypes[name], array):
            problems.append(f"{name} must hold whole numbers that fit {dtypes[name]}")
    if problems:
        takes = ", ".join(f"{name} {list(shape)}" for name, shape in shapes.items())
        raise UsageError(f"{'; '.join(problems)}. The program takes {takes or 'no input'}")
    return arrays


def _holds(dtype: str, array: NDArray[Any]) -> bool:
    code = np.dtype(isa.ELEMENT_TYPES.get(dtype, "f2"))
    with np.errstate(invalid="ignore"):
        return code.kind == "f" or np.array_equal(array.astype(code), array)


def _region(binding: isa.Tensor | isa.Buffer, page: int) -> Region:
    """A driver maps whole pages, so a task may reach a little past its tensor."""
    if isinstance(binding, isa.Buffer) and binding.data is not None:
        return Region(binding.name, binding.data, written=True)
    size = max(binding.size, _view(binding).end) if isinstance(binding, isa.Tensor) else binding.size
    _check_size(binding.name, size)
    return Region.blank(binding.name, isa.align(size, page))


def _check_size(name: str, size: int) -> None:
    if size > _LARGEST_BUFFER:
        raise UnsupportedError(f"{name} takes {size} bytes, more than the emulator holds")


def _view(tensor: isa.Tensor) -> isa.View:
    if tensor.dtype not in isa.ELEMENT_TYPES:
        raise UnsupportedError(f"{tensor.name} holds {tensor.dtype} data, which is not modelled")
    if any(stride % isa.ELEMENT_SIZES[tensor.dtype] for stride in tensor.strides) or 0 in tensor.shape:
        raise UnsupportedError(f"{tensor.name} is empty, or has a stride that is not a whole number of values")
    return isa.View.of(tensor)
