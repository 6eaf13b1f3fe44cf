"""Networks as data: nodes, the table of their operations, passes, and the way back from a program.

See docs/compiler.md.
"""

# Each of these adds its operations to the table.
from anefw.graph import layout_operations, lowered_operations, window_operations  # noqa: F401
from anefw.graph.compound_operations import einsum_terms
from anefw.graph.compound_parts import attention_steps, einsum, product_by_heads
from anefw.graph.factoring import Factors, factorise
from anefw.graph.host import Host, checked_inputs, growing_axes, without_unread
from anefw.graph.host_operations import HOST_ONLY
from anefw.graph.layout_operations import LAYOUT
from anefw.graph.mil_forms import MilEmit, mil_form
from anefw.graph.moves import (
    along_axis,
    depth_to_space,
    folded,
    picked,
    resampled,
    reshaped,
    sliced,
    space_to_depth,
    tiled,
    transposed,
)
from anefw.graph.network_operations import REDUCTIONS
from anefw.graph.nodes import (
    Graph,
    Node,
    Origin,
    Quantisation,
    ancestors,
    constant,
    evaluate_from,
    is_known,
    make_node,
    placeholder,
    scalar_of,
)
from anefw.graph.operations import ACTIVATIONS, COMPARISONS, ELEMENTWISE, check_activation
from anefw.graph.passes.algebra import count_along
from anefw.graph.passes.patterns import rewrites
from anefw.graph.passes.rewriting import Rule, rewrite_counting, rewrite_node
from anefw.graph.passes.simplify import fuse, recognise, simplify
from anefw.graph.probes import WeightSource, probe_graph, probe_operation, probe_parameters, zero_weights
from anefw.graph.quantised import affine_constant, dequantised, palette_constant
from anefw.graph.recovery.layers import Layer, main_node
from anefw.graph.recovery.network import Network, decompile
from anefw.graph.refusals import Fault, node_names, refusal
from anefw.graph.source_layers import source_layers
from anefw.graph.spellings import Spelling, risky_spellings
from anefw.graph.state import with_state, without_empty_places
from anefw.graph.table import OPERATIONS, Array, Definition, Shape
from anefw.graph.window_operations import pool_overhang, window_padding, window_span

__all__ = [
    "ACTIVATIONS",
    "COMPARISONS",
    "ELEMENTWISE",
    "HOST_ONLY",
    "LAYOUT",
    "OPERATIONS",
    "REDUCTIONS",
    "Array",
    "Definition",
    "Factors",
    "Fault",
    "Graph",
    "Host",
    "Layer",
    "MilEmit",
    "Network",
    "Node",
    "Origin",
    "Quantisation",
    "Rule",
    "Shape",
    "Spelling",
    "WeightSource",
    "affine_constant",
    "along_axis",
    "ancestors",
    "attention_steps",
    "check_activation",
    "checked_inputs",
    "constant",
    "count_along",
    "decompile",
    "depth_to_space",
    "dequantised",
    "einsum",
    "einsum_terms",
    "evaluate_from",
    "factorise",
    "folded",
    "fuse",
    "growing_axes",
    "is_known",
    "main_node",
    "make_node",
    "mil_form",
    "node_names",
    "palette_constant",
    "picked",
    "placeholder",
    "pool_overhang",
    "probe_graph",
    "probe_operation",
    "probe_parameters",
    "product_by_heads",
    "recognise",
    "refusal",
    "resampled",
    "reshaped",
    "rewrite_counting",
    "rewrite_node",
    "rewrites",
    "risky_spellings",
    "scalar_of",
    "simplify",
    "sliced",
    "source_layers",
    "space_to_depth",
    "tiled",
    "transposed",
    "window_padding",
    "window_span",
    "with_state",
    "without_empty_places",
    "without_unread",
    "zero_weights",
]
