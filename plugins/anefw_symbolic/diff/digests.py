"""Digests of values, which are equal in two images where the values mean the same.

They leave out what a linker or a register allocator chose: where code and data lie, the layout of a stack frame, and
the order of a sum's parts.

    adrp x1, 0x4000; add x1, x1, #0x20     is "the string `timeout`", wherever that lies
"""

import hashlib
import re
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import NamedTuple

from anefw import CodeImage
from anefw.isa import signed
from anefw_symbolic.engine.algebra import NEGATIONS, displaced, linear
from anefw_symbolic.engine.terms import ALL_ONES, STACK, Term, Value, ones, term
from anefw_symbolic.instructions import instruction_at
from anefw_symbolic.strings import string_at

IMAGE = term("image")
"""Every address in the image is a sum with this, so that it is never taken for a number."""
SOURCE_FILE = re.compile(r"[^ ]*?([\w.+-]+\.(?:c|cc|cpp|h|hpp|S))")
_COMMUTATIVE = ("and", "or", "xor", "mul", "eq")
_MIRRORED = {"ugt": "ult", "sgt": "slt"}


class Referent(NamedTuple):
    """What lies at an address, in terms that hold for both images."""

    kind: str
    """`import`, `function`, `string` or `data`."""
    identity: Hashable = None


class Test(NamedTuple):
    """A comparison, as `eq`, `ult` or `slt`, with any constant last."""

    op: str
    operands: tuple[Value, ...]
    holds: bool


def digest_of(*parts: object) -> bytes:
    return hashlib.blake2b(repr(parts).encode(), digest_size=8).digest()


def in_image(address: int) -> Value:
    return displaced(IMAGE, signed(address, 64))


def image_address(value: Value) -> int | None:
    if isinstance(value, Term) and (value is IMAGE or (value.args == (IMAGE,) and value.op == "sum")):
        return linear(value)[1] & ALL_ONES
    return None


def plain_test(condition: Term) -> Test:
    """`x > 11`, `x >= 12` and `!(x < 12)` are all `x < 12`, which does not hold."""
    if condition.op not in NEGATIONS:
        return Test("eq", (condition, 0), holds=False)
    holds = condition.op in ("eq", "ult", "slt", *_MIRRORED)
    op = condition.op if holds else NEGATIONS[condition.op]
    left, right = condition.args
    if op in _MIRRORED:
        op, left, right = _MIRRORED[op], right, left
    if isinstance(bound := left, int):
        left = right
        right = bound + 1
        holds = not holds
    if (op, right) == ("ult", 1):
        op, right = "eq", 0
    return Test(op, (left, right), holds)


class Digests:
    """For the values of one function. `code_at` gives None where no function or import starts."""

    def __init__(self, image: CodeImage, code_at: Callable[[int], Referent | None]) -> None:
        self._image = image
        self._code_at = code_at
        self._known: dict[Value, bytes] = {}
        self._parts: dict[Term, tuple[Value, ...]] = {}

    def __call__(self, value: Value) -> bytes:
        if value not in self._known:
            self._known[value] = digest_of(value) if isinstance(value, int) else self._digest(value)
        return self._known[value]

    def atom(self, digest: bytes, parts: Iterable[Value] = (), *, apart: Hashable = None) -> Term:
        """A term without operands that stands for something made of `parts`. `apart` tells equal digests apart."""
        made = term("atom", info=(digest, apart))
        self._known[made] = digest
        self._parts[made] = tuple(parts)
        return made

    def parts(self, value: Term) -> tuple[Value, ...]:
        return self._parts.get(value, value.args)

    def reached(self, value: Value, seen: set[Term]) -> Iterator[Term]:
        """The terms that a value is made of, unless they were seen before."""
        pending = [value]
        while pending:
            item = pending.pop()
            if isinstance(item, Term) and item not in seen:
                seen.add(item)
                yield item
                if image_address(item) is None:
                    pending += self.parts(item)

    def table_under(self, address: Value) -> int | None:
        """Where an address with an index starts from, or one that a loop moves on."""
        atoms, offset = linear(address)
        if IMAGE in atoms:
            return offset & ALL_ONES
        for first, *others in filter(None, (self._parts.get(atom) for atom in atoms)):
            if not others and (start := image_address(first)) is not None:
                return start + offset
        return None

    def place(self, address: int) -> Referent:
        if code := self._code_at(self._image.stubs.get(address, address)):
            return code
        section = self._image.section_at(address)
        is_variable = section is None or (section.writable and not section.executable)
        if is_variable or address in self._image.pointers or not (text := string_at(self._image, address)):
            return Referent("data")
        source_file = SOURCE_FILE.fullmatch(text)  # Its folder is the build's.
        return Referent("string", source_file[1] if source_file else text)

    def _digest(self, value: Term) -> bytes:
        if (address := image_address(value)) is not None:
            return digest_of(self.place(address))
        if value is STACK or value.op == "sum":
            atoms, constant = linear(value)
            is_laid_out = STACK in atoms or IMAGE in atoms
            parts = sorted((self(atom), factor) for atom, factor in atoms.items() if atom not in (STACK, IMAGE))
            return digest_of(parts, (STACK in atoms, IMAGE in atoms) if is_laid_out else constant)
        if value.op == "unknown":
            return digest_of(instruction_at(self._image, value.info).form if isinstance(value.info, int) else None)
        if value.op == "load":
            return digest_of("load", self(value.args[0]), value.info[1])
        if value.op == "select" and isinstance(value.args[0], Term):
            test, holds = self.of_test(value.args[0])
            return digest_of(test, *map(self, value.args[1:] if holds else value.args[:0:-1]))
        if value.op in NEGATIONS:
            return digest_of(*self.of_test(value))
        return self._operation(value.op, value.args, value.info)

    def of_test(self, condition: Term) -> tuple[bytes, bool]:
        """A test and its opposite have one digest. The flag tells them apart."""
        test = plain_test(condition)
        # The width of a comparison matters only if it cuts something off.
        is_cut = condition.info == 32 and any(isinstance(one, Term) and ones(one) >> 32 for one in test.operands)
        return self._operation(test.op, test.operands, is_cut), test.holds

    def _operation(self, op: str, operands: Iterable[Value], info: object) -> bytes:
        digests = list(map(self, operands))
        return digest_of(op, sorted(digests) if op in _COMMUTATIVE else digests, info)
