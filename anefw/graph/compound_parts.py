"""Parts of attention and Einsum that front ends and passes share."""

from collections import Counter
from collections.abc import Sequence
from string import ascii_letters

from anefw.errors import UsageError
from anefw.graph.moves import reshaped, transposed
from anefw.graph.nodes import Node, make_node

_ELLIPSIS = "..."


def product_by_heads(a: Node, b: Node, scale: float = 1.0) -> Node:
    """`a @ b`, where neighbouring heads of a share one of b. Their rows are stacked, so b is never repeated."""
    *batch, heads, rows, width = a.shape
    stacked = reshaped(a, (*batch, b.shape[-3], heads // b.shape[-3] * rows, width))
    return reshaped(make_node("matmul", stacked, b, scale=scale), (*batch, heads, rows, b.shape[-1]))


def attention_steps(query: Node, key: Node, mask: Node | None = None, *, scale: float, softcap: float) -> list[Node]:
    """The scores as they are scaled, capped and masked, and then the shares, which are 0 in a row of -inf."""
    last = len(key.shape) - 1
    scores = product_by_heads(query, transposed(key, (*range(last - 1), last, last - 1)), scale)
    capped = make_node("mul", make_node("tanh", make_node("mul", scores, 1 / softcap)), softcap) if softcap else scores
    masked = make_node("add", capped, mask) if mask else capped
    shares = make_node("softmax", masked, axis=last)
    return [scores, capped, masked, make_node("select", make_node("is_nan", shares), 0.0, shares)]


def einsum(equation: str, operands: Sequence[Node]) -> Node:
    """From an equation as numpy takes it, which may have an ellipsis and need not name its result."""
    left, arrow, result = equation.replace(" ", "").partition("->")
    terms = left.split(",")
    if len(terms) != len(operands):
        raise UsageError(f"the equation {equation!r} does not have {len(operands)} operands")
    hidden = [len(x.shape) - len(term.replace(_ELLIPSIS, "")) for term, x in zip(terms, operands, strict=True)]
    spare = "".join(letter for letter in ascii_letters if letter not in equation)[: max(hidden)]
    if not arrow:
        counts = Counter(filter(str.isalpha, left))
        result = _ELLIPSIS + "".join(sorted(letter for letter, count in counts.items() if count == 1))
    terms = [term.replace(_ELLIPSIS, spare[len(spare) - count :]) for term, count in zip(terms, hidden, strict=True)]
    return make_node("einsum", *operands, equation=f"{','.join(terms)}->{result.replace(_ELLIPSIS, spare)}")
