"""Read .npy and .npz files. Nothing goes through pickle."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from anefw.errors import AnefwError, blaming
from anefw.running import note_inputs

_MAGICS = (b"\x93NUMPY", b"PK")


def load_arrays(path: Path) -> dict[str, NDArray[Any]]:
    """The members of a .npz, or the one array of a .npy under the name ""."""
    note_inputs(path)
    with blaming(path), path.open("rb") as file:
        if not file.read(6).startswith(_MAGICS):
            raise AnefwError("this is not a .npy or .npz file")
        file.seek(0)
        try:
            loaded = np.load(file, allow_pickle=False)
            arrays = {"": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
        except Exception as error:  # A damaged header or member fails in a dozen ways.
            raise AnefwError(f"the array cannot be read: {error}") from None
        if not all(isinstance(array, np.ndarray) for array in arrays.values()):
            raise AnefwError("this archive holds more than arrays")
    return arrays
