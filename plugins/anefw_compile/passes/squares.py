"""Keep every sum of squares out of fp16, where a square overflows from 256 on and vanishes below 0.0002.

The planar engine squares, sums, scales and takes the inverse root in one pass, and only that root is stored. So each
spelling is brought into that form: sqrt(sum(x * x) + e) gives 1 / rsqrt(sum(x * x) + e).
"""

from collections.abc import Iterator

from anefw.graph import LAYOUT, Node, make_node, rewrites, scalar_of
from anefw_compile.passes.expansions import inverse_root, planar_reduce
from anefw_compile.passes.guards import bounded

_ROOTS = ("rsqrt", "sqrt", "log2")
_TOTAL = "(total := planar_reduce(*sources))"
_RESHAPED = f"reshape({_TOTAL} or {_TOTAL} + epsilon or max({_TOTAL}, epsilon))"


def _is_open(total: Node) -> bool:
    """Whether it is a sum of squares, with no step after it yet."""
    return total.op == "planar_reduce" and total.attributes["squared"] and not total.attributes["activation"]


@rewrites("planar_reduce(values * factor) or planar_reduce(values)")
def _summed_squares(node: Node, values: Node, reduction: str, squared: bool, factor: float = 1.0) -> Node | None:
    x = _unsquared(values) if reduction == "sum" and not squared and values.shape == node.inputs[0].shape else None
    return x and node.changed(x, squared=True, scale=node.attributes["scale"] * factor)


def _unsquared(node: Node) -> Node | None:
    """The tensor whose square it is, even if that was moved about afterwards."""
    if node.op == "mul" and node.inputs[0] is node.inputs[1]:
        return node.inputs[0]
    sources = [_unsquared(source) for source in node.inputs] if node.op in LAYOUT else [None]
    return None if None in sources else node.changed(*filter(None, sources))


@rewrites(f"{_TOTAL} * factor")
def _scaled_total(total: Node, factor: float) -> Node | None:
    return total.changed(scale=total.attributes["scale"] * factor) if _is_open(total) and factor > 0 else None


@rewrites(f"max({_TOTAL}, least) * factor or ({_TOTAL} + least) * factor")
def _scaled_guard(node: Node, total: Node, least: float, factor: float) -> Node | None:
    guard = next(source.op for source in node.inputs if source.inputs)
    return make_node(guard, make_node("mul", total, factor), least * factor) if _is_open(total) and factor > 0 else None


@rewrites(f"any(moved := {_RESHAPED}) or any(moved := {_RESHAPED}, z) or any(z, moved := {_RESHAPED})")
def _reshaped_total(node: Node, moved: Node, total: Node, z: float = 0.0) -> Node | None:
    """The steps after a sum go before the reshape that drops its axes."""
    if not _is_open(total) or node.op not in (*_ROOTS, "add", "mul", "max"):
        return None
    numbers = [z] if node.inputs[1:] else []
    return make_node("reshape", make_node(node.op, *moved.inputs, *numbers), shape=node.shape)


@rewrites(f"any(max({_TOTAL}, least))")
def _bounded_total(node: Node, total: Node, least: float) -> Node | None:
    return bounded(node.op, total, least) if node.op in _ROOTS and _is_open(total) and least > 0 else None


@rewrites(f"any({_TOTAL} + epsilon or {_TOTAL})")
def _root(node: Node, total: Node, epsilon: float = 0.0) -> Node | None:
    if node.op not in _ROOTS or not _is_open(total) or epsilon < 0:
        return None
    inverse = make_node("mul", *inverse_root(total, epsilon))
    if node.op == "log2":
        return make_node("mul", make_node("log2", inverse), -2)
    return inverse if node.op == "rsqrt" else make_node("reciprocal", inverse)


@rewrites("any(total := a + b)")
def _hypotenuse(node: Node, total: Node) -> Node | None:
    """sqrt(a * a + b * b + e) gives the same root of a sum along a new axis."""
    terms = list(_terms(total)) if node.op in _ROOTS else []
    numbers = [number for term in terms if (number := scalar_of(term)) is not None]
    sides = [side for term in terms if term.shape == node.shape and (side := _unsquared(term))]
    if not sides or len(sides) + len(numbers) < len(terms):
        return None
    columns = [make_node("reshape", side, shape=(*side.shape, 1)) for side in sides]
    stacked = make_node("concat", *columns, axis=len(node.shape)) if columns[1:] else columns[0]
    squares = planar_reduce("sum", stacked, axes=(len(node.shape),), squared=True)
    return make_node(node.op, make_node("add", squares, sum(numbers)))


def _terms(node: Node) -> Iterator[Node]:
    waiting = [node]
    while waiting:
        if (term := waiting.pop()).op == "add":
            waiting += term.inputs
        else:
            yield term


@rewrites("reciprocal(reciprocal(x)) or x * 1")
def _undone(x: Node) -> Node:
    return x


RULES = (_summed_squares, _scaled_total, _scaled_guard, _reshaped_total, _bounded_total, _root, _hypotenuse, _undone)
