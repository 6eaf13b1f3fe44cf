"""A schedule turns a node into passes of the datapath. They write the node's place in the storage, or give it one."""

from collections.abc import Callable, Iterable

from anefw.graph import ACTIVATIONS, Node
from anefw_compile.emit import Pass
from anefw_compile.schedules import layout, matmul, neural, planar, products
from anefw_compile.storage import Storage

Schedule = Callable[[Storage, Node], Iterable[Pass]]

SCHEDULES: dict[str, Schedule] = {
    **dict.fromkeys(
        ("add", "add_relu", "sub", "mul", "scaled_add", "scaled_mul", "min", "max", "abs", "broadcast"),
        planar.arithmetic,
    ),
    **dict.fromkeys(
        (*ACTIVATIONS, "leaky_relu", "gelu_tanh", "normal_cdf", "tanh_gate", "near_sin", "trunc"), neural.activation
    ),
    "conv": neural.conv,
    "linear": matmul.linear,
    "matmul": products.matmul,
    "max_pool": planar.max_pool,
    "planar_reduce": planar.reduce,
    "reshape": layout.reshape,
    "transpose": layout.transpose,
    "slice": layout.take_slice,
    "concat": layout.concat,
}
