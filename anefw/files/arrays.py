"""Read .npy and .npz files. Nothing goes through pickle."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from anefw.errors import AnefwError, UsageError, blaming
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


def load_array(path: Path, name: str) -> NDArray[Any]:
    """The file's only array, or its member of this name."""
    arrays = load_arrays(path)
    if name not in arrays and len(arrays) != 1:
        raise UsageError(f"{path} holds no {name}, but {', '.join(arrays) or 'nothing'}")
    return arrays.get(name, next(iter(arrays.values())))


def load_inputs(assignments: Iterable[str], names: Sequence[str]) -> dict[str, NDArray[Any]]:
    """What `-i` gives: each is NAME=FILE, a .npz of inputs, or a .npy for the only one of `names`."""
    inputs: dict[str, NDArray[Any]] = {}
    for assignment in assignments:
        name, equals, path = assignment.partition("=")
        arrays = {name: load_array(Path(path), name)} if equals else load_arrays(Path(assignment))
        if "" in arrays:
            if len(names) != 1:
                raise UsageError(f"write NAME={assignment}. The program takes {', '.join(names) or 'no input'}")
            arrays = {names[0]: arrays[""]}
        if repeated := arrays.keys() & inputs.keys():
            raise UsageError(f"{min(repeated)} is given twice")
        inputs |= arrays
    return inputs
