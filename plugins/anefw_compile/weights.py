"""Where a named operation gets its weights: from the user's file, or drawn at random for a probe."""

from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from anefw import UsageError, load_arrays

Array = NDArray[Any]


class DrawnWeights:
    """Seeded, and scaled so that values keep their size from layer to layer."""

    def __init__(self) -> None:
        self._random = np.random.default_rng(0)

    def __call__(self, suffix: str, shape: tuple[int, ...], bias: bool, sparsity: float) -> tuple[Array, Array | None]:
        weights = self._random.standard_normal(shape, np.float32)
        weights /= np.sqrt(max(1, prod(shape[1:]) * (1 - sparsity)))
        if sparsity:
            weights[self._random.random(shape, np.float32) < sparsity] = 0
        return weights, self._random.standard_normal(shape[0]) if bias else None


class FileWeights:
    """A .npy of weights, or a .npz of `w` and maybe `b`; for two layers, `w1`, `b1`, `w2` and `b2`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._arrays = {name or "w": array for name, array in load_arrays(path).items()}

    def expect(self, axes: int, *suffixes: str) -> list[tuple[int, ...]]:
        """The shape of each layer's weights. An array that no layer takes is a mistake."""
        needed, optional = ([letter + suffix for suffix in suffixes] for letter in "wb")
        if not {*needed} <= self._arrays.keys() <= {*needed, *optional}:
            holds = ", ".join(self._arrays) or "nothing"
            raise UsageError(f"{self.path} must hold {', '.join(needed)} and maybe {', '.join(optional)}, not {holds}")
        for name in needed:
            if len(shape := self._arrays[name].shape) != axes or 0 in shape:
                raise UsageError(f"{self.path}: {name} must have {axes} axes, none empty; its shape is {shape}")
        return [self._arrays[name].shape for name in needed]

    @property
    def has_biases(self) -> bool:
        return any(name.startswith("b") for name in self._arrays)

    def __call__(self, suffix: str, shape: tuple[int, ...], bias: bool, sparsity: float) -> tuple[Array, Array | None]:
        weights = self._arrays[f"w{suffix}"]
        if weights.shape != shape:
            raise UsageError(f"{self.path}: w{suffix} has shape {weights.shape}, but its input and groups need {shape}")
        return weights, self._arrays.get(f"b{suffix}")
