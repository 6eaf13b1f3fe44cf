"""What `compile` does with a model or an operation and its options, or with a probe plan. Each returns a summary."""

from pathlib import Path
from typing import Any

import anefw
from anefw import (
    AnefwError,
    Environment,
    UnsupportedError,
    UsageError,
    blaming,
    isa,
    load_inputs,
    read_probe_plan,
    save,
    writing_together,
)
from anefw.cli import model_from_options, note, noting_warnings
from anefw.graph import WeightSource, probe_operation, probe_parameters, without_unread
from anefw_compile.compiler import compile_probe
from anefw_compile.target import find_target
from anefw_compile.weights import DrawnWeights, FileWeights

_AXES = ("batch", "c", "h", "w")
# The option that gives a probe's parameter, where it has another name.
_OPTIONS = {"c": "shape", "c2": "second_shape", "value": "scalar", "m": "rows", "bias": "weights"}


def compile_operation(
    name: str, generation: str, output: Path, options: dict[str, Any], environment: Environment
) -> list[str]:
    op = probe_operation(name)
    takes = {_OPTIONS.get(parameter, parameter) for some in probe_parameters(op) for parameter in some}
    if missing := [option for option in ("shape", "rows", "weights") if option in takes and option not in options]:
        raise UsageError(f"{op} needs {_flag(missing[0])}")
    if extra := options.keys() - takes:
        raise UsageError(f"{op} takes no {_flag(min(extra))}")
    if {"second_shape", "scalar"} <= options.keys():
        raise UsageError("the second input is a tensor or a number: give --second-shape or --scalar")
    parameters, weights = _parameters(op, dict(options))
    with noting_warnings():
        program = compile_probe(generation, parameters, weights, environment)
    return _summary(output, save(program, output, parameters, environment=environment))


def compile_model(
    path: str, generation: str, output: Path, options: dict[str, Any], environment: Environment
) -> list[str]:
    if extra := options.keys() - {"shape", "samples", "inputs", "outputs", "function", "scale_norms", "split_gelu"}:
        raise UsageError(f"a model takes no {_flag(min(extra))}")
    find_target(environment.specs, generation)
    with blaming(path), noting_warnings():
        graph, chosen = model_from_options(path, options, environment, options.get("samples", ()))
        if "samples" in chosen:
            names = [node.name for node in graph.inputs]
            chosen["samples"] = without_unread(load_inputs(chosen["samples"], names), names)
        compiled = anefw.compile_model(graph, generation, environment=environment, **chosen)
    program = save(compiled.program, output, host=compiled.host, environment=environment)
    return [*_summary(output, program), *compiled.host.summary()]


def compile_plan(
    path: str, generation: str, folder: Path, options: dict[str, Any], environment: Environment
) -> list[str]:
    """A probe that cannot be compiled is named and left out. It is an error if that leaves none."""
    if options:
        raise UsageError(f"a plan takes no {_flag(min(options))}")
    plan = read_probe_plan(Path(path))
    find_target(environment.specs, generation)
    compiled = 0
    told: set[str] = set()
    with writing_together():
        for name, parameters in plan.items():
            try:
                with noting_warnings(told, f"{name}: "):
                    program = compile_probe(generation, parameters, DrawnWeights(), environment)
            except (UnsupportedError, UsageError) as error:
                note(f"warning: {name} is left out: {error.message}")
                continue
            folder.mkdir(parents=True, exist_ok=True)
            save(program, folder / f"{name}.td", parameters, environment=environment)
            compiled += 1
    if not compiled:
        raise AnefwError(f"{path}: none of its {len(plan)} probes can be compiled")
    return [f"{folder}: {compiled} of {len(plan)} probes, and a manifest"]


def _parameters(op: str, options: dict[str, Any]) -> tuple[dict[str, Any], WeightSource]:
    """Options under the names that manifests have for them, and the sizes that the weights imply."""
    parameters: dict[str, Any] = {"op": op}
    for option, suffix in (("shape", ""), ("second_shape", "2")):
        parameters |= {axis + suffix: size for axis, size in zip(_AXES, options.pop(option, ()), strict=False)}
    if "scalar" in options:
        parameters["value"] = options.pop("scalar")
    if "weights" not in options:
        return parameters | options, DrawnWeights()
    weights = FileWeights(options.pop("weights"))
    if op == "conv":
        ((outputs, _, height, width),) = weights.expect(4, "")
        parameters |= {"cout": outputs, "kh": height, "kw": width, "stride": 1, "groups": 1, "pad": "same"}
    elif op == "ffn":
        (hidden, inputs), (outputs, _) = weights.expect(2, "1", "2")
        parameters |= {"m": options.pop("rows"), "k": inputs, "hidden": hidden, "n": outputs}
    else:
        ((outputs, inputs),) = weights.expect(2, "")
        parameters |= {"m": options.pop("rows"), "k": inputs, "n": outputs}
    biases = {"bias": weights.has_biases} if weights.has_biases or op == "conv" else {}
    return parameters | options | biases, weights


def _flag(option: str) -> str:
    return "--input" if option == "samples" else "--" + option.replace("_", "-")


def _summary(path: Path, program: isa.Program) -> list[str]:
    inputs, outputs = (
        ", ".join(f"{tensor.name}{list(tensor.shape)}" for tensor in program.tensors if tensor.direction == direction)
        for direction in ("in", "out")
    )
    noun = "tasks" if len(program.tasks) > 1 else "task"
    tasks = f"{len(program.tasks)} {noun}"
    lines = [f"{path}: {program.spec.generation}, {tasks}: {inputs} -> {outputs}"]
    for tensor in sorted(program.tensors, key=lambda tensor: (tensor.slot, tensor.offset)):
        offset = f", offset {tensor.offset:#x}" if program.is_packed else ""
        lines.append(f"slot {tensor.slot}{offset}: {tensor.direction}put {tensor.name}")
    return lines
