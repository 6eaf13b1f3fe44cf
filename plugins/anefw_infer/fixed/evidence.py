"""Whether bytes that have a period are instructions.

Much else has a period: arrays of numbers, lines of text, and any stream of 32-bit words. Instructions have an opcode,
and none of those explanations fits them.
"""

import lzma
from itertools import product

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.uint8]

_FEWEST_FIELDS = 2
_MOST_OPCODES = 64
_ROWS_PER_OPCODE = 4
_LONE_OPCODES = 0.01
"""The share of rows whose opcode no other has. It estimates how often a further row would bring a new one."""
_RIVAL_SHARE = 0.9
"""A code that needs less than this share of the columns' bits shows that the bytes are not fields that vary freely."""
_TEXT = frozenset(b"\0\t\n\r" + bytes(range(32, 127)))
_NEARLY_ALL = 0.95
"""An array or a text may come with a short header."""
_FLOAT_MAGNITUDES = (1e-8, 1e4)
"""Where weights and activations lie. Bytes that are not floats are spread over far more powers of ten."""
_EXPONENT_SPREAD = 4.0
"""Half of an array's magnitudes lie within so many powers of two."""


def are_instructions(rows: Rows, fields: int, bits_by_columns: float) -> bool:
    """`rows` has the bytes of one period in each row, and `bits_by_columns` is what it takes to code them."""
    if fields < _FEWEST_FIELDS or not any(_is_opcode(column) for column in rows.T):
        return False
    if _is_text(rows) or _are_floats(rows):
        return False
    return min(_compressed_bits(rows), _listed_bits(rows, bits_by_columns)) >= _RIVAL_SHARE * bits_by_columns


def _is_opcode(column: Rows) -> bool:
    """Whether its values are a small set that has all been seen."""
    _, counts = np.unique(column, return_counts=True)
    is_small = 1 < len(counts) <= min(_MOST_OPCODES, len(column) // _ROWS_PER_OPCODE)
    return is_small and int(np.count_nonzero(counts == 1)) <= _LONE_OPCODES * len(column)


def _is_text(rows: Rows) -> bool:
    return bool(np.isin(rows, list(_TEXT)).mean() >= _NEARLY_ALL)


def _are_floats(rows: Rows) -> bool:
    """Of 16, 32 or 64 bits, or bfloat16; in either byte order, and from any offset."""
    width = rows.shape[1]
    for size, order in product((2, 4, 8), "<>"):
        for offset in range(size if width % size == 0 else 0):
            shifted = np.roll(rows, offset)
            if _are_plausible(shifted.view(f"{order}f{size}")):
                return True
            if size == 2 and _are_plausible((shifted.view(f"{order}u2").astype(np.uint32) << 16).view(np.float32)):
                return True
    return False


def _are_plausible(numbers: NDArray[np.floating]) -> bool:
    """Whether they are of a usual magnitude, and of much the same in each column."""
    with np.errstate(invalid="ignore"):
        magnitudes = np.abs(numbers.astype(float))
    least, greatest = _FLOAT_MAGNITUDES
    is_usual = (least <= magnitudes) & (magnitudes <= greatest)
    if is_usual.sum() <= _NEARLY_ALL * np.count_nonzero(magnitudes):
        return False
    columns = [np.log2(column[usual]) for column, usual in zip(magnitudes.T, is_usual.T, strict=True) if usual.any()]
    quartiles = np.array([np.percentile(column, [25, 75]) for column in columns])
    return bool(np.ptp(quartiles) <= _EXPONENT_SPREAD)


def _listed_bits(rows: Rows, bits_by_columns: float) -> float:
    """To send each distinct row once, and then choose among them. Register values recur whole."""
    _, counts = np.unique(rows, axis=0, return_counts=True)
    choices = ((counts - 1) * np.log2(len(rows) / counts)).sum()
    return float(choices + bits_by_columns * len(counts) / len(rows))


def _compressed_bits(rows: Rows) -> int:
    """To send runs that recur, as the records of one task do in the next; or steps that recur, as in a table."""
    plain = [{"id": lzma.FILTER_LZMA2, "preset": 1}]
    by_steps = [[{"id": lzma.FILTER_DELTA, "dist": size}, *plain] for size in (1, 2, 4) if size < rows.shape[1]]
    return 8 * min(len(lzma.compress(rows.tobytes(), lzma.FORMAT_RAW, filters=chain)) for chain in (plain, *by_steps))
