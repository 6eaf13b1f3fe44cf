"""MIL's ways to resize the last axes. Each is a matrix for each axis."""

from collections.abc import Callable, Sequence

import numpy as np

from anefw import UsageError
from anefw.graph import Array, Node, along_axis
from anefw_network.coreml.call import MilCall, Translate

Places = Callable[[Array, int, int], Array]
"""Where in the input each value of the result lies. It takes their indices, the input's size and the result's."""


def _corners(index: Array, size: int, length: int) -> Array:
    return np.linspace(0, size - 1, length)


def _nearest_centre(index: Array, size: int, length: int) -> Array:
    """As TensorFlow's `half_pixel_centers`, which coremltools converts to a resize."""
    return np.asarray((2 * index + 1) * size // (2 * length))


def _nearest(index: Array, size: int, length: int) -> Array:
    return np.asarray(index * size // length)


_SAMPLINGS: dict[str, Places] = {
    "DEFAULT": lambda index, size, length: index * size / length,
    "STRICT_ALIGN_CORNERS": _corners,
    "ALIGN_CORNERS": lambda index, size, length: (
        _corners(index, size, length) if length > 1 else index + (size - 1) / 2
    ),
    "OFFSET_CORNERS": lambda index, size, length: (index + 0.5) * max(size - 1, 1) / length,
    "UNALIGN_CORNERS": lambda index, size, length: (index + 0.5) * size / length - 0.5,
}


def _resized(x: Node, lengths: Sequence[int], places: Places) -> Node:
    for axis, length in zip(range(len(x.shape))[-len(lengths) :], lengths, strict=True):
        if length < 1:
            raise UsageError("its result is empty")
        size = x.shape[axis]
        at = places(np.arange(length), size, length).clip(0, size - 1)
        if not np.array_equal(at, range(size)):
            x = along_axis(x, (1 - abs(at[:, None] - np.arange(size))).clip(0).astype(np.float32), axis)
    return x


def _sampling(call: MilCall) -> Places:
    return _SAMPLINGS[call.choice("sampling_mode", *_SAMPLINGS)]


def _targets(call: MilCall) -> list[int]:
    return [call.setting(f"target_size_{side}", 1) for side in ("height", "width")]


def _enlarged(call: MilCall) -> list[int]:
    """In float32, as Core ML has the factors: that decides a size that is all but whole."""
    factors = np.array([call.setting(f"scale_factor_{side}", 1) for side in ("height", "width")], np.float32)
    return [int(length) for length in factors * np.array(call.x.shape[-2:], np.float32)]


def _upsample_bilinear(call: MilCall) -> Node:
    if call.choice("align_corners", True, False):
        call.choice("half_pixel_centers", False)
        mode = "STRICT_ALIGN_CORNERS"
    else:
        mode = "UNALIGN_CORNERS" if call.choice("half_pixel_centers", True, False) else "DEFAULT"
    return _resized(call.x, _enlarged(call), _SAMPLINGS[mode])


def _resize(call: MilCall) -> Node:
    """A size of 0 keeps the input's."""
    x = call.x
    count = call.setting("resized_dims")
    if not count:
        raise UsageError("it resizes no axis")
    lengths = [length or size for length, size in zip(call.listed("shape")[-count:], x.shape[-count:], strict=True)]
    if call.choice("interpolation_mode", "LINEAR", "NEAREST_NEIGHBOR") == "LINEAR":
        return _resized(x, lengths, _sampling(call))
    call.choice("sampling_mode", "DEFAULT")
    return _resized(x, lengths, _nearest_centre)


OPERATORS: dict[str, Translate] = {
    "resize": _resize,
    "resize_bilinear": lambda call: _resized(call.x, _targets(call), _sampling(call)),
    "resize_nearest_neighbor": lambda call: _resized(call.x, _targets(call), _nearest_centre),
    "upsample_bilinear": _upsample_bilinear,
    "upsample_nearest_neighbor": lambda call: _resized(call.x, _enlarged(call), _nearest),
}
