"""Move a program's tensors between files and emulated memory. A `.npy` holds N, C, H, W; any other file, the bytes."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from anefw import UnsupportedError, UsageError, isa, load_array, read_file
from anefw_emulate.program.files import save_arrays


def tensor_bytes(tensor: isa.Tensor, path: Path) -> bytes:
    if path.suffix != ".npy":
        if path.stat().st_size > tensor.size:
            raise UsageError(f"{path} has more than the {tensor.size} bytes of {tensor.name}")
        return read_file(path)
    array, data = load_array(path, tensor.name), bytearray(tensor.size)
    if array.dtype.kind not in "fiub" or (1,) * (len(tensor.shape) - array.ndim) + array.shape != tensor.shape:
        takes = f"{tensor.name} takes numbers in shape {list(tensor.shape)}"
        raise UsageError(f"{path} holds {array.dtype} in shape {list(array.shape)}, and {takes}")
    with np.errstate(over="ignore", under="ignore"):
        _strided(tensor, data)[...] = array
    return bytes(data)


def save_tensor(tensor: isa.Tensor, data: bytes, path: Path) -> None:
    save_arrays(path, {tensor.name: np.ascontiguousarray(_strided(tensor, data))})


def _strided(tensor: isa.Tensor, data: bytes | bytearray) -> NDArray[Any]:
    if tensor.dtype not in isa.ELEMENT_TYPES:
        raise UnsupportedError(f"{tensor.name} holds {tensor.dtype} data; use a file of raw bytes for it")
    try:
        return np.ndarray(tensor.shape, isa.ELEMENT_TYPES[tensor.dtype], data, strides=tensor.strides)
    except (TypeError, ValueError):
        raise UnsupportedError(f"the shape and strides of {tensor.name} do not fit its size") from None
