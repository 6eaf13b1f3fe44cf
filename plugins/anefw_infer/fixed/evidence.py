"""Whether bytes that have a period are instructions.

Much else has a period: arrays of numbers, lines of text, and any stream of 32-bit words. Instructions have an opcode, and
none of those explanations fits them.
"""

import lzma

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.uint8]

_FEWEST_FIELDS = 2
_MOST_OPCODES = 64
_ROWS_PER_OPCODE = 4
_LONE_OPCODES = 0.01
"""The share of rows whose opcode no other has. It estimates how often a further row would bring a new one."""
_COMPRESSED = 0.9
"""If a compressor needs less than this share of the columns' bits, then runs that recur explain the bytes better."""
_TEXT = frozenset(b"\0\t\n\r" + bytes(range(32, 127)))
_NEARLY_ALL = 0.99
_FLOAT_MAGNITUDES = (1e-8, 1e4)
"""Where weights and activations lie. Bytes that are not floats are spread over far more powers of ten."""
_EXPONENT_SPREAD = 4.0
"""Half of an array's magnitudes lie within so many powers of two."""


def are_instructions(rows: Rows, fields: int, bits_by_columns: float) -> bool:
    """`rows` has the bytes of one period in each row, and `bits_by_columns` is what it takes to code them."""
    if fields < _FEWEST_FIELDS or not any(_is_opcode(column) for column in rows.T):
        return False
    return not (_is_text(rows) or _are_floats(rows) or _compressed_bits(rows) < _COMPRESSED * bits_by_columns)


def _is_opcode(column: Rows) -> bool:
    """Whether its values are a small set that has all been seen."""
    _, counts = np.unique(column, return_counts=True)
    is_small = 1 < len(counts) <= min(_MOST_OPCODES, len(column) // _ROWS_PER_OPCODE)
    return is_small and np.count_nonzero(counts == 1) <= _LONE_OPCODES * len(column)


def _is_text(rows: Rows) -> bool:
    return bool(np.isin(rows, list(_TEXT)).mean() >= _NEARLY_ALL)


def _are_floats(rows: Rows) -> bool:
    """Of 16, 32 or 64 bits, or bfloat16; little-endian."""
    data = np.ascontiguousarray(rows)
    width = rows.shape[1]
    arrays = [data.view(f"<f{size}") for size in (2, 4, 8) if width % size == 0]
    if width % 2 == 0:
        arrays.append((data.view("<u2").astype("<u4") << 16).view("<f4"))
    return any(map(_are_plausible, arrays))


def _are_plausible(numbers: NDArray[np.floating]) -> bool:
    with np.errstate(invalid="ignore"):
        magnitudes = np.abs(numbers[numbers != 0].astype(float))
    least, greatest = _FLOAT_MAGNITUDES
    inside = magnitudes[(least <= magnitudes) & (magnitudes <= greatest)]
    if len(inside) <= _NEARLY_ALL * len(magnitudes):
        return False
    lower, upper = np.percentile(np.log2(inside), [25, 75])
    return bool(upper - lower <= _EXPONENT_SPREAD)


def _compressed_bits(rows: Rows) -> int:
    return 8 * len(lzma.compress(rows.tobytes(), lzma.FORMAT_RAW, filters=[{"id": lzma.FILTER_LZMA2, "preset": 1}]))
