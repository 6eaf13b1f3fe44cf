"""Do away with variables that say nothing, while each is still assigned in one place only."""

from collections import Counter
from collections.abc import Container, Iterator

from anefw_symbolic.listing.source.algebra import fits, resized, substituted
from anefw_symbolic.listing.source.tree import EFFECTS, CBlock, Node, Statement, offset_from, predecessors_of, variable

_LARGEST = 40
"""In nodes. A larger expression keeps a variable of its own."""
_FARTHEST = 40
"""How many statements an effect may move on."""
_LAZY = ("choice", "&&", "||")
_TRIVIAL = ("variable", "number", "stack")


def simplify(blocks: list[CBlock], volatile: Container[int | None]) -> None:
    """`volatile` has the sites of the loads that must keep their order, as those from a device must."""
    _propagate(blocks)
    while _remove_needless_phis(blocks):
        _propagate(blocks)
    _remove_unused(blocks)
    _propagate(blocks, _movable(blocks))
    _narrow_to_uses(blocks)
    _narrow_phis(blocks)
    _propagate(blocks)
    _remove_unused(blocks)
    _propagate(blocks, _movable(blocks))
    _propagate(blocks, _movable(blocks))
    uses = _count_uses(blocks)
    for block in blocks:
        _fold_effects(block, uses, volatile)


def _propagate(blocks: list[CBlock], movable: Container[int] = ()) -> None:
    """Copies, numbers and what is `movable` go to their uses. A variable only filled with zeros gets narrower."""
    values: dict[int, Node] = {}

    def resolved(node: Node) -> Node:
        return substituted(node, lambda one: resized(values[one.value], one.bits) if one.value in values else one)

    for block in blocks:  # In this order, each definition comes before its uses, apart from those in phis.
        kept = []
        for target, source, site in block.statements:
            source = resolved(source)
            inner = source.args[0] if source.op == "zero_extend" else source
            if target and (_is_trivial(inner) or (target.value in movable and _is_small_and_pure(source))):
                values[target.value] = source
                continue
            if target and inner is not source:
                target = values[target.value] = variable(target.value, inner.bits)
                source = inner
            kept.append(Statement(target, source, site))
        block.statements = kept
    for block in blocks:
        block.rewrite_ends(resolved)


def _remove_needless_phis(blocks: list[CBlock]) -> bool:
    """One whose value is the same on every way in becomes a copy. It says whether there was one."""
    predecessors = predecessors_of(blocks)
    found = False
    for block in blocks:
        for target, sources in list(block.phis):
            values = set(sources.values()) - {target}
            if len(values) == 1 and len(sources) == len(predecessors[block]):
                block.phis.remove((target, sources))
                block.statements.insert(0, Statement(target, values.pop()))
                found = True
    return found


def _is_trivial(node: Node) -> bool:
    return node.op in _TRIVIAL or (node.op == "truncate" and node.args[0].op == "variable")


def _is_small_and_pure(node: Node) -> bool:
    parts = list(node.walk())
    return len(parts) <= _LARGEST and not any(part.op in EFFECTS for part in parts)


def _movable(blocks: list[CBlock]) -> set[int]:
    """One that feeds a phi stays, since the phi becomes an assignment to it."""
    sources = (source for block in blocks for _, values in block.phis for source in values.values())
    used_once = {identity for identity, count in _count_uses(blocks).items() if count == 1}
    offsets = _offsets(blocks)
    # What an offset adds to is used wherever the offset is.
    shared = {base for identity, base in offsets.items() if identity not in used_once}
    while more := {offsets[identity] for identity in shared if identity in offsets} - shared:
        shared |= more
    return (used_once - shared | offsets.keys()) - {identity for source in sources for identity in source.variables()}


def _narrow_to_uses(blocks: list[CBlock]) -> None:
    """VEX computes in 64 bits much of what is then only used in 32."""
    wide = {
        identity
        for block in blocks
        for _, sources in block.phis
        for one in sources.values()
        for identity in _wide_in(one)
    }
    for block in reversed(blocks):
        for position, (target, source, site) in reversed(list(enumerate(block.all_statements))):
            if target and target.bits == 64 and target.value not in wide and source.op not in EFFECTS:
                source = resized(resized(source, 32), 64)
                block.statements[position] = Statement(target, source, site)
            wide.update(_wide_in(source))
    _propagate(blocks)


def _wide_in(node: Node) -> Iterator[int]:
    """The variables of which it may need more than 32 bits."""
    if node.op == "variable":
        yield node.value
    elif not (node.op == "truncate" and node.bits <= 32 and node.args[0].op == "variable"):
        for arg in node.args:
            yield from _wide_in(arg)


def _narrow_phis(blocks: list[CBlock]) -> None:
    """Start from the narrowest, and widen each until it holds all of its sources."""
    phis = [phi for block in blocks for phi in block.phis]
    widths = {target.value: 1 for target, _ in phis}

    def width_of(source: Node) -> int:
        inner = source.args[0] if source.op == "zero_extend" else source
        if inner.op == "number":
            return next(bits for bits in (1, 32, 64, source.bits) if fits(inner, bits))
        return min(widths.get(inner.value, inner.bits), inner.bits) if inner.op == "variable" else inner.bits

    def narrowed(node: Node) -> Node:
        return resized(variable(node.value, widths[node.value]), node.bits) if node.value in widths else node

    is_settled = False
    while not is_settled:
        is_settled = True
        for target, sources in phis:
            width = min(max(map(width_of, sources.values()), default=1), target.bits)
            if width > widths[target.value]:
                widths[target.value], is_settled = width, False
    for block in blocks:
        block.rewrite(lambda node: substituted(node, narrowed))
        block.phis = [
            (variable(target.value, bits), {before: resized(source, bits) for before, source in sources.items()})
            for target, sources in block.phis
            for bits in [widths[target.value]]
        ]


def _remove_unused(blocks: list[CBlock]) -> None:
    needs = {target.value: list(sources.values()) for block in blocks for target, sources in block.phis}
    pending = []
    for target, source, _ in (statement for block in blocks for statement in block.all_statements):
        if target is None or _must_stay(source):
            pending.append(source)
        else:
            needs[target.value] = [source]
    used: set[int] = set()
    while pending:
        for identity in set(pending.pop().variables()) - used:
            used.add(identity)
            pending += needs.get(identity, ())
    for block in blocks:
        block.phis = [phi for phi in block.phis if phi[0].value in used]
        block.statements = [
            one if one.target and one.target.value in used else one._replace(target=None)
            for one in block.statements
            if (one.target and one.target.value in used) or _must_stay(one.source)
        ]


def _must_stay(source: Node) -> bool:
    """A load does too, since a device may act on being read."""
    return any(effect.op != "load" or effect.args[0].op != "stack" for effect in source.effects())


def _count_uses(blocks: list[CBlock]) -> Counter[int]:
    sources = [statement.source for block in blocks for statement in block.all_statements]
    sources += [source for block in blocks for _, values in block.phis for source in values.values()]
    return Counter(identity for source in sources for identity in source.variables())


def _offsets(blocks: list[CBlock]) -> dict[int, int]:
    """The variables that are another plus a constant, with that other. They hide the offsets of fields."""
    statements = (statement for block in blocks for statement in block.statements)
    sums = ((target, offset_from(source)[0]) for target, source, _ in statements)
    return {
        target.value: base.variables()[0] for target, base in sums if target and _is_trivial(base) and base.variables()
    }


def _fold_effects(block: CBlock, uses: Counter[int], volatile: Container[int | None]) -> None:
    """Put each value with one use in that place, unless it would pass an effect that may matter to it."""

    def order(node: Node) -> int:
        """0 may move anywhere, 1 past its like, and 2 only past 0."""
        return max((1 if one.op == "load" and one.site not in volatile else 2 for one in node.effects()), default=0)

    done: list[Statement] = []
    for statement in block.all_statements:
        wanted = {identity for identity in statement.source.variables() if uses[identity] == 1}
        passed = 0
        for position in reversed(range(max(len(done) - _FARTHEST, 0), len(done))):
            if not wanted:
                break
            target, source, _ = done[position]
            own = order(source)
            if target and target.value in wanted and source.op != "parameter" and len(list(source.walk())) <= _LARGEST:
                beside = _beside(statement.source, target.value)
                others = 2 if beside is None else max([passed, *map(order, beside)])
                if not own or not others or own + others == 2:
                    statement = statement._replace(source=_with(statement.source, target.value, source))
                    wanted |= {identity for identity in source.variables() if uses[identity] == 1}
                    del done[position]
                    continue
            passed = max(passed, own)
        done.append(statement)
    if block.ending:
        block.ending = done.pop()
    block.statements = done


def _with(node: Node, identity: int, value: Node) -> Node:
    return substituted(node, lambda one: resized(value, one.bits) if one.value == identity else one)


def _beside(node: Node, identity: int) -> list[Node] | None:
    """The parts that C may evaluate before a variable. None if it may not evaluate the variable at all."""
    found: list[Node] = []
    while node.op != "variable":
        position = next(at for at, arg in enumerate(node.args) if identity in arg.variables())
        if node.op in _LAZY and position:
            return None
        found += [] if node.op in _LAZY else [*node.args[:position], *node.args[position + 1 :]]
        node = node.args[position]
    return found
