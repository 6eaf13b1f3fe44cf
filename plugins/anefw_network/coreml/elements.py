"""MIL's element types, and how their values are packed into bytes. The lowest bits come first."""

from dataclasses import dataclass

import numpy as np

from anefw import UnsupportedError
from anefw.graph import Array


@dataclass(frozen=True)
class Element:
    dtype: str
    """numpy's type for the values, once they are unpacked."""
    bits: int
    in_protobuf: int
    in_blob: int | None = None
    """The two formats number the types differently."""

    def size(self, count: int) -> int:
        """In bytes."""
        return -(-count * self.bits // 8)


ELEMENTS = {
    "bool": Element("bool", 8, 1),
    "string": Element("str", 8, 2),
    "fp16": Element("float16", 16, 10, 1),
    "fp32": Element("float32", 32, 11, 2),
    "fp64": Element("float64", 64, 12),
    "bf16": Element("float32", 16, 13, 5),
    "int4": Element("int8", 4, 25, 8),
    "int8": Element("int8", 8, 21, 4),
    "int16": Element("int16", 16, 22, 6),
    "int32": Element("int32", 32, 23, 14),
    "int64": Element("int64", 64, 24),
    "uint1": Element("uint8", 1, 37, 9),
    "uint2": Element("uint8", 2, 36, 10),
    "uint3": Element("uint8", 3, 39, 12),
    "uint4": Element("uint8", 4, 35, 11),
    "uint6": Element("uint8", 6, 38, 13),
    "uint8": Element("uint8", 8, 31, 3),
    "uint16": Element("uint16", 16, 32, 7),
    "uint32": Element("uint32", 32, 33, 15),
    "uint64": Element("uint64", 64, 34),
}


def find_element(name: str) -> Element:
    if name not in ELEMENTS:
        raise UnsupportedError(f"the compiler has no values of the type {name}")
    return ELEMENTS[name]


def unpacked(data: Array, name: str, count: int) -> Array:
    """From bytes, which must be just enough for `count` values."""
    element = find_element(name)
    if data.size != element.size(count):
        raise ValueError(f"{count} values of {name} take {element.size(count)} bytes, and there are {data.size}")
    if name == "bf16":
        return (data.view("<u2").astype(np.uint32) << 16).view(np.float32)
    if element.bits >= 8:
        return data.view(np.dtype(element.dtype).newbyteorder("<"))
    digits = np.unpackbits(data, count=count * element.bits, bitorder="little").reshape(count, element.bits)
    codes = np.packbits(digits, axis=1, bitorder="little").reshape(count).view(element.dtype)
    spare = 8 - element.bits
    return np.asarray(codes << spare >> spare)  # This extends the sign, where there is one.


def packed(values: Array, name: str) -> bytes:
    element = ELEMENTS[name]
    values = values.astype(np.dtype(element.dtype).newbyteorder("<")).reshape(-1, 1)
    if element.bits >= 8:
        return values.tobytes()
    digits = np.unpackbits(values.view(np.uint8), axis=1, count=element.bits, bitorder="little")
    return np.packbits(digits, bitorder="little").tobytes()
