"""Programs for the named operations, from parameters as manifests and probe plans give them."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar, cast

from anefw import Environment, UnsupportedError, UsageError, isa
from anefw_compile.activations import ACTIVATIONS
from anefw_compile.builder import Builder, Value
from anefw_compile.weights import Weights

T = TypeVar("T")

_BINARY = {
    "add": Builder.add,
    "sub": Builder.subtract,
    "mul": Builder.multiply,
    "div": Builder.divide,
    "min": Builder.minimum,
    "max": Builder.maximum,
}
_ALIASES = {
    "subtract": "sub",
    "multiply": "mul",
    "divide": "div",
    "minimum": "min",
    "maximum": "max",
    "gemm": "matmul",
    **{f"{op}_{form}": op for op in _BINARY for form in ("scalar", "broadcast")},
}
_PROBE_SCALAR = 0.5


class _Request:
    """Parameters that remember which of them were asked for, so that none is ignored in silence."""

    def __init__(self, parameters: Mapping[str, Any], weights: Weights) -> None:
        self.parameters, self.unused, self.weights = parameters, set(parameters), weights
        name = self.get("op", str).lower()
        self.op = canonical_name(name)
        self.default_scalar = _PROBE_SCALAR if name.endswith("_scalar") else None

    def optional(self, name: str, kind: type[T]) -> T | None:
        self.unused.discard(name)
        value: Any = self.parameters.get(name)
        if value is None or type(value) is kind or (kind is float and type(value) is int):
            return cast(T | None, value)
        raise UsageError(f"{name} must be of type {kind.__name__}, not {value!r}")

    def get(self, name: str, kind: type[T]) -> T:
        if (value := self.optional(name, kind)) is None:
            raise UsageError(f"{name} is missing")
        return value

    def size(self, name: str, default: int | None = None) -> int:
        size = self.get(name, int) if default is None or name in self.parameters else default
        if size < 1:
            raise UsageError(f"{name} must be at least 1, not {size}")
        return size

    def shape(self, suffix: str = "") -> tuple[int, ...]:
        return tuple(self.size(f"{name}{suffix}", 1) for name in ("batch", "c", "h", "w"))

    def layer(self, shape: tuple[int, ...], suffix: str = "") -> dict[str, Any]:
        sparsity = self.optional("sparsity", float) or 0.0
        if not 0 <= sparsity <= 1:
            raise UsageError(f"sparsity is the share of zeros, from 0 to 1; not {sparsity}")
        weights, biases = self.weights.layer(suffix, shape, bool(self.optional("bias", bool)), sparsity)
        return {"weights": weights, "biases": biases, "sparse": sparsity > 0}

    def repeat(self, x: Value, layer: Callable[[Value], Value]) -> Value:
        for _ in range(self.size("depth", 1)):
            x = layer(x)
        return x


def build(generation: str, parameters: Mapping[str, Any], weights: Weights, environment: Environment) -> isa.Program:
    request, builder = _Request(parameters, weights), Builder(generation, environment)
    result = _RECIPES[request.op](builder, request)
    if request.unused:
        raise UnsupportedError(f"{request.op} has no parameter {min(request.unused)}")
    # Slots follow the names, so these are the names of Apple's probes.
    return builder.build(**{"product" if request.op == "matmul" else "y": result})


def canonical_name(name: str) -> str:
    op = _ALIASES.get(name.lower(), name.lower())
    if op not in _RECIPES:
        raise UnsupportedError(f"the compiler has no operation {name!r}; it has {', '.join(_RECIPES)}")
    return op


def kind_of(op: str) -> str:
    return "conv" if op == "conv" else "matmul" if op in ("matmul", "linear", "ffn") else "elementwise"


def _binary(builder: Builder, request: _Request) -> Value:
    x, scalar = builder.input("x", request.shape()), request.optional("value", float)
    z: Value | float | None = request.default_scalar if scalar is None else scalar
    if z is None:
        broadcasts = any(name.endswith("2") for name in request.parameters)
        z = builder.input("z", request.shape("2") if broadcasts else x.shape)
    return request.repeat(x, lambda x: _BINARY[request.op](builder, x, z))


def _unary(builder: Builder, request: _Request) -> Value:
    x = builder.input("x", request.shape())
    return request.repeat(x, builder.abs if request.op == "abs" else lambda x: builder.activation(x, request.op))


def _linear(builder: Builder, request: _Request) -> Value:
    outputs, activation = request.size("n"), request.optional("activation", str)
    x = builder.input("x", (request.size("m"), request.size("k")))
    return request.repeat(x, lambda x: builder.linear(x, **request.layer((outputs, x.shape[3])), activation=activation))


def _feed_forward(builder: Builder, request: _Request) -> Value:
    hidden, activation = request.size("hidden"), request.optional("activation", str) or "gelu"
    outputs = request.size("n", request.size("k"))

    def block(x: Value) -> Value:
        x = builder.linear(x, **request.layer((hidden, x.shape[3]), "1"), activation=activation)
        return builder.linear(x, **request.layer((outputs, hidden), "2"))

    return request.repeat(builder.input("x", (request.size("m"), request.size("k"))), block)


def _conv(builder: Builder, request: _Request) -> Value:
    outputs, height, width, groups = request.size("cout"), *(request.size(name, 1) for name in ("kh", "kw", "groups"))
    pad = request.optional("pad", int if type(request.parameters.get("pad")) is int else str)
    options: dict[str, Any] = {
        "stride": request.size("stride", 1),
        "pad": "valid" if pad is None else pad,
        "groups": groups,
        "activation": request.optional("activation", str),
    }

    def layer(x: Value) -> Value:
        if x.shape[1] % groups:
            raise UsageError(f"{x.shape[1]} channels do not divide into {groups} groups")
        return builder.conv(x, **request.layer((outputs, x.shape[1] // groups, height, width)), **options)

    return request.repeat(builder.input("x", request.shape()), layer)


_RECIPES: dict[str, Callable[[Builder, _Request], Value]] = {
    **dict.fromkeys(_BINARY, _binary),
    **dict.fromkeys(("abs", *ACTIVATIONS), _unary),
    "matmul": _linear,
    "linear": _linear,
    "ffn": _feed_forward,
    "conv": _conv,
}
