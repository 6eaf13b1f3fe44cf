"""Folders of cases, each a program with its inputs and the outputs to expect. See docs/emulator.md."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from math import prod
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import anefw
from anefw import AnefwError, Environment, UnsupportedError, UsageError, isa, load_array
from anefw.cli import read_text
from anefw.document import read_document
from anefw_emulate.program.arrays import emulate, with_tensors

CASES = "cases.yaml"


def _values(node: Any) -> str | NDArray[np.float64]:
    """The name of a .npy or .npz, or numbers."""
    if isinstance(node, str) and node.endswith((".npy", ".npz")):
        return node
    try:
        return np.array(_numbers(node), float)
    except (ValueError, TypeError):
        raise ValueError("give a number, a list of numbers, or the name of a .npy or .npz file") from None


def _numbers(node: Any) -> Any:
    return [_numbers(item) for item in node] if isinstance(node, list) else float(node)


Values = Annotated[str | NDArray[np.float64], _values]


@dataclass(kw_only=True)
class Case:
    program: str
    expected: dict[str, Values]
    inputs: dict[str, Values] = field(default_factory=dict)
    generation: str | None = None
    tolerance: float = 0.0
    source: str = ""


@dataclass(kw_only=True)
class CaseFile:
    cases: dict[str, Case]


class Verdict(NamedTuple):
    case: str
    result: str
    """`passed`, `failed`, `refused` or `error`."""
    detail: str = ""


def verify(folder: Path, environment: Environment) -> Iterator[Verdict]:
    path = folder / CASES
    if not path.is_file():
        raise UsageError(f"{folder} has no {CASES}; corpus/golden shows the form")
    cases = read_document(path, CaseFile).cases
    if not cases:
        raise AnefwError(f"{path} has no case")
    for name, case in cases.items():
        try:
            differences = _differences(folder, case, environment)
        except AnefwError as error:
            yield Verdict(name, "refused" if isinstance(error, UnsupportedError) else "error", str(error))
        else:
            yield Verdict(name, "failed" if differences else "passed", "; ".join(differences))


def write_cases(folder: Path, cases: Mapping[str, Mapping[str, object]]) -> None:
    """A line for each, in JSON, which YAML includes."""
    lines = [f"  {json.dumps(name)}: {json.dumps(case, ensure_ascii=False)}\n" for name, case in cases.items()]
    anefw.write_file(folder / CASES, ["cases:\n" if lines else "cases: {}\n", *lines])


def _differences(folder: Path, case: Case, environment: Environment) -> list[str]:
    program = _load(folder / case.program, case.generation, environment)
    shapes = {tensor.name: tensor.shape for tensor in program.tensors}
    inputs = {name: _array(folder, name, values, shapes.get(name, ())) for name, values in case.inputs.items()}
    outputs = emulate(program, inputs).outputs
    if not case.expected or case.expected.keys() - outputs.keys():
        raise AnefwError(f"`expected` must name some of the program's outputs: {', '.join(outputs)}")
    differences = []
    for name, values in case.expected.items():
        expected = _array(folder, name, values, shapes[name])
        output = outputs[name].astype(float)
        if expected.shape != output.shape or expected.dtype.kind not in "fiub":
            given = f"{list(expected.shape)} of {expected.dtype}"
            raise AnefwError(f"{name} has shape {list(output.shape)}, but the case expects {given}")
        if len(wrong := np.argwhere(~np.isclose(output, expected.astype(float), 0, case.tolerance))):
            first = tuple(wrong[0])
            differences.append(
                f"{len(wrong)} of {output.size} values differ: {name}{wrong[0].tolist()} is {output[first]},"
                f" not {float(expected[first])}"
            )
    return differences


def _load(path: Path, generation: str | None, environment: Environment) -> isa.Program:
    if path.suffix != ".asm":
        return anefw.load_program(path, generation=generation, environment=environment)
    generation = generation and environment.specs.generation(generation)
    return with_tensors(isa.assemble(read_text(path), environment.specs, generation=generation, name=str(path)))


def _array(folder: Path, name: str, values: str | NDArray[np.float64], shape: Sequence[int]) -> NDArray[Any]:
    """One number fills the tensor, and a flat list or array runs through it in N, C, H, W order."""
    array = load_array(folder / values, name) if isinstance(values, str) else values
    if array.ndim == 0:
        return np.broadcast_to(array, shape)
    is_flat = array.shape == (prod(shape),)
    return array.reshape(shape) if is_flat or (1,) * (len(shape) - array.ndim) + array.shape == shape else array
