"""MIL's operators that work on single values."""

from functools import partial

from anefw.graph import COMPARISONS, Node, is_known, make_node
from anefw_network.compositions import by_channel, ceiling, converted, hard_sigmoid, power, prelu
from anefw_network.coreml.call import MilCall, Translate
from anefw_network.coreml.inputs import graph_type
from anefw_network.translating import Value

_UNARY = "abs atan cos erf exp exp2 floor relu relu6 round sigmoid sign silu sin softplus softsign sqrt square tanh"
_BINARY = {
    **{name: name for name in ("add", "sub", "mul", "mod", "not_equal", *COMPARISONS)},
    "maximum": "max",
    "minimum": "min",
    # A boolean is 0 or 1.
    "logical_and": "min",
    "logical_or": "max",
    "logical_xor": "not_equal",
}
_GELUS = {"EXACT": "gelu", "TANH_APPROXIMATION": "gelu_tanh"}
_GELU_SLOPE = 1.702
"""Of the sigmoid that stands in for the normal distribution."""


def _unary(op: str, call: MilCall) -> Node:
    return make_node(op, call.x)


def _binary(op: str, call: MilCall) -> Node:
    return make_node(op, call.x, call.tensor("y"))


def _guarded(op: str, default: float, call: MilCall) -> Node:
    epsilon = call.setting("epsilon", default)
    return make_node(op, make_node("add", call.x, epsilon) if epsilon else call.x)


def _real_div(call: MilCall) -> Node:
    quotient = _binary("div", call)
    return quotient if graph_type(call.result_types[0]) == "fp16" else make_node("trunc", quotient)


def _cast(call: MilCall) -> Value:
    kind = call.result_types[0]
    call.choice("dtype", kind.element)
    x = call.value("x")
    dtype = graph_type(kind)
    return converted(x, dtype) if isinstance(x, Node) and not is_known(x) else x


def _clip(call: MilCall) -> Node:
    low, high = call.setting("alpha"), call.setting("beta")
    return make_node("min", make_node("max", call.x, low) if low else make_node("relu", call.x), high)


def _gelu(call: MilCall) -> Node:
    if (mode := call.choice("mode", *_GELUS, "SIGMOID_APPROXIMATION")) in _GELUS:
        return make_node(_GELUS[mode], call.x)
    return make_node("mul", call.x, make_node("sigmoid", make_node("mul", call.x, _GELU_SLOPE)))


def _clamped_relu(call: MilCall) -> Node:
    return make_node("min", make_node("leaky_relu", call.x, slope=call.setting("alpha")), call.setting("beta"))


def _scaled(op: str, alpha: Node, beta: Node, x: Node) -> Node:
    return make_node("mul", make_node(op, make_node("mul", x, beta)), alpha)


def _softplus_parametric(call: MilCall) -> Node:
    x = call.x
    return _scaled("softplus", by_channel(x, call.tensor("alpha")), by_channel(x, call.tensor("beta")), x)


def _hyperbolic(op: str, call: MilCall) -> Node:
    rising, falling = make_node("exp", call.x), make_node("exp", make_node("mul", call.x, -1))
    return make_node("mul", make_node(op, rising, falling), 0.5)


def _thresholded_relu(call: MilCall) -> Node:
    return make_node("select", make_node("greater_equal", call.x, call.setting("alpha")), call.x, 0)


OPERATORS: dict[str, Translate] = {
    **{name: partial(_unary, name) for name in _UNARY.split()},
    **{name: partial(_binary, op) for name, op in _BINARY.items()},
    "log": partial(_guarded, "log", 1e-45),
    "rsqrt": partial(_guarded, "rsqrt", 1e-12),
    "inverse": partial(_guarded, "reciprocal", 1e-4),
    "real_div": _real_div,
    "floor_div": lambda call: make_node("floor", _binary("div", call)),
    "ceil": lambda call: ceiling(call.x),
    "pow": lambda call: power(call.x, call.tensor("y")),
    "tan": lambda call: make_node("div", _unary("sin", call), _unary("cos", call)),
    "sinh": partial(_hyperbolic, "sub"),
    "cosh": partial(_hyperbolic, "add"),
    "logical_not": lambda call: make_node("sub", 1, call.x),
    "select": lambda call: make_node("select", call.tensor("cond"), call.tensor("a"), call.tensor("b")),
    "cast": _cast,
    "clip": _clip,
    "threshold": lambda call: make_node("max", call.x, call.setting("alpha")),
    "thresholded_relu": _thresholded_relu,
    "clamped_relu": _clamped_relu,
    "leaky_relu": lambda call: make_node("leaky_relu", call.x, slope=call.setting("alpha", 0.01)),
    "prelu": lambda call: prelu(call.x, by_channel(call.x, call.tensor("alpha"))),
    "elu": lambda call: make_node("elu", call.x, alpha=call.setting("alpha")),
    "gelu": _gelu,
    "sigmoid_hard": lambda call: hard_sigmoid(call.x, call.setting("alpha", 0.2), call.setting("beta", 0.5)),
    "linear_activation": lambda call: make_node(
        "add", make_node("mul", call.x, call.setting("alpha")), call.setting("beta", 0.0)
    ),
    "scaled_tanh": lambda call: _scaled("tanh", call.tensor("alpha", 1.0), call.tensor("beta", 1.0), call.x),
    "softplus_parametric": _softplus_parametric,
}
