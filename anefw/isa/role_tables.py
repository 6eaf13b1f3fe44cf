"""Which role holds each part of an operation. `lift` reads these tables one way, and `lower` the other."""

import math
from typing import Any

from anefw.isa.operations import Kind, Window
from anefw.isa.roles import Roles

OPERANDS = ("source1", "source2", "destination")
SIZES = ("depth", "channels", "height", "width")
"""The axes of a `Shape` after its groups."""
STRIDES = ("group_stride", "depth_stride", "channel_stride", "row_stride")
"""In the order of a `Shape`. The stride of a column follows from the element's size."""

# From an attribute to its role.
WINDOW = {name: f"kernel.{name}" for name in Window._fields}
NEURAL = {"activation": "ne.activation"}
NEURAL_FLAGS = {"bias": "ne.bias", "channel_scale": "ne.channel_scale"}
WEIGHT_FLAGS = {
    "sparse": "weights.sparse",
    "run_time": "weights.run_time",
    "shared": "weights.shared",
    "zero_points": "weights.zero_points",
    "fills_lower_cores": "task.fill_lower_cores",
}
WEIGHT_EXPONENTS = {"active_cores": "task.cores_log2", "lanes": "task.lanes_log2"}
TABLE = {"slot": "table.slot", "offset": "table.base", "size": "table.size"}
PLANAR = {
    name: f"pe.{name}" for name in ("pre_scale", "scale", "bias", "condition", "final_scale", "epsilon", "activation")
}

NEURAL_FUNCTIONS: dict[tuple[Any, int], tuple[Kind, str]] = {
    ("convolve", 0): ("convolve", "convolve"),
    ("convolve", 1): ("pool", "sum"),
    ("multiply", 1): ("pool", "multiply"),
    ("max", 1): ("pool", "max"),
    ("bypass", 0): ("elementwise", "copy"),
    ("bypass", 1): ("elementwise", "copy"),
}
"""By `ne.mode` and `ne.unit_kernel`. Where two give the same, `lower` writes the later, as Apple's compiler does."""

PLANAR_TYPES: dict[str, tuple[Kind, int]] = {
    "pool": ("pool", 1),
    "unary": ("elementwise", 1),
    "affine": ("elementwise", 2),
    "binary": ("elementwise", 2),
    "reduce": ("reduce", 1),
    "reduce_binary": ("reduce", 2),
}
"""The kind and the number of sources, by `task.type`."""
POOL_FUNCTIONS = {"sum": "average_inside", "average": "average", "max": "max", "min": "min"}
"""By `pe.pool_mode`, in a task that pools."""
LONE_FUNCTIONS = {"add": "copy", "square_of_sum": "square"}
"""By `pe.operation`, where there is no second source."""
L2_MODES = ("resident", "kept", "staged", "chained")
"""By `source2.dma` and `source2.l2_direct`, as the high and low bit."""
COMPARISONS = {"less": "<", "greater": ">", "not_equal": "!=", "equal": "==", "less_equal": "<=", "greater_equal": ">="}
"""The values of `pe.condition` that compare with zero."""
RELU = (0.0, math.inf)

_FLAGS = ("transposed", "relu", *(f"broadcast_{size}" for size in SIZES))

WITHOUT_FEATURE: Roles = {
    **{f"{operand}.{flag}": 0 for operand in OPERANDS for flag in _FLAGS},
    **dict.fromkeys(("source1.interleave", "destination.interleave"), 1),
    **{f"{operand}.l2_mode": None for operand in OPERANDS},
    **dict.fromkeys(("input.depth", "output.depth", "kernel.depth", "kernel.upsample_x", "kernel.upsample_y"), 1),
    **dict.fromkeys(("groups.count", "ne.post_scale", "pe.pre_scale", "pe.scale", "pe.final_scale"), 1),
    **dict.fromkeys(("groups.unicast", "ne.unit_kernel", "ne.transposed", "weights.base"), 0),
    **dict.fromkeys((*NEURAL_FLAGS.values(), *WEIGHT_FLAGS.values()), 0),
    **dict.fromkeys(("ne.post_shift", "ne.accumulator_bias", "table.enable", "pe.bias", "pe.epsilon"), 0),
    **dict.fromkeys(("ne.activation", "pe.activation", "pe.condition"), "none"),
    **dict.fromkeys(("pe.clamp", "weights.palettized", "ne.bias_shift", "task.stack_log2", "task.fat_tile"), 0),
    "source2.l2_direct": None,
    "kernel.padding_mode": "zero",
    "weights.enable": (),
    "pe.first_source": "plain",
    "pe.pool_mode": "sum",
}
"""A generation whose spec lacks one of these roles is taken not to have the feature."""
