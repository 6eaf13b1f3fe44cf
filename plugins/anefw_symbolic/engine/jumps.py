"""Find where an indirect jump goes by working out its target for each index, whatever shape the table has.

target = 0x1040 + 4 * load(0x8000 + arg0),  after a branch on arg0 > 3     goes to the values for arg0 = 0 to 3
"""

from collections.abc import Callable, Iterator, Sequence

from anefw import CodeImage
from anefw.isa import signed
from anefw_symbolic.engine.algebra import Substitution, linear
from anefw_symbolic.engine.terms import ALL_ONES, Term, Value, options, walk
from anefw_symbolic.engine.trace import Call, Condition

_LARGEST_TABLE = 4096
_GUARDS = {"ugt": 1, "ule": 1, "uge": 0, "ult": 0}
"""For a comparison of an index with a constant, how many entries there are beyond the constant."""


def destinations(
    image: CodeImage, jump: Call, conditions: Sequence[Condition], is_code: Callable[[int], bool]
) -> list[int] | None:
    """In the table's order, or None if some are unknown. With no guard, it ends at an entry that leads to no code."""
    found: list[int] = []
    for target in options(jump.target):
        if isinstance(target, int):
            found.append(target)
            continue
        entries = table_entries(image, target, jump.site, conditions, is_code)
        if not entries:
            return None
        found += entries
    return found


def table_entries(
    image: CodeImage, target: Term, site: int, conditions: Sequence[Condition], is_code: Callable[[int], bool]
) -> list[int]:
    """In the order of the table."""
    index = _index(target)
    if index is None:
        return []
    guarded = _guarded_range(index, site, conditions)
    return list(_entries(image, target, index, guarded or range(min(index.ones + 1, _LARGEST_TABLE)), is_code))


def _index(target: Term) -> Term | None:
    """The one unknown in a target, if it has one. A load from a known table is not unknown."""
    loads = [inner for inner in walk(target, into_loads=False) if inner.op == "load"]
    atoms = {atom for load in loads for atom in linear(load.args[0])[0]}
    if not loads:  # the cases themselves are evenly spaced
        atoms = set(linear(target)[0]) if linear(target)[1] else set()
    return atoms.pop() if len(atoms) == 1 else None


def _guarded_range(index: Term, site: int, conditions: Sequence[Condition]) -> range | None:
    """What the nearest comparison before the jump allows."""
    for condition in sorted(conditions, key=lambda condition: (condition.site > site, abs(site - condition.site))):
        test = condition.value
        if isinstance(test, Term) and test.op in _GUARDS and isinstance(limit := test.args[1], int):
            atoms, shift = linear(test.args[0])
            if atoms == {index: 1} and limit < _LARGEST_TABLE:
                return range(-shift, -shift + limit + _GUARDS[test.op])
    return None


def _entries(
    image: CodeImage, target: Term, index: Term, numbers: range, is_code: Callable[[int], bool]
) -> Iterator[int]:
    for number in numbers:
        # Terms do not record whether a load extends its sign, so both readings are tried.
        readings = (_evaluate(image, target, index, number, is_signed) for is_signed in (False, True))
        entry = next((value for value in readings if isinstance(value, int) and is_code(value)), None)
        if entry is None:
            return
        yield entry


def _evaluate(image: CodeImage, target: Term, index: Term, number: int, is_signed: bool) -> Value:
    def known(inner: Term) -> Value | None:
        if inner is index:
            return number & ALL_ONES
        if inner.op == "load" and isinstance(address := value_of(inner.args[0]), int):
            entry = image.read_integer(address, inner.info[1])
            return signed(entry, 8 * inner.info[1]) & ALL_ONES if entry and is_signed else entry
        return None

    value_of = Substitution(known)
    return value_of(target)
