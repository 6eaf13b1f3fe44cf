"""Build a plan's probes as Core ML models."""

import io
import logging
import platform
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from pathlib import Path
from typing import Any

import numpy as np

from anefw import AnefwError, ManifestEditor, UsageError, write_file, writing_together
from anefw.graph import Graph, mil_form, probe_graph, zero_weights
from anefw_infer.plan import Plan

_MOST_WEIGHTS = 1 << 28
_BUILDS = "It has working builds for macOS and x86-64 Linux, with Python 3.13 or older"


def build_models(plan: Plan, folder: Path) -> None:
    for name, parameters in plan.items():
        with _blaming_probe(name):
            probe_graph(parameters, zero_weights)
    manifest = ManifestEditor(folder)
    with _quiet(), writing_together():
        coremltools = _import_coremltools()
        for name, parameters in plan.items():
            with _blaming_probe(name):
                program = _program(probe_graph(parameters, _Weights()))
                target = coremltools.target.macOS13
                model = coremltools.convert(program, minimum_deployment_target=target, skip_model_load=True)
            _save_package(model, folder / f"{name}.mlpackage")
            manifest.add({"file": f"{name}.hwx", "parameters": dict(parameters)})
        manifest.write()


def _save_package(model: Any, package: Path) -> None:
    """coremltools would delete whatever folder is in its way."""
    with tempfile.TemporaryDirectory() as scratch:
        draft = Path(scratch, package.name)
        model.save(str(draft))
        for part in sorted(draft.rglob("*")):
            target = package / part.relative_to(draft)
            if part.is_dir():
                target.mkdir(parents=True, exist_ok=True)  # The package needs even its empty folders.
            else:
                write_file(target, part.read_bytes())


def _import_coremltools() -> Any:
    try:
        import coremltools
    except ImportError:
        raise UsageError(f"building models needs coremltools: in a clone, pip install '.[probes]'. {_BUILDS}") from None
    try:
        # Where it has no wheel it installs from source without these, and fails only when it writes a model.
        import coremltools.libmilstoragepython
        import coremltools.libmodelpackage
    except ImportError as error:
        here = f"Python {platform.python_version()} on {platform.machine()} {platform.system()}"
        raise UsageError(f"coremltools cannot write models with {here}: {error}. {_BUILDS}") from None
    return coremltools


@contextmanager
def _blaming_probe(name: str) -> Iterator[None]:
    try:
        yield
    except (AnefwError, ValueError) as error:
        raise UsageError(f"probe {name}: {error}") from None


class _Weights:
    """None is zero unless asked for, so that the compiler has no reason to compress them."""

    def __init__(self) -> None:
        self._random = np.random.default_rng(0)

    def __call__(self, suffix: str, shape: tuple[int, ...], bias: bool, sparsity: float) -> tuple[Any, Any]:
        if np.prod(shape, dtype=float) > _MOST_WEIGHTS:
            raise ValueError(f"weights of shape {list(shape)} are too many")
        weights = self._random.uniform(0.25, 1, shape) * (self._random.random(shape) >= sparsity)
        return weights, self._random.uniform(0.25, 1, shape[0]) if bias else None


def _program(graph: Graph) -> Any:
    from coremltools import target
    from coremltools.converters.mil import Builder as mb
    from coremltools.converters.mil.mil import types

    def emit(operator: str, **arguments: Any) -> Any:
        halved = {key: _half(value) if isinstance(value, float) else value for key, value in arguments.items()}
        return getattr(mb, operator)(**halved)

    def body(*inputs: Any) -> Any:
        values = dict(zip(graph.inputs, inputs, strict=True))
        for node in graph.nodes:
            if node.op == "constant":
                values[node] = _half(node.value)
            elif node.inputs:
                values[node] = mil_form(emit, node, [values[source] for source in node.inputs])
        values[graph.outputs["y"]].set_name("y")
        return values[graph.outputs["y"]]

    # Core ML names a model's inputs after the function's arguments.
    function = (lambda x: body(x)) if len(graph.inputs) == 1 else (lambda x, z: body(x, z))
    inputs = [mb.TensorSpec(node.shape, types.fp16) for node in graph.inputs]
    return mb.program(inputs, opset_version=target.macOS13)(function)


def _half(numbers: Any) -> Any:
    if np.abs(numbers).max() > float(np.finfo(np.float16).max):
        raise ValueError(f"{numbers} is past the limit of fp16")
    return np.asarray(numbers, np.float16)[()]


@contextmanager
def _quiet() -> Iterator[None]:
    """coremltools draws progress bars, and warns of each library that only a Mac has."""
    logging.disable(logging.WARNING)
    try:
        with redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(logging.NOTSET)
