"""What a function may dispatch on."""

from collections import defaultdict
from dataclasses import dataclass

from anefw import Function
from anefw_symbolic.commands.code import MONITOR_CALLS, Code
from anefw_symbolic.commands.explorer import Exploration, Selector, explore
from anefw_symbolic.commands.ids import atoms
from anefw_symbolic.engine.terms import Term, Value, walk
from anefw_symbolic.instructions import instruction_at

FEWEST_COMMANDS = 3
_MOST_SELECTORS = 3
# Of three ids, a tree may tell the lowest by its order alone.
_FEWEST_EQUALITIES = 2
# A tree of comparisons ends in tests for equality, and the checks of a size do not.
_GREATEST_SHARE_OF_ORDERINGS = 0.75
# A test of fewer bits than this, out of a wider value, is one of flags or of alignment.
_FEWEST_BITS_OF_AN_ID = 8


@dataclass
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
    tests = _count_tests(survey)
    # Of a word and a field in it that have the same score, the field is the id.
    best: dict[frozenset[Term], Term] = {}
    for field in sorted(tests, key=lambda field: (-tests[field].score, -field.size)):
        is_pointer = field.op == "load" and field.info[1] == 8
        is_compared = tests[field].is_like_id and not is_pointer and not _is_status(code, field)
        if tests[field].score >= FEWEST_COMMANDS and (tests[field].indexes_table or is_compared):
            best.setdefault(frozenset(atoms(field)), field)
    return [
        Selector(
            term=field,
            is_index=tests[field].indexes_table,
            conditions=tuple(test for test in survey.conditions if atoms(test, field) == {field}),
        )
        for field in list(best.values())[:_MOST_SELECTORS]
    ]


def _count_tests(survey: Exploration) -> dict[Term, _Tests]:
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
            else:
                tests[field].others += 1
    for target in survey.jumps.values():
        for index in _indices(target):
            for field in _fields(index):
                tests[field].indexes_table = True
    return tests


def _is_status(code: Code, field: Term) -> bool:
    """Whether it is what a function returns. A monitor's call returns with the next request."""
    if field.op != "result":
        return False
    callee = field.args[0]
    return not isinstance(callee, int) or instruction_at(code.image, callee).mnemonic not in MONITOR_CALLS


def _fields(value: Value) -> list[Term]:
    """The atoms in a value, and the bit fields that are cut from them."""
    return list(dict.fromkeys(term for term in walk(value, into_loads=False) if _is_field(term)))


def _is_field(term: Term, *, whole: bool = True) -> bool:
    if whole and term.ones & term.ones + 1:
        return False
    if term.op in ("and", "shr") and isinstance(term.args[0], Term) and isinstance(term.args[1], int):
        return _is_field(term.args[0], whole=False)
    return term.op in ("load", "register", "result")


def _indices(target: Term) -> list[Value]:
    """What is added to a table's address to find a jump's target."""
    addresses = (term.args[0] for term in walk(target) if term.op == "load")
    return [
        index
        for address in addresses
        if isinstance(address, Term) and address.op == "sum"
        for index, weight in zip(address.args, address.info[0], strict=True)
        if weight != 1 or len(address.args) > 1 or address.info[1] > 0xFF
        if isinstance(index, Term) and (index.ones < 1 << 32 or weight != 1 or index.op == "register")
    ]
