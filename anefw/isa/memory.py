"""What a program's slots hold: its tensors, its constants and its scratch memory."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from anefw.evidence import Evidence
from anefw.spec import Datapath

ELEMENT_TYPES = {"uint8": "<u1", "int8": "<i1", "int16": "<i2", "uint16": "<u2", "fp16": "<f2", "fp32": "<f4"}
"""Each type of element, as numpy writes it."""
ELEMENT_SIZES = {name: int(code[2:]) for name, code in ELEMENT_TYPES.items()}


class Tensor(NamedTuple):
    """An input or output. Shape and strides are N, C, H, W; strides and size are bytes."""

    name: str
    direction: Literal["in", "out"]
    slot: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    size: int
    dtype: str = "fp16"
    evidence: Evidence = "observed"
    offset: int = 0
    """Where it starts in its slot. Tensors share slots when there are too many for one each."""


class Buffer(NamedTuple):
    """Constants, which come with their bytes, or scratch memory, which has only a size."""

    slot: int
    size: int
    data: bytes | None = None

    @property
    def name(self) -> str:
        return "scratch" if self.data is None else "constants"


def row_size(width: int, dtype: str, datapath: Datapath) -> int:
    """The bytes of a row, padded as the compiler pads it."""
    size = width * ELEMENT_SIZES[dtype]
    return size + -size % datapath.row_bytes


def make_tensor(
    name: str,
    direction: Literal["in", "out"],
    slot: int,
    shape: tuple[int, ...],
    strides: tuple[int, ...] = (),
    dtype: str = "fp16",
    *,
    datapath: Datapath,
    offset: int = 0,
) -> Tensor:
    """Describe a tensor, by default with rows padded as the compiler pads them. May raise `ValueError`."""
    if len(shape) != 4 or not all(0 < size < 1 << 32 for size in shape):
        raise ValueError("a shape is four positive numbers: N, C, H, W")
    if not strides:
        if dtype not in ELEMENT_SIZES:
            raise ValueError(f"a tensor of type {dtype!r} needs its strides")
        row = row_size(shape[3], dtype, datapath)
        strides = (row * shape[2] * shape[1], row * shape[2], row, ELEMENT_SIZES[dtype])
    size = max(count * stride for count, stride in zip(shape, strides, strict=False))
    if len(strides) != 4 or min(strides) < 0 or size >= 1 << 48:
        raise ValueError("strides are four numbers of bytes, for N, C, H, W, that span less than 2^48")
    if not 0 <= slot < 256:
        raise ValueError(f"there is no slot {slot}")
    if not 0 <= offset < 1 << 48 or offset % datapath.row_bytes:
        raise ValueError(f"an offset is a multiple of {datapath.row_bytes} bytes, below 2^48")
    return Tensor(name, direction, slot, shape, strides, size, dtype, offset=offset)


def can_share_slot(one: Tensor, other: Tensor) -> bool:
    is_apart = one.offset + one.size <= other.offset or other.offset + other.size <= one.offset
    return is_apart and one.direction == other.direction


def slot_tensors(tensors: Iterable[Tensor]) -> tuple[Tensor, ...]:
    """One for each slot, as a driver sees them. Those that share a slot become one long row, named for the slot."""
    by_slot: dict[int, list[Tensor]] = {}
    for tensor in tensors:
        by_slot.setdefault(tensor.slot, []).append(tensor)
    return tuple(map(_spanning, by_slot.values()))


def _spanning(members: list[Tensor]) -> Tensor:
    first, element = members[0], ELEMENT_SIZES["fp16"]
    if len(members) == 1 and not first.offset:
        return first
    size = max(member.offset + member.size for member in members)
    shape, strides = (1, 1, 1, -(-size // element)), (size, size, size, element)
    return Tensor(f"slot{first.slot}", first.direction, first.slot, shape, strides, size)
