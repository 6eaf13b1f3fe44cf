"""Take an address apart: the pointer it starts from, its offset, and the strides of its indices.

load(arg0 + 0x10) + 0x148 * arg1 + 0x20     base `arg0->0x10`, offset 0x20, stride 0x148
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import count
from operator import mul
from typing import NamedTuple

from anefw import CodeImage
from anefw.code import Location, PointerPath, is_error_result
from anefw.isa import signed
from anefw_symbolic.engine.algebra import BINARY, Substitution, folder, linear, weighted_sum
from anefw_symbolic.engine.terms import ALL_ONES, NEGATIVE_INTS, STACK, Term, Value, options, walk

# Each choice in an address multiplies its places.
_MAX_ALTERNATIVES = 24
# A smaller constant is a field of a null pointer.
_LOWEST_ADDRESS = 0x1000
# Below this, a number is more likely an offset than an address, even if the image has something there.
_LOWEST_COMPUTED = 1 << 20
# No structure or register block spans 256 MiB.
_LARGEST_OFFSET = 1 << 28
# Linux returns small negative numbers in place of pointers.
_ERROR_POINTERS = ALL_ONES - 0xFFFF
# The values of an index that are tried: 1 for its stride, then small divisors and powers of two for a carry.
_PROBES = (*range(1, 17), *(1 << bit for bit in range(5, 12)))
# Displacements repeat within a function, and seldom beyond it.
_REMEMBERED = 1 << 12


class Place(NamedTuple):
    """`base + displacement`. The base is a pointer known only by where it came from, or a number."""

    base: Value
    displacement: Value

    @property
    def indices(self) -> tuple[Term, ...]:
        return () if isinstance(self.displacement, int) else _indices(self.displacement)

    @property
    def offset(self) -> int:
        """With every index at 0. Offsets are computed in 32 bits as often as not."""
        return signed(_at_start(self.displacement), 32)

    @property
    def strides(self) -> Mapping[Term, tuple[int, ...]]:
        """For each index, its first step and its first carry, as from `i % 4` into `i / 4`."""
        return {} if isinstance(self.displacement, int) else _strides(self.displacement)


@lru_cache(maxsize=_REMEMBERED)
def _indices(displacement: Term) -> tuple[Term, ...]:
    inner = walk(displacement, into_loads=False)
    return tuple(dict.fromkeys(term for term in inner if _is_index(term)))


@lru_cache(maxsize=_REMEMBERED)
def _strides(displacement: Term) -> dict[Term, tuple[int, ...]]:
    atoms = linear(displacement)[0]
    strides: dict[Term, tuple[int, ...]] = {}
    for index in _indices(displacement):
        if index in atoms and (len(atoms) == 1 or sum(term is index for term in walk(displacement)) == 1):
            strides[index] = (abs(atoms[index]),)
            continue
        ends = _probed(displacement, index, {})
        first, *others = (signed(end - _at_start(displacement), 32) for end in ends)
        carry = next((step for n, step in zip(_PROBES[1:], others, strict=True) if step != n * first), 0)
        strides[index] = tuple(abs(step) for step in (first, carry) if step)
    return strides


def _at_start(value: Value) -> int:
    """With every index at 0."""
    return value if isinstance(value, int) else _term_at_start(value)


@lru_cache(maxsize=_REMEMBERED)
def _term_at_start(value: Term) -> int:
    return 0 if _is_index(value) else _operation(value)(*map(_at_start, value.args))


def _probed(value: Value, index: Term, done: dict[Term, Sequence[int]]) -> Sequence[int]:
    """With one index at each of the `_PROBES`, and the others at 0. A hash uses each of its terms many times."""
    if value is index:
        return _PROBES
    if isinstance(value, int) or _is_index(value) or index not in _indices(value):
        return [_at_start(value)] * len(_PROBES)
    if value not in done:
        done[value] = list(map(_operation(value), *(_probed(operand, index, done) for operand in value.args)))
    return done[value]


def _operation(value: Term) -> Callable[..., int]:
    if value.op != "sum":
        return folder(value.op, value.info)
    weights, constant = value.info
    return lambda *operands: constant + sum(map(mul, weights, operands))


def _is_index(value: Term) -> bool:
    return value.op != "sum" and value.op not in BINARY


class Places:
    """Finds and names places, and remembers them. Use one for each function."""

    def __init__(self, image: CodeImage, conditions: Iterable[Value] = ()) -> None:
        """The function's `conditions` tell which constants it tests for before it uses a pointer."""
        self._image = image
        self._sentinels = {constant for condition in conditions for constant in _tested_options(condition)}
        self._found: dict[Value, tuple[Place, ...]] = {}
        self._pointed_at: dict[Value, tuple[Place, ...]] = {}
        self._locations: dict[Value, tuple[Location, ...]] = {}
        self._paths: dict[Value, PointerPath] = {}
        self._unknowns = count(1)
        self._calls: dict[str, dict[int, int]] = defaultdict(dict)
        """By callee, the ordinal of each call's result."""

    def of(self, address: Value) -> tuple[Place, ...]:
        """A place for each way that the address can come about, except null and error pointers."""
        if address not in self._found:
            places = (self._place(address, alternative) for alternative in self._alternatives(address))
            self._found[address] = tuple(dict.fromkeys(place for place in places if place))
        return self._found[address]

    def pointed_at(self, value: Value) -> tuple[Place, ...]:
        """Like `of`, but quicker, for a value that is probably no address: only outermost choices count."""
        if value not in self._pointed_at:
            self._pointed_at[value] = tuple(filter(None, map(self._split, self._successes(value))))
        return self._pointed_at[value]

    def locations(self, value: Value) -> tuple[Location, ...]:
        """Those of the places that it points at which can be followed further back."""
        if value not in self._locations:
            self._locations[value] = tuple(map(self.location_of, filter(_is_traceable, self.pointed_at(value))))
        return self._locations[value]

    def path(self, base: Value) -> PointerPath:
        """How a pointer is reached."""
        if base not in self._paths:
            self._paths[base] = self._describe(base)
        return self._paths[base]

    @property
    def results(self) -> list[Term]:
        """The results of calls that have been given a path, and so are used as pointers."""
        return [base for base in self._paths if isinstance(base, Term) and base.op == "result"]

    def location(self, address: Value) -> Location:
        """Where an address leads, as a path and a distance from it."""
        if isinstance(address, int):
            return Location.at(address)
        if address.op == "sum" and (found := self.of(address)):
            return self.location_of(found[0])
        return Location(self.path(address))

    def location_of(self, place: Place) -> Location:
        strides = tuple(sorted({stride for group in place.strides.values() for stride in group}))
        if isinstance(place.base, int):
            return Location.at(place.base + place.offset, strides)
        return Location(self.path(place.base), place.offset, strides)

    def path_through(self, place: Place) -> PointerPath:
        """The path of the pointer that is kept at a place."""
        return self.path(place.base).field(place.offset, is_indexed=bool(place.indices))

    def source(self, base: Value) -> Place | None:
        """Where a pointer was loaded from."""
        if isinstance(base, Term) and base.op == "load":
            return next(iter(self.of(base.args[0])), None)
        return None

    def _describe(self, base: Value) -> PointerPath:
        if isinstance(base, int):
            return PointerPath.address(base)
        if base.op == "register":
            return PointerPath.register(base.info)
        if base.op == "result":
            return self._result(base)
        source = self.source(base)
        return PointerPath.unknown(next(self._unknowns)) if source is None else self.path_through(source)

    def _result(self, result: Term) -> PointerPath:
        callee = result.args[0] if isinstance(result.args[0], int) else -1
        name = "?" if callee < 0 else self._image.imports.get(callee, f"sub_{callee:x}")
        ordinals = self._calls[name]
        return PointerPath.result(name, callee=callee, ordinal=ordinals.setdefault(result.info, len(ordinals) + 1))

    def _successes(self, value: Value) -> list[Value]:
        """An error among other values is checked for before the value is used as a pointer or an index."""
        possible = options(value)
        kept = [one for one in possible if not (isinstance(one, int) and is_error_result(one))]
        # A choice between devices may be tested too, so a tested constant gives way only to a pointer.
        if any(isinstance(one, Term) or self._image.section_at(one) for one in kept):
            kept = [one for one in kept if one not in self._sentinels]
        return kept or list(possible)

    def _place(self, address: Value, alternative: Value) -> Place | None:
        """An element of one of the image's tables stays one, whatever its index seems to be on some path."""
        atoms, constant = linear(address)
        table = constant % 2**64
        place = self._split(alternative) or _computed(alternative)
        # With no pointer to be an offset from, a constant is a table even in an image that is linked near 0.
        lowest = _LOWEST_COMPUTED if 1 in atoms.values() else _LOWEST_ADDRESS
        stays = place and isinstance(place.base, int) and self._is_table(place.base, lowest)
        if self._is_table(table, lowest) and not stays:
            return Place(table, weighted_sum(((address, 1),), -table))
        return place

    def _is_table(self, constant: int, lowest: int = _LOWEST_COMPUTED) -> bool:
        return constant >= lowest and self._image.section_at(constant) is not None

    def _alternatives(self, address: Value) -> list[Value]:
        done: list[Value] = []
        pending = [address]
        while pending:
            value = pending.pop()
            fork = next((t for t in walk(value, into_loads=False) if t.op in ("choice", "select")), None)
            if fork is None:
                done.append(value)
            elif len(done) + len(pending) > _MAX_ALTERNATIVES:
                return [address]  # its choices then count as indices
            else:
                pending += [Substitution({fork: option}.get)(value) for option in reversed(self._successes(fork))]
        return done

    def _split(self, address: Value) -> Place | None:
        atoms, constant = linear(address)
        number = constant % 2**64
        pointers = [atom for atom, weight in atoms.items() if weight == 1 and _pointer_rank(atom)]
        # A constant too large for an offset is the address, and an argument added to it an index.
        is_stored = any(pointer.op in ("load", "result") for pointer in pointers)
        is_small = abs(constant) < (1 << 31 if is_stored else _LARGEST_OFFSET) or constant in NEGATIVE_INTS
        if STACK in pointers:
            base: Value = STACK
        elif pointers and is_small and not self._is_table(number):
            base = max(pointers, key=_pointer_rank)
        elif _LOWEST_ADDRESS <= number < _ERROR_POINTERS:
            base = number
        else:
            return None
        if isinstance(base, int):
            constant = 0
        return Place(base, weighted_sum((item for item in atoms.items() if item[0] is not base), constant))


def _is_traceable(place: Place) -> bool:
    """Most argument registers hold only what an earlier instruction left in them."""
    has_origin = isinstance(place.base, int) or place.base.op in ("register", "load", "result")
    return has_origin and abs(linear(place.displacement)[1]) < _LARGEST_OFFSET


def _computed(address: Value) -> Place | None:
    """An address with no pointer or constant on its surface: one made in 32 bits, by shifts, or from a 32-bit field."""
    if isinstance(address, int):
        return None
    if STACK in walk(address, into_loads=False):  # a buffer on the stack, aligned with `and`
        return Place(STACK, weighted_sum(((address, 1), (STACK, -1))))
    start = Place(0, address).offset % 2**32
    if _LOWEST_COMPUTED <= start < NEGATIVE_INTS.start:
        return Place(start, weighted_sum(((address, 1),), -start))
    atoms = linear(address)[0]
    base = next((atom for atom, weight in atoms.items() if weight == 1 and atom.op == "load"), address)
    return Place(base, weighted_sum(((address, 1), (base, -1))))


def _tested_options(condition: Value) -> Iterator[int]:
    """In `p = found ? item : MISSING; if (p == MISSING)`, the constant."""
    if isinstance(condition, Term) and condition.op in ("eq", "ne"):
        value, constant = condition.args
        if isinstance(constant, int) and constant >= _LOWEST_ADDRESS and constant in options(value):
            yield constant


def _pointer_rank(atom: Term) -> int:
    """How likely a term is the pointer in a sum; 0 if it cannot be."""
    if atom.op == "load":
        return 3 if atom.info[1] == 8 else 0
    return {"result": 2, "register": 2, "varying": 1, "unknown": 1}.get(atom.op, 0)
