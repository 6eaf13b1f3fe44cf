"""What a function may dispatch on."""

from collections import Counter

from anefw import Function
from anefw_symbolic.commands.code import MONITOR_CALLS, Code
from anefw_symbolic.commands.explorer import Selector, explore
from anefw_symbolic.commands.ids import atoms
from anefw_symbolic.engine.terms import Term, Value, walk
from anefw_symbolic.instructions import instruction_at

FEWEST_COMMANDS = 3
_MOST_SELECTORS = 3


def selectors(code: Code, function: Function, max_steps: int) -> list[Selector]:
    """The unknowns that most of a function's decisions rest on."""
    survey = explore(code, function, None, max_steps)
    votes: Counter[Term] = Counter()
    orderings: Counter[Term] = Counter()
    counted = set()
    for condition, site in survey.conditions.items():
        is_search = any(operand in survey.keys for operand in condition.args)
        # A loop that counts tests one value many times at one place.
        if len(atoms(condition)) == 1 and (is_search or site not in counted):
            counted.add(site)
            weight = FEWEST_COMMANDS if is_search else -1 if _tests_flag(condition) else 1
            votes.update(dict.fromkeys(_fields(condition), weight))
            if condition.op not in ("eq", "ne"):
                orderings.update(_fields(condition))
    indices = [field for target in survey.jumps.values() for index in _indices(target) for field in _fields(index)]
    votes.update(dict.fromkeys(indices, FEWEST_COMMANDS))
    # Of a word and a field in it that get the same votes, the field is the id.
    best: dict[frozenset[Term], Term] = {}
    for field in sorted(votes, key=lambda field: (-votes[field], -field.size)):
        is_status_or_pointer = _is_status(code, field) or (field.op == "load" and field.info[1] == 8)
        # A tree of comparisons ends in tests for equality, and the checks of a size do not.
        is_size = 4 * orderings[field] > 3 * votes[field]
        if votes[field] >= FEWEST_COMMANDS and (field in indices or not (is_status_or_pointer or is_size)):
            best.setdefault(frozenset(atoms(field)), field)
    return [
        Selector(field, field in indices, tuple(test for test in survey.conditions if atoms(test, field) == {field}))
        for field in list(best.values())[:_MOST_SELECTORS]
    ]


def _is_status(code: Code, field: Term) -> bool:
    """Whether it is what a function returns. A monitor's call returns with the next request."""
    if field.op != "result":
        return False
    callee = field.args[0]
    return not isinstance(callee, int) or instruction_at(code.image, callee).mnemonic not in MONITOR_CALLS


def _tests_flag(condition: Term) -> bool:
    """Each flag doubles the sets of values to follow, and a word of flags is no id."""
    return any(isinstance(operand, Term) and operand.ones.bit_count() == 1 for operand in condition.args)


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
