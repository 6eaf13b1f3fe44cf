"""Networks as data: nodes, the table of their operations, passes, and the way back from a program.

See docs/networks.md.
"""

from anefw.graph.layout_operations import LAYOUT
from anefw.graph.network_operations import REDUCTIONS
from anefw.graph.nodes import Graph, Node, constant, evaluate_from, is_known, make_node, placeholder, scalar_of
from anefw.graph.operations import ACTIVATIONS, OPERATIONS, Definition, check_activation, window_padding
from anefw.graph.passes.simplify import rewrite_counting, simplify
from anefw.graph.probes import WeightSource, probe_graph, probe_operation, probe_parameters, zero_weights
from anefw.graph.recovery.layers import Layer
from anefw.graph.recovery.network import Network, decompile

__all__ = [
    "ACTIVATIONS",
    "LAYOUT",
    "OPERATIONS",
    "REDUCTIONS",
    "Definition",
    "Graph",
    "Layer",
    "Network",
    "Node",
    "WeightSource",
    "check_activation",
    "constant",
    "decompile",
    "evaluate_from",
    "is_known",
    "make_node",
    "placeholder",
    "probe_graph",
    "probe_operation",
    "probe_parameters",
    "rewrite_counting",
    "scalar_of",
    "simplify",
    "window_padding",
    "zero_weights",
]
