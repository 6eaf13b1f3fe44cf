"""Fit formulas to the bit ranges of one register."""

import struct
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from itertools import combinations_with_replacement
from math import isfinite, log2
from typing import Any, NamedTuple

import numpy as np

from anefw_infer.bits import lowest, ones, varying
from anefw_infer.fields.claims import Encoding
from anefw_infer.fields.formulas import Formula
from anefw_infer.fields.scopes import Family
from anefw_infer.probes import Probe

_LARGEST_FACTOR = 255
_FEWEST_FOR_TWO_VARIABLES = 6
"""Probes. Among the thousands of such formulas, some fit fewer by chance."""

# The description length of a fit, in bits, beyond that of its formula. The shortest description wins.
_PLACE = 4.0
"""To say where in a word a range lies."""
_ODD_SCALE = 2
"""In place of that, for a number that is alone in its word but is shifted or divided."""
_NUMBER = 2
"""For a factor or an offset above 1, before its digits."""
_FACTOR_BIT = 2
"""For each binary digit of a factor."""
_OFFSET_BIT = 1.5
"""For each binary digit of an offset."""
_OFFSET = 3
"""For adding anything, as a size less one does."""
_NEGATED = 2
"""For a negative factor."""
_DIVIDED = 1
"""For a factor that is a fraction."""
_ENCODING = 2
"""For a float or a number in two's complement."""


class Fit(NamedTuple):
    """The bits hold `formula * factor + offset`."""

    formula: Formula
    lsb: int
    width: int
    cost: float
    factor: Fraction = Fraction(1)
    offset: Fraction = Fraction(0)
    encoding: Encoding = "unsigned"

    @property
    def mask(self) -> int:
        return ones(self.lsb, self.width)

    @property
    def parameter(self) -> str | None:
        is_plain = self.formula.template == "{}" and self.factor == 1 and self.offset in (0, -1)
        return self.formula.variables[0] if is_plain else None

    @property
    def text(self) -> str:
        text = self.formula.text
        top, bottom = abs(self.factor).as_integer_ratio()
        if top > 1:
            text = f"{top} * {text}"
        if bottom > 1:
            text += f" / {bottom}"
        if self.factor < 0:
            return f"{self.offset} - {text}"
        if self.offset:
            text += f" {'+' if self.offset > 0 else '-'} {abs(self.offset)}"
        return text if self.encoding in ("unsigned", "signed") else f"{self.encoding}({text})"

    def predict(self, values: Mapping[str, Any]) -> int | None:
        """The bits for other values of the variables."""
        with np.errstate(all="ignore"):
            number = float(self.formula.of({name: np.float64(values[name]) for name in self.formula.variables}))
        if self.encoding != "unsigned":
            return _encoded(number, self.encoding, self.width)
        exact = number * self.factor.numerator / self.factor.denominator + float(self.offset)
        return int(exact) if isfinite(exact) and exact.is_integer() and exact >= 0 else None


def fits(family: Family, probes: Sequence[Probe], words: Sequence[int], free: int) -> Iterator[Fit]:
    """Each formula that some range of the `free` bits follows in all these probes."""
    rows = tuple(family.row[probe] for probe in probes)
    changing = varying(words)
    bits = [bit for bit in range(32) if (changing & free) >> bit & 1]
    ranges = [
        (low, high)
        for low, high in combinations_with_replacement(bits, 2)
        if not ones(low, high + 1 - low) & changing & ~free
    ]
    if not ranges:
        return
    lows, highs = np.array(ranges).T[:, :, None]
    numbers = (np.array(words) & (2 << highs) - 1) >> lows
    library = family.library
    for line, formulas in library.matches(rows, numbers.astype(float)):
        # The constants come from two probes. All the others check them.
        other = int(np.argmax(numbers[line] != numbers[line, 0]))
        rise = int(numbers[line, other] - numbers[line, 0]) << ranges[line][0]
        for index in formulas:
            if len(probes) < _FEWEST_FOR_TWO_VARIABLES and len(library.formulas[index].variables) > 1:
                continue
            run = library.values[index, rows[other]] - library.values[index, rows[0]]
            if run and _is_plain(slope := Fraction(rise, int(run))):
                values = [int(value) for value in library.values[index, rows]]
                yield from _placed(library.formulas[index], values, words, slope, ranges[line][1])
    yield from _encoded_fits(family, rows, words, free)


def _is_plain(slope: Fraction) -> bool:
    odd = abs(slope.numerator) >> lowest(slope.numerator)
    return slope.denominator.bit_count() == 1 and odd <= _LARGEST_FACTOR


def _placed(formula: Formula, values: list[int], words: Sequence[int], slope: Fraction, high: int) -> Iterator[Fit]:
    """Find the range's ends, and the plainest offset."""
    lsb = lowest(slope.numerator)
    factor = slope / (1 << lsb)
    top, bottom = factor.as_integer_ratio()
    general = ((words[0] & ones(0, high + 1)) >> lsb) * bottom - values[0] * top
    for offset in dict.fromkeys((0, -bottom, bottom, general)):
        scaled = [value * top + offset for value in values]
        width = (max(scaled) // bottom).bit_length()
        mask = ones(0, width)
        if lsb + width > high and all((w >> lsb & mask) * bottom == n for w, n in zip(words, scaled, strict=True)):
            break
    else:
        return
    alone = all(word & ~(mask << lsb) == 0 for word in words)
    cost = formula.cost + _place_cost(formula, lsb, bottom, alone) + _number_cost(abs(top), _FACTOR_BIT)
    if top < 0:
        cost += _NEGATED
    if bottom > 1:
        cost += _DIVIDED
    if offset:
        cost += _OFFSET + _number_cost(abs(offset) // bottom, _OFFSET_BIT)
    fit = Fit(formula, lsb, width, cost, factor, Fraction(offset, bottom))
    zeros = min(lowest(n // bottom) for n in scaled if n)
    # Low bits that are never set are claimed only for a parameter itself, and not where it may be counted in bytes.
    if not offset and (fit.parameter is None or (alone and lsb in (1, 2) and zeros > 2)):
        fit = fit._replace(lsb=lsb + zeros, width=width - zeros, factor=factor / (1 << zeros))
    yield fit


def _place_cost(formula: Formula, lsb: int, divisor: int, is_alone: bool) -> float:
    """A number that has a word to itself is expected at bit 0, or multiplied again by the unit that it rounds to."""
    if not is_alone:
        return _PLACE
    is_unscaled = lsb == 0 and divisor == 1
    is_in_units = formula.unit > 1 and 1 << lsb in (formula.unit * size for size in (1, 2, 4))
    return 0 if is_unscaled or is_in_units else _ODD_SCALE


def _number_cost(number: int, per_bit: float) -> float:
    return _NUMBER + per_bit * log2(number) if number > 1 else 0


def _encoded(number: float, encoding: Encoding, width: int) -> int | None:
    if encoding == "signed":
        fits_in = number.is_integer() and -(1 << width - 1) <= number < 1 << width - 1
        return int(number) & ones(0, width) if fits_in else None
    with suppress(OverflowError):
        return int.from_bytes(struct.pack("<e" if encoding == "fp16" else "<f", number), "little")
    return None


_EncodedForm = tuple[str, Callable[[Any], Any], float]
"""A template, its function, and its cost in bits."""
_ITSELF: _EncodedForm = ("{}", lambda a: a, 0)
_RECIPROCAL: _EncodedForm = ("1 / {}", lambda a: 1 / a, 4)


def _encoded_fits(family: Family, rows: tuple[int, ...], words: Sequence[int], free: int) -> Iterator[Fit]:
    """Floats, and numbers in two's complement."""
    changing = varying(words) & free
    for name, column in family.variables.items():
        values = column[list(rows)]
        other = int(np.argmax(values != values[0]))
        if not other:  # The variable never changes.
            continue
        encodings: list[tuple[Encoding, int]] = [("fp16", 16), ("fp32", 32)]
        if values.min() < 0:
            encodings += [("signed", width) for width in range(32, 1, -1)]
        forms = (_ITSELF, _RECIPROCAL) if values.all() else (_ITSELF,)
        for template, compute, cost in forms:
            formula = Formula(template, (name,), compute, cost)
            numbers = compute(values).tolist()
            for encoding, width in encodings:
                first, second = (_encoded(numbers[row], encoding, width) for row in (0, other))
                if first == second:
                    continue
                mask = ones(0, width)
                for lsb in range(33 - width):
                    two_agree = words[0] >> lsb & mask == first and words[other] >> lsb & mask == second
                    if two_agree and changing >> lsb & mask:
                        expected = (_encoded(number, encoding, width) for number in numbers)
                        if all(word >> lsb & mask == bits for word, bits in zip(words, expected, strict=True)):
                            yield Fit(formula, lsb, width, cost + _ENCODING + _PLACE - width / 32, encoding=encoding)


def lone_value_fits(family: Family, probes: Sequence[Probe], word: int) -> Iterator[Fit]:
    """For a register that is only ever written with one value: the variables that equal it."""
    rows = [family.row[probe] for probe in probes]
    for name, column in family.variables.items():
        if word and (column[rows] == word).all():
            yield Fit(Formula("{}", (name,), lambda a: a, 0), 0, word.bit_length(), log2(len(family.variables) + 1))
