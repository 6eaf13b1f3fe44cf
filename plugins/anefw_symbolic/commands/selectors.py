"""Which functions may dispatch, and on what."""

from collections import Counter

from anefw import Function
from anefw_symbolic.arm64 import Flow, flow, is_table_jump
from anefw_symbolic.commands.code import Code
from anefw_symbolic.commands.explorer import Explorer, Selector
from anefw_symbolic.commands.ids import atoms
from anefw_symbolic.engine.terms import Term, Value, walk

FEWEST_COMMANDS = 3
_MOST_SELECTORS = 3
_INDIRECT = (Flow.INDIRECT_CALL, Flow.INDIRECT_JUMP)


def may_dispatch(code: Code, function: Function) -> bool:
    """A look at the instruction words alone, which spares most functions the lifting."""
    words = code.words(function)
    compared: Counter[int] = Counter()
    for index, word in enumerate(words):
        if flow(word)[0] in _INDIRECT:
            if is_table_jump(words, index) or _uses_table(code, function):
                return True
        elif (register := _compared_register(word)) is not None and _decides_equality(words[index + 1 : index + 4]):
            compared[register] += 1
    return max(compared.values(), default=0) >= FEWEST_COMMANDS - 1


def _compared_register(word: int) -> int | None:
    return word >> 5 & 31 if word & 0x3F800000 == 0x31000000 or word & 0x7F200000 == 0x6B000000 else None  # subs, adds


def _decides_equality(words: tuple[int, ...]) -> bool:
    return any(word & 0xFF00001E == 0x54000000 or word & 0x3FE0E000 in (0x1A800000, 0x3A400000) for word in words)


def _uses_table(code: Code, function: Function) -> bool:
    """Whether it, or a function that it calls, could be finding a pointer by an index or in a loop."""
    for index, word in enumerate(code.words(function)):
        kind, distance = flow(word)
        is_indexed = word & 0xFFE00C00 == 0xF8600800 or word & 0xFF800000 == 0x9B000000 or word >> 24 == 0x8B
        if is_indexed or (kind in (Flow.BRANCH, Flow.JUMP) and distance < 0):
            return True
        if kind is Flow.CALL and code.is_lookup(function.address + 4 * index + distance):
            return True
    return False


def selectors(code: Code, function: Function, max_steps: int) -> list[Selector]:
    """The unknowns that most of a function's decisions rest on."""
    survey = Explorer(code, function, None, max_steps)
    votes: Counter[Term] = Counter()
    for condition in survey.conditions:
        if len(atoms(condition)) == 1:
            is_search = any(operand in survey.keys for operand in condition.args)
            votes.update(dict.fromkeys(_fields(condition), FEWEST_COMMANDS if is_search else 1))
    indices = [field for target in survey.jumps.values() for index in _indices(target) for field in _fields(index)]
    votes.update(dict.fromkeys(indices, FEWEST_COMMANDS))
    # Of a word and a field in it that get the same votes, the field is the id.
    best: dict[frozenset[Term], Term] = {}
    for field in sorted(votes, key=lambda field: (-votes[field], -field.size)):
        if votes[field] >= FEWEST_COMMANDS:
            best.setdefault(frozenset(atoms(field)), field)
    return [Selector(field, field in indices) for field in best.values()][:_MOST_SELECTORS]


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
