"""The roles that fields may have: what a field means, in words that hold for every generation."""

from collections.abc import Mapping

_SIZES = {"width": "width", "height": "height", "channels": "channels in each group", "depth": "depth"}
_STRIDES = {"row_stride": "row", "channel_stride": "channel", "depth_stride": "plane of depth", "group_stride": "group"}


def _operand(name: str) -> dict[str, str]:
    return {
        "format": f"The type of {name}'s elements in the datapath: uint8, int8, fp16, ...",
        "dma": f"1 if {name} is in a slot, and 0 if it is in L2",
        "slot": f"The slot that holds {name}",
        "base": f"Where {name} starts in its slot",
        **{stride: f"From one {unit} of {name} to the next, in its slot" for stride, unit in _STRIDES.items()},
        "memory_format": f"The type of {name}'s elements in its slot: uint8, int8, fp16, fp32, ...",
        "interleave": f"How many channels of {name} lie side by side in its slot",
        "l2_mode": f"How {name} uses L2: resident, kept (DMA, and it stays), staged (DMA by small tiles) or chained",
        "l2_base": f"Where {name} starts in L2",
        "l2_interleave": f"The interleave of {name}'s DMA, as L2 is told it. In L2 itself, channels lie apart",
        **{f"l2_{stride}": f"From one {unit} of {name} to the next, in L2" for stride, unit in _STRIDES.items()},
        "transposed": f"The planar engine swaps the channels and width of {name}",
    }


def _source(name: str) -> dict[str, str]:
    return {
        **_operand(name),
        "relu": f"Negative elements of {name} are read as 0",
        **{f"broadcast_{size}": f"One element of {name} stands for all of its {size}" for size in _SIZES},
    }


_GROUPS = {
    "task": {
        "id": "The task's number",
        "network_id": "The id by which a driver knows the program's tasks",
        "last": "Set in the program's final task",
        "type": "Which engine works, and how: neural, pool, unary, binary, affine, reduce or reduce_binary",
        "tile_height": "The rows that are worked on at a time",
        "cores_log2": "Log2 of the channel groups: the shares into which the output channels are dealt",
        "stack_log2": "Log2 of the cores that share a channel group, each with pixels of its own",
        "fat_tile": "Twice as many cores again share a channel group",
        "lanes_log2": "Log2 of the output channels that a core works on at once",
        "fill_lower_cores": "The last round gives its first cores all of their lanes",
    },
    "input": {size: f"The input's {words}" for size, words in _SIZES.items()},
    "output": {size: f"The output's {words}" for size, words in _SIZES.items()},
    "groups": {
        "count": "The number of groups. A batch counts as groups too",
        "unicast": "Each output channel reads only input channels of its own",
        "unicast_inputs": "How many input channels each output channel then reads",
    },
    "kernel": {
        **{size: f"The window's {size}" for size in ("width", "height", "depth")},
        "stride_x": "The columns by which the window moves",
        "stride_y": "The rows by which the window moves",
        "pad_left": "Columns of padding before the input",
        "pad_top": "Rows of padding before the input",
        "padding_mode": "What the padding holds: zero, lowest or edge",
        "upsample_x": "The factor by which the output's width is upsampled",
        "upsample_y": "The factor by which the output's height is upsampled",
    },
    "source1": _source("the first source"),
    "source2": {
        **_source("the second source"),
        "l2_direct": "The low bit of `l2_mode`, with `dma` as the high one: it is kept (`dma` 0) or chained",
    },
    "destination": _operand("the result"),
    "ne": {
        "mode": "What the neural cores do with a window: convolve, multiply, max or bypass",
        "unit_kernel": "Every weight is 1, and none is fetched",
        "bias": "Each output channel has a bias",
        "channel_scale": "Each output channel has a scale, in place of `post_scale`",
        "bias_shift": "Every bias is multiplied by two to this power",
        "binary_point": "Moves the accumulator's binary point",
        "accumulator_bias": "What every sum starts from",
        "post_scale": "The sum is multiplied by this before the activation",
        "post_shift": "The sum is divided by two to this power before the activation",
        "activation": "The neural cores' activation: none, relu or table",
        "transposed": "The result has its channels and width swapped",
    },
    "pe": {
        "pool_mode": "How the planar engine reduces a channel",
        "operation": "How it joins its sources: add, multiply, max, min or square_of_sum",
        "condition": "What it does to the scaled result: none, abs, or a comparison",
        "activation": "Its last step: none, reciprocal, rsqrt, ...",
        "first_source": "How it takes the first source: plain or negated",
        "second_source": "How it takes the second source: none, plain or negated",
        "bias": "Added after the scale",
        "scale": "Multiplies the result of the operation",
        "pre_scale": "Multiplies the second source, or a lone one",
        "clamp": "The result is held between two limits. Without registers for them, it is a ReLU",
        "clamp_low": "The lower limit",
        "clamp_high": "The upper limit",
        "curve": "A word of the function that stands in for those limits",
        "epsilon": "Added just before the activation",
        "final_scale": "Multiplies the result after any reduction",
    },
    "weights": {
        "format": "The type of the weights: uint8, int8, fp16, ...",
        "palettized": "The weights are indices into a palette",
        "palette_bits": "The size of such an index",
        "zero_points": "Each output channel has a number that is subtracted from its weights",
        "round_stride": "From one round of run-time weights to the next",
        "group_stride": "From one group of run-time weights to the next",
        "sparse": "The weights are compressed: a mask, and those that are not zero",
        "run_time": "The weights are a tensor, not packed by the compiler",
        "shared": "All groups use the same weights",
        "slot": "The slot that holds the weights",
        "base": "Where the weights start in their slot",
        "enable": "Whether this core fetches weights",
        "offset": "Where this core's weights start",
        "size": "The size of this core's weights",
    },
    # Absent where the table leads each core's weights.
    "table": {
        "enable": "A lookup table is fetched",
        "base": "Where the lookup table starts",
        "size": "The size of the lookup table",
    },
}

ROLES: Mapping[str, str] = {
    f"{group}.{name}": meaning for group, names in _GROUPS.items() for name, meaning in names.items()
}
"""What each role means."""

_ENUM_ENDINGS = ("format", "mode", "type", "activation", "operation", "condition", "_source")
WITH_ENUMS = frozenset(role for role in ROLES if role.endswith(_ENUM_ENDINGS))


def slot_role(base_role: str) -> str:
    """The role of the slot that a base address counts from: `source1.slot` for `source1.base`."""
    return base_role.removesuffix("base") + "slot"
