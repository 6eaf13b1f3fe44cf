"""Arrays in .npy and .npz files. Nothing here goes through pickle."""

import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from anefw import AnefwError, UsageError

_MAGICS = (b"\x93NUMPY", b"PK")


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Name the file in any error from within."""
    try:
        try:
            yield
        except OSError as error:
            raise AnefwError(error.strerror or str(error)) from None
        except MemoryError:
            raise AnefwError("there is not enough memory") from None
    except AnefwError as error:
        error.path = error.path or str(path)
        raise


def load_arrays(path: Path) -> dict[str, NDArray[Any]]:
    """The members of a .npz, or the one array of a .npy under the name ""."""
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


def save_arrays(path: Path, arrays: Mapping[str, NDArray[Any]]) -> None:
    """As `numpy.savez`, but under any names, with the same bytes every time, and as a .npy if the path says so."""
    with blaming(path):
        if path.suffix == ".npy":
            if len(arrays) != 1:
                raise UsageError(f"a .npy holds one array, and there are {len(arrays)}: name a .npz")
            np.save(path, next(iter(arrays.values())), allow_pickle=False)
            return
        with path.open("wb") as file, zipfile.ZipFile(file, "w") as archive:
            for name, array in arrays.items():
                with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                    np.save(member, array, allow_pickle=False)


def make_folder(path: Path) -> None:
    with blaming(path):
        path.mkdir(parents=True, exist_ok=True)
