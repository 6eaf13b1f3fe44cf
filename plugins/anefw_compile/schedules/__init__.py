"""A schedule turns a node into passes of the datapath, which write the view that it is given."""

from collections.abc import Callable, Iterable

from anefw.graph import ACTIVATIONS, Node
from anefw.isa import View
from anefw_compile.emit import Pass
from anefw_compile.schedules import matmul, neural, planar
from anefw_compile.storage import Storage

Schedule = Callable[[Storage, Node, View], Iterable[Pass]]

SCHEDULES: dict[str, Schedule] = {
    **dict.fromkeys(("add", "sub", "mul", "min", "max", "abs"), planar.arithmetic),
    **dict.fromkeys(ACTIVATIONS, neural.activation),
    "conv": neural.conv,
    "linear": matmul.linear,
}
