"""What a function may dispatch on.

A whole 64-bit field, or the result of a call that is more than a getter, is taken for an id only if it indexes a table
or is compared with three numbers.
"""

import dataclasses
from collections import defaultdict
from collections.abc import Iterator

from anefw import Function
from anefw.code import is_error_result
from anefw_symbolic.commands.code import Code
from anefw_symbolic.commands.explorer import Exploration, Selector, explore
from anefw_symbolic.commands.ids import atoms
from anefw_symbolic.engine.algebra import linear
from anefw_symbolic.engine.terms import Term, Value, walk

FEWEST_COMMANDS = 3
_MOST_SELECTORS = 3
# Of three ids, a tree may tell the lowest by its order alone.
_FEWEST_EQUALITIES = 2
# A tree of comparisons ends in tests for equality, and the checks of a size do not.
_GREATEST_SHARE_OF_ORDERINGS = 0.75
# A test of fewer bits than this, out of a wider value, is one of flags or of alignment.
_FEWEST_BITS_OF_AN_ID = 8


@dataclasses.dataclass
class _Tests:
    """How a function uses one value."""

    equalities: int = 0
    orderings: int = 0
    others: int = 0
    """For equality, but of only a few of its bits."""
    flags: int = 0
    """Each doubles the sets of values to follow, and a word of flags is no id."""
    searches: int = 0
    """Comparisons with a key from a table of handlers. One stands for the whole table."""
    indexes_table: bool = False
    numbers: set[int] = dataclasses.field(default_factory=set)
    """The constants that it is tested to equal."""

    @property
    def score(self) -> int:
        tables = self.searches + 1 if self.indexes_table else self.searches
        return self.equalities + self.orderings + self.others - self.flags + FEWEST_COMMANDS * tables

    @property
    def is_like_id(self) -> bool:
        is_size = self.orderings > _GREATEST_SHARE_OF_ORDERINGS * self.score
        return not is_size and (self.equalities >= _FEWEST_EQUALITIES or self.searches > 0)


def selectors(code: Code, function: Function, max_steps: int) -> list[Selector]:
    """The unknowns that most of a function's decisions rest on."""
    survey = explore(code, function, None, max_steps)
    tests = _count_tests(code, survey)
    # Of a word and a field in it that have the same score, the field is the id.
    best: dict[frozenset[Term], Term] = {}
    for field in sorted(tests, key=lambda field: (-tests[field].score, -field.size)):
        is_compared = tests[field].is_like_id and not _is_pointer_or_status(code, field, tests[field])
        if tests[field].score >= FEWEST_COMMANDS and (tests[field].indexes_table or is_compared):
            best.setdefault(frozenset(atoms(field)), field)
    # One jump table scores no more than three tests do, so it must not have to compete with what a long function tests.
    indices = [field for field in best.values() if tests[field].indexes_table]
    chosen = dict.fromkeys([*list(best.values())[:_MOST_SELECTORS], *indices[:_MOST_SELECTORS]])
    return [
        Selector(
            term=field,
            is_index=tests[field].indexes_table,
            conditions=tuple(test for test in survey.conditions if atoms(test, field) == {field}),
        )
        for field in chosen
    ]


def _count_tests(code: Code, survey: Exploration) -> dict[Term, _Tests]:
    tests: dict[Term, _Tests] = defaultdict(_Tests)
    counted = set()
    for condition, site in survey.conditions.items():
        is_search = any(operand in survey.keys for operand in condition.args)
        # A loop that counts tests one value many times at one place.
        if len(atoms(condition)) != 1 or (site in counted and not is_search):
            continue
        counted.add(site)
        operands = (operand for operand in condition.args if isinstance(operand, Term))
        bits = min((operand.ones.bit_count() for operand in operands), default=0)
        for field in _fields(condition):
            if is_search:
                tests[field].searches += 1
            elif bits == 1:
                tests[field].flags += 1
            elif condition.op not in ("eq", "ne"):
                tests[field].orderings += 1
            elif bits >= min(field.ones.bit_count(), _FEWEST_BITS_OF_AN_ID):
                tests[field].equalities += 1
                tests[field].numbers.update(operand for operand in condition.args if isinstance(operand, int))
            else:
                tests[field].others += 1
    for target in survey.jumps.values():
        for index in _indices(code, target):
            for field in _fields(index):
                tests[field].indexes_table = True
    return tests


def _is_pointer_or_status(code: Code, field: Term, tests: _Tests) -> bool:
    """A 64-bit field and a call's result mostly are, unless they are compared with enough plain numbers."""
    if field.op == "result" and code.image.is_hosted:
        return True  # A program has many, such as that of `getopt`, and gets its messages in buffers.
    if field.op != "result" and not (field.op == "load" and field.info[1] == 8):
        return False
    plain = [n for n in tests.numbers if n and not is_error_result(n) and n not in code.taken]
    return len(plain) < FEWEST_COMMANDS


def _fields(value: Value) -> list[Term]:
    """The atoms in a value, and the bit fields that are cut from them."""
    return list(dict.fromkeys(term for term in walk(value, into_loads=False) if _is_field(term)))


def _is_field(term: Term, *, whole: bool = True) -> bool:
    if whole and term.ones & term.ones + 1:
        return False
    if term.op in ("and", "shr") and isinstance(term.args[0], Term) and isinstance(term.args[1], int):
        return _is_field(term.args[0], whole=False)
    return term.op in ("load", "register", "result")


def _indices(code: Code, target: Term) -> Iterator[Term]:
    """What is added to a table's address to find a jump's target."""
    # pl330 jumps by a channel's status register. The channel's number picks the register, and no handler.
    addresses = (term.args[0] for term in walk(target) if term.op == "load" and not code.is_device_read(term))
    for address in addresses:
        if not isinstance(address, Term) or address.op != "sum":
            continue
        parts, constant = linear(address)
        for index, weight in parts.items():
            if weight != 1:
                yield index
            elif index.op == "result":
                if code.image.section_at(constant % 2**64) and not code.image.is_hosted:
                    yield index
            # One pointer plus a small constant is a field, and no entry of a table of bytes.
            elif (len(parts) > 1 or constant > 0xFF) and (index.ones < 1 << 32 or index.op == "register"):
                yield index
