"""Build a plan's probes as Core ML models."""

import io
import logging
import platform
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from pathlib import Path
from typing import Any

import numpy as np

from anefw import ManifestEditor, UsageError
from anefw_infer.plan import Parameters, Plan

_BINARY = {"add": "add", "mul": "mul", "sub": "sub", "max": "maximum", "min": "minimum"}
_SHAPE = ("batch", "c", "h", "w")
_NEEDS = {
    **dict.fromkeys((*_BINARY, "relu", "sigmoid"), _SHAPE[1:]),
    **dict.fromkeys(("add_scalar", "mul_scalar"), (*_SHAPE[1:], "value")),
    "conv": (*_SHAPE[1:], "cout", "kh", "kw"),
    "matmul": ("m", "k", "n"),
}
_LAYERS = ("depth", "sparsity")
_OPTIONAL = {"conv": ("batch", "stride", "groups", "pad", "bias", *_LAYERS), "matmul": _LAYERS}
_MOST_WEIGHTS = 1 << 28
_BUILDS = "It has working builds for macOS and x86-64 Linux, with Python 3.13 or older"


def build_models(plan: Plan, folder: Path) -> None:
    for name, parameters in plan.items():
        if fault := _fault(parameters):
            raise UsageError(f"probe {name}: {fault}")
    manifest = ManifestEditor(folder)
    with _quiet():
        coremltools = _import_coremltools()
        for name, parameters in plan.items():
            try:
                model = coremltools.convert(
                    _program(parameters),
                    minimum_deployment_target=coremltools.target.macOS13,
                    skip_model_load=True,
                )
            except ValueError as error:
                raise UsageError(f"probe {name}: {error}") from None
            model.save(str(folder / f"{name}.mlpackage"))
            manifest.add({"file": f"{name}.hwx", "parameters": dict(parameters)})
    manifest.write()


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


def _fault(parameters: Parameters) -> str | None:
    op = parameters.get("op", "")
    if op not in _NEEDS:
        return f"op is one of {', '.join(_NEEDS)}, not {op!r}"
    if missing := [name for name in _NEEDS[op] if name not in parameters]:
        return f"{op} needs {', '.join(missing)}"
    for name, value in parameters.items():
        if name not in ("op", *_NEEDS[op], *_OPTIONAL.get(op, ("batch",))):
            return f"{op} takes no {name}"
        valid = {
            "op": True,
            "pad": value in ("same", "valid"),
            "bias": isinstance(value, bool),
            "sparsity": type(value) in (int, float) and 0 <= value <= 1,
            "value": type(value) in (int, float) and abs(value) <= float(np.finfo(np.float16).max),
        }
        if not valid.get(name, type(value) is int and 0 < value < 1 << 31):
            return f"{name} cannot be {value!r}"
    return None


def _weights(*shape: int, sparsity: float = 0, seed: int = 0) -> Any:
    """None is zero unless asked for, so that the compiler has no reason to compress them."""
    if np.prod(shape, dtype=float) > _MOST_WEIGHTS:
        raise ValueError(f"weights of shape {list(shape)} are too many")
    random = np.random.default_rng(seed)
    return (random.uniform(0.25, 1, shape) * (random.random(shape) >= sparsity)).astype(np.float16)


def _program(p: Parameters) -> Any:
    from coremltools import target
    from coremltools.converters.mil import Builder as mb
    from coremltools.converters.mil.mil import types

    def unary(x: Any) -> Any:
        for left in reversed(range(p.get("depth", 1))):
            x = layer(x, f"layer{left}" if left else "y", {"sparsity": p.get("sparsity", 0), "seed": left})
        return x

    def layer(x: Any, name: str, drawn: dict[str, Any]) -> Any:
        if op == "matmul":
            return mb.matmul(x=x, y=_weights(p["n"], x.shape[1], **drawn), transpose_y=True, name=name)
        if op == "conv":
            groups = p.get("groups", 1)
            bias = {"bias": _weights(p["cout"])} if p.get("bias") else {}
            weight = _weights(p["cout"], x.shape[1] // groups, p["kh"], p["kw"], **drawn)
            window = {"strides": [p.get("stride", 1)] * 2, "pad_type": p.get("pad", "valid"), "groups": groups}
            return mb.conv(x=x, weight=weight, name=name, **window, **bias)
        if op.endswith("_scalar"):
            return getattr(mb, op.removesuffix("_scalar"))(x=x, y=np.float16(p["value"]), name="y")
        return getattr(mb, op)(x=x, name="y")

    def binary(x: Any, z: Any) -> Any:
        return getattr(mb, _BINARY[op])(x=x, y=z, name="y")

    op = p["op"]
    shape = (p["m"], p["k"]) if op == "matmul" else tuple(p.get(name, 1) for name in _SHAPE)
    inputs = [mb.TensorSpec(shape, types.fp16) for _ in range(1 + (op in _BINARY))]
    return mb.program(inputs, opset_version=target.macOS13)(binary if op in _BINARY else unary)


@contextmanager
def _quiet() -> Iterator[None]:
    """coremltools draws progress bars, and warns of each library that only a Mac has."""
    logging.disable(logging.WARNING)
    try:
        with redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(logging.NOTSET)
