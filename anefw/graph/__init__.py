"""Networks as data: nodes, the table of their operations, and the probes made of them. See docs/compiler.md."""

from anefw.graph.nodes import Graph, Node, constant, make_node, placeholder
from anefw.graph.operations import ACTIVATIONS, OPERATIONS, Definition, check_activation, window_padding
from anefw.graph.probes import WeightSource, probe_graph, probe_operation, probe_parameters, zero_weights

__all__ = [
    "ACTIVATIONS",
    "OPERATIONS",
    "Definition",
    "Graph",
    "Node",
    "WeightSource",
    "check_activation",
    "constant",
    "make_node",
    "placeholder",
    "probe_graph",
    "probe_operation",
    "probe_parameters",
    "window_padding",
    "zero_weights",
]
