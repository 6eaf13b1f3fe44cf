"""The roles that fields may have: what a field means, in words that hold for every generation."""

_SIZES = ("width", "height", "channels", "depth")
_STRIDES = ("row_stride", "channel_stride", "depth_stride", "group_stride")

_OPERAND = (
    "format",  # in the datapath; enum: uint8, int8, fp16, ...
    "dma",  # 1: the data is in a slot. 0: it is in L2
    "slot",
    "base",
    *_STRIDES,
    "memory_format",  # in the slot; enum: uint8, int8, fp16, fp32, ...
    "interleave",  # channels that lie side by side
    "l2_mode",  # enum: resident, kept (DMA, and stays in L2), staged (DMA through a small tile), chained
    "l2_base",
    "l2_interleave",
    *(f"l2_{stride}" for stride in _STRIDES),
    "transposed",  # the planar engine swaps channels and width
)
_SOURCE = (*_OPERAND, "relu", *(f"broadcast_{size}" for size in _SIZES))

_GROUPS = {
    "task": (
        "id",
        "last",
        "type",  # enum: neural, unary, binary, affine, reduce, reduce_binary
        "tile_height",
        "cores_log2",
        "lanes_log2",
    ),
    "input": _SIZES,  # channels are per group
    "output": _SIZES,
    "groups": ("count", "unicast", "unicast_inputs"),
    "kernel": (
        "width",
        "height",
        "depth",
        "stride_x",
        "stride_y",
        "pad_left",
        "pad_top",
        "padding_mode",  # enum: zero, lowest
        "upsample_x",
        "upsample_y",
    ),
    "source1": _SOURCE,
    "source2": _SOURCE,
    "destination": _OPERAND,
    "ne": (
        "mode",  # enum: convolve, multiply, max, bypass
        "unit_kernel",  # every weight is 1, and none is fetched
        "bias",
        "channel_scale",
        "binary_point",
        "accumulator_bias",
        "post_scale",
        "post_shift",
        "activation",  # enum: none, relu, table
        "transposed",  # the result has channels and width swapped
    ),
    "pe": (
        "pool_mode",
        "operation",  # enum: add, multiply, max, min, square_of_sum
        "condition",  # enum: none, abs, and comparisons
        "activation",  # enum: none, rsqrt, ...
        "first_source",  # enum: plain, negated
        "second_source",  # enum: none, plain, negated
        "bias",
        "scale",
        "pre_scale",
        "epsilon",
        "final_scale",
    ),
    "weights": (
        "format",  # enum, as the operands'
        "palettized",
        "sparse",
        "run_time",  # they are a tensor, not packed by the compiler
        "shared",  # all groups use the same ones
        "slot",
        "base",
        "enable",  # these three are arrays, with an element for each core
        "offset",
        "size",
    ),
    "table": ("enable", "base", "size"),  # absent where the table leads each core's weights
}

ROLES = frozenset(f"{group}.{name}" for group, names in _GROUPS.items() for name in names)

_ENUM_ENDINGS = ("format", "mode", "type", "activation", "operation", "condition", "_source")
WITH_ENUMS = frozenset(role for role in ROLES if role.endswith(_ENUM_ENDINGS))
