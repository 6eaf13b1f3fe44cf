"""What a reader would look for in a function: its calls, strings, numbers, tables and offsets. They word a change."""

import json
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from anefw.code import without_parameters
from anefw.isa import signed
from anefw_symbolic.diff.digests import IMAGE, Digests, image_address, plain_test
from anefw_symbolic.diff.effects import ObservedEffect
from anefw_symbolic.diff.side import Side
from anefw_symbolic.engine.algebra import NEGATIONS, linear
from anefw_symbolic.engine.terms import ALL_ONES, STACK, Term, Value

CALL, STRING, NUMBER, ENTRY, OFFSET = KINDS = ("call", "string", "number", "entry", "offset")
"""Those that say most come first."""
UNMATCHED = "unmatched"
_OPERATORS = {"and": "&", "or": "|", "xor": "^", "shr": ">>", "sar": ">>", "udiv": "/", "sdiv": "/"}
_LONGEST_STRING = 32
_WORD = 4


class Feature(NamedTuple):
    kind: str
    value: Hashable
    use: Hashable = None
    """Of a number: what is done with it. For an argument, this is a tuple of the callee and the position."""


Features = dict[Feature, str]
"""Each with its text."""


class Describer:
    def __init__(self, side: Side, digests: Digests) -> None:
        self._side = side
        self._digests = digests
        self.features: Features = {}
        self.callees: dict[Feature, int] = {}

    def add_effect(self, effect: ObservedEffect) -> None:
        if isinstance(effect.detail, bytes) and effect.kind == "table":
            for offset in range(0, len(effect.detail), _WORD):
                word = int.from_bytes(effect.detail[offset : offset + _WORD], "little")
                self.features[Feature(ENTRY, (offset, word))] = f"{word:#x} at {offset:#x} of a table"
        if isinstance(effect.detail, tuple) and effect.kind == "letter":
            _, letter = effect.detail
            self.features[Feature(STRING, letter)] = json.dumps(letter)
        for use, value, text in self._numbers(effect):
            if isinstance(value, int):
                self._add_number(use, value, text)

    def _numbers(self, effect: ObservedEffect) -> Iterator[tuple[Hashable, Value, str]]:
        """Each value with its use, and the words that go before it."""
        if effect.kind == "argument":
            value, target = effect.values
            name = self._name(image_address(target))
            yield (self._digests(target), effect.detail), value, f"{name} arg{effect.detail} = "
        elif effect.kind in ("load", "store"):
            yield "address", effect.values[0], "at "
            yield from (("store", value, "stores ") for value in effect.values[1:])
        elif effect.kind in ("local", "result"):
            yield from ((effect.kind, value, "returns " if effect.kind == "result" else "") for value in effect.values)
        elif effect.kind == "instruction" and effect.detail == "constant":
            yield "constant", effect.values[0], ""

    def add_term(self, value: Term) -> None:
        if (address := image_address(value)) is not None:
            self._add_place(address)
        elif value.op == "sum":
            atoms, constant = linear(value)
            if constant and STACK not in atoms and IMAGE not in atoms:
                self.features.setdefault(Feature(OFFSET, constant), f"{constant:+#x}")
            for factor in sorted(set(atoms.values()) - {1, -1}):
                self._add_number("*", factor & ALL_ONES, "* ")
        elif value.op in NEGATIONS:
            test = plain_test(value)
            if isinstance(bound := test.operands[1], int):
                self._add_number(test.op == "eq", bound, "== " if test.op == "eq" else "< ")
        else:
            for operand in self._digests.parts(value):
                if isinstance(operand, int) and value.op != "load":
                    operator = _OPERATORS.get(value.op)
                    self._add_number(operator, operand, f"{operator} " if operator else "")

    def _add_place(self, address: int) -> None:
        place = self._digests.place(address)
        if place.kind == "string":
            text = str(place.identity).strip()
            shown = text if len(text) <= _LONGEST_STRING else text[:_LONGEST_STRING] + "..."
            self.features[Feature(STRING, place.identity)] = json.dumps(shown)
        elif place.kind != "data":
            feature = Feature(CALL, place, address if place.identity == UNMATCHED else None)
            self.features[feature] = self._name(address)
            if place.kind == "function":
                self.callees[feature] = self._side.image.stubs.get(address, address)

    def _add_number(self, use: Hashable, value: int, words: str) -> None:
        number = signed(value, 64 if value >> 32 else 32)
        is_small = -0x1000 < number < 10 and not words.startswith(("&", "|", "^"))
        self.features.setdefault(Feature(NUMBER, number, use), words + (str(number) if is_small else hex(value)))

    def _name(self, address: int | None) -> str:
        return "a callee's" if address is None else without_parameters(self._side.name_at(address))
