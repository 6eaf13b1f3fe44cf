"""Arrays in .npy and .npz files. Nothing here goes through pickle."""

import io
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from anefw import AnefwError

_MAGICS = (b"\x93NUMPY", b"PK")


def load_arrays(path: Path) -> dict[str, NDArray[Any]]:
    """The members of a .npz, or the one array of a .npy under the name ""."""
    try:
        with path.open("rb") as file:
            if not file.read(6).startswith(_MAGICS):
                raise ValueError("it is not a .npy or .npz file")
            file.seek(0)
            loaded = np.load(file, allow_pickle=False)
            arrays = {"": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
        if not all(isinstance(array, np.ndarray) for array in arrays.values()):
            raise ValueError("it holds more than arrays")
    except Exception as error:  # A damaged header or member fails in a dozen ways.
        failure = AnefwError(f"cannot read the array: {getattr(error, 'strerror', None) or error}")
        failure.path = str(path)
        raise failure from None
    return arrays


def save_arrays(path: Path, arrays: Mapping[str, NDArray[Any]]) -> None:
    """As `numpy.savez`, but under any names, with the same bytes every time, and as a .npy if the path says so."""
    if path.suffix == ".npy":
        if len(arrays) != 1:
            raise AnefwError(f"{path} can hold one array, and there are {len(arrays)}: name a .npz")
        np.save(path, *arrays.values(), allow_pickle=False)
        return
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in arrays.items():
            member = io.BytesIO()
            np.save(member, array, allow_pickle=False)
            archive.writestr(zipfile.ZipInfo(f"{name}.npy"), member.getbuffer())
