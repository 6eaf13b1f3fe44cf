"""The values of literals, and files of weights, in and out.

A file starts with a header. Each blob has a record, which MIL's offset names and which says where the data are.
"""

import struct
from dataclasses import dataclass
from math import prod
from pathlib import Path

import numpy as np

from anefw import note_inputs
from anefw.graph import Array
from anefw_network.coreml.elements import ELEMENTS, find_element, packed, unpacked
from anefw_network.coreml.program import Blob, Literal
from anefw_network.translating import DamagedModelError, lies_within

MODEL_FOLDER = "@model_path/"

_HEADER = struct.Struct("<II56x")
"""The number of blobs, and the version."""
_RECORD = struct.Struct("<IIQQQ32x")
"""The marker, the type, the size, the offset of the data, and the unused bits of their last byte."""
_VERSION = 2
_MARKER = 0xDEADBEEF
_ALIGNMENT = 64
_LFS_POINTER = b"version https://git-lfs"


@dataclass(frozen=True, kw_only=True)
class ModelFolder:
    root: Path
    """No path may lead out of it."""
    anchor: Path
    """The model's first file."""
    home: Path
    """What the model's paths start from."""

    def find(self, name: str) -> Path:
        path = self.home / name.removeprefix(MODEL_FOLDER)
        try:
            is_inside = lies_within(path, self.root, self.anchor)
        except (ValueError, RuntimeError):  # A null byte, or links in a circle.
            raise DamagedModelError(f"{name!r} is no path") from None
        if not is_inside:
            raise DamagedModelError(f"its file {path} lies outside the model's folder")
        if not path.is_file():
            raise DamagedModelError(f"its file {path} is missing")
        note_inputs(path)
        return path

    def array(self, literal: Literal, name: str) -> Array:
        """`name` is that of the layer, for an error."""
        kind, content = literal.type, literal.content
        element = find_element(kind.element)
        try:
            if (shape := kind.fixed_shape) is None:
                raise ValueError("its shape is not fixed")
            if isinstance(content, Blob):
                content = self._blob(content, element.size(prod(shape)))
            if isinstance(content, bytes):
                return unpacked(np.frombuffer(content, np.uint8), kind.element, prod(shape)).reshape(shape)
            return _listed(np.array(content), element.dtype).reshape(shape)
        except (ValueError, TypeError, OverflowError) as error:
            raise DamagedModelError(f"a constant of {name} is damaged: {error}") from None

    def _blob(self, blob: Blob, needed: int) -> bytes:
        """The type and the size are MIL's. Some tools fill in only the marker, and put the data after the record."""
        path = self.find(blob.path)
        length = path.stat().st_size
        with path.open("rb") as file:
            if file.read(len(_LFS_POINTER)) == _LFS_POINTER:
                raise DamagedModelError(f"its file {path} only points into Git LFS; fetch it with `git lfs pull`")
            if not 0 <= blob.offset <= length - _RECORD.size:
                raise ValueError(f"it lies at offset {blob.offset} of {path}, which has {length} bytes")
            file.seek(blob.offset)
            marker, _, size, start, _ = _RECORD.unpack(file.read(_RECORD.size))
            if marker != _MARKER:
                raise ValueError(f"no blob starts at offset {blob.offset} of {path}")
            if start and size < needed:
                raise ValueError(f"it needs {needed} bytes, and the blob at offset {blob.offset} of {path} has {size}")
            start = start or file.tell()
            if start + needed > length:
                raise ValueError(f"it needs {needed} bytes from offset {start} of {path}, which has {length}")
            file.seek(start)
            return file.read(needed)


def _listed(values: Array, dtype: str) -> Array:
    """Real numbers are rounded to their type. Any other value must be one of it."""
    if values.size and (values.dtype.kind == "U") != (dtype == "str"):
        raise ValueError(f"its values are no {dtype}")
    with np.errstate(all="ignore"):
        typed = values.astype(dtype)
    if typed.dtype.kind != "f" and not np.array_equal(typed, values):
        raise ValueError(f"its values are no {dtype}")
    return typed


class WeightWriter:
    def __init__(self) -> None:
        self._body = bytearray()
        self._count = 0

    def add(self, values: Array, name: str) -> int:
        """Store values as the element of this name, and return the offset for MIL."""
        element = ELEMENTS[name]
        data = packed(values, name)
        offset = _HEADER.size + len(self._body)
        unused = 8 * len(data) - values.size * element.bits
        self._body += _RECORD.pack(_MARKER, element.in_blob, len(data), offset + _RECORD.size, unused)
        self._body += data + bytes(-len(data) % _ALIGNMENT)
        self._count += 1
        return offset

    def content(self) -> bytes:
        return _HEADER.pack(self._count, _VERSION) + self._body
