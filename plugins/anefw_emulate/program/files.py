"""Pick an array from a .npy or .npz file, and write such files."""

import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from anefw import UsageError, blaming, write_file


def save_arrays(path: Path, arrays: Mapping[str, NDArray[Any]]) -> None:
    """As `numpy.savez`, but under any names, with the same bytes every time, and as a .npy if the path says so."""
    if path.suffix == ".npy" and len(arrays) != 1:
        raise UsageError(f"{path}: a .npy holds one array, and there are {len(arrays)}: name a .npz")

    def fill(file: BinaryIO) -> None:
        if path.suffix == ".npy":
            np.save(file, next(iter(arrays.values())), allow_pickle=False)
            return
        with zipfile.ZipFile(file, "w") as archive:
            for name, array in arrays.items():
                with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                    np.save(member, array, allow_pickle=False)

    write_file(path, fill)


def make_folder(path: Path) -> None:
    with blaming(path):
        path.mkdir(parents=True, exist_ok=True)
