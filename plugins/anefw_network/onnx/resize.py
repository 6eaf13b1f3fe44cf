"""Resize and Upsample. In every mode, each axis in turn becomes weighted sums of a few places."""

from collections.abc import Callable

import numpy as np

from anefw import UnsupportedError, UsageError
from anefw.graph import Array, Node, resampled
from anefw_network.onnx.call import Call

_FIRST_WITH_MODES = 11
"""Earlier opsets place values as `asymmetric` does, and round toward the input's first cell when they enlarge."""
_ROUNDINGS: dict[str, Callable[[Array], Array]] = {
    "round_prefer_floor": lambda at: np.ceil(at - 0.5),
    "round_prefer_ceil": lambda at: np.floor(at + 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
}
_PLACINGS = (
    *("asymmetric", "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners"),
    "tf_half_pixel_for_nn",
)


def resize(call: Call) -> Node:
    x = call.x
    axes = [range(len(x.shape))[axis] for axis in call.setting("axes", range(len(x.shape)))]
    # Each of these matters in only some modes.
    call.ignore("extrapolation_value", "cubic_coeff_a", "nearest_mode", "exclude_outside", "antialias")
    call.choice("keep_aspect_ratio_policy", "stretch")
    call.choice("coordinate_transformation_mode", *_PLACINGS)
    call.choice("mode", "nearest", "linear", "bilinear", "cubic")
    sizes = [x.shape[axis] for axis in axes]
    for axis, size, (length, scale) in zip(axes, sizes, _lengths_and_scales(call, sizes), strict=True):
        if length < 1:
            raise UsageError("its result is empty")
        if scale != 1:
            x = resampled(x, axis, *_taps(call, size, length, scale))
    return x


def _lengths_and_scales(call: Call, sizes: list[int]) -> list[tuple[int, np.float32]]:
    """In float32, as runtimes have them: that decides which cell is the nearest."""
    if call.opset >= _FIRST_WITH_MODES:
        call.ignore(1)  # The region is for tf_crop_and_resize.
    if call.has(3) and (lengths := call.array(3).tolist()):
        if call.has(2) and call.array(2).size:
            raise UsageError("it has both scales and sizes")
        return [(length, np.float32(length / size)) for length, size in zip(lengths, sizes, strict=True)]
    if call.is_given("height_scale"):
        scales = [1, 1, call.setting("height_scale"), call.setting("width_scale")]
    else:
        scales = call.setting("scales", position=2 if call.opset >= _FIRST_WITH_MODES else 1)
    return [(int(scale * np.float32(size)), scale) for scale, size in zip(map(np.float32, scales), sizes, strict=True)]


def _places(call: Call, size: int, length: int, scale: np.float32) -> Array:
    """Where in the input each value of the result lies."""
    index = np.arange(length, dtype=np.float32)
    mode = call.setting("coordinate_transformation_mode", "asymmetric")
    if mode == "asymmetric":
        return index / scale
    if mode == "tf_half_pixel_for_nn":
        return (index + 0.5) / scale
    if mode == "align_corners":
        if not np.isclose(scale * size, length, rtol=1e-6):
            raise UnsupportedError(
                "onnx and onnxruntime align corners differently for such scales; export it with sizes"
            )
        return index * (size - 1) / max(length - 1, 1)
    if mode == "pytorch_half_pixel" and length == 1:
        return index
    shift = size / 2 * (1 - length / (scale * size)) if mode == "half_pixel_symmetric" else 0
    return np.asarray((index + 0.5) / scale - 0.5 + shift)


def _taps(call: Call, size: int, length: int, scale: np.float32) -> tuple[Array, Array]:
    """For each output, the places that it reads and their weights."""
    at = _places(call, size, length, scale)
    mode = call.setting("mode")
    if mode == "nearest":
        rounding = call.setting("nearest_mode", "floor" if scale > 1 else "ceil")
        return _ROUNDINGS[rounding](at).clip(0, size - 1).astype(int)[:, None], np.ones((length, 1))
    narrowing = min(float(scale), 1) if call.flag("antialias") else 1
    reach = int(np.ceil((2 if mode == "cubic" else 1) / narrowing))
    cells = np.floor(at).astype(int)[:, None] + np.arange(1 - reach, reach + 1)
    distances = abs(cells - at[:, None]) * narrowing
    weights = _cubic(distances, call.setting("cubic_coeff_a")) if mode == "cubic" else (1 - distances).clip(0)
    if call.flag("exclude_outside"):
        weights = weights * ((cells >= 0) & (cells < size))
    return cells.clip(0, size - 1), weights / weights.sum(1, keepdims=True)


def _cubic(distance: Array, a: float) -> Array:
    """Keys' kernel."""
    near = ((a + 2) * distance - (a + 3)) * distance**2 + 1
    far = a * (((distance - 5) * distance + 8) * distance - 4)
    return np.where(distance <= 1, near, np.where(distance < 2, far, 0))
