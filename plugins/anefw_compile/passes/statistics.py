"""Do the arithmetic on a reduction's result while it still has its axes, so that later patterns see no reshape in it.

reshape(reduce_sum(x)) * 0.25 gives reshape(reduce_sum(x) * 0.25). JAX and TensorFlow drop the axes of a mean and put
them back afterwards, and a norm that is not recognised stores its squares.
"""

from anefw.graph import ELEMENTWISE, REDUCTIONS, Node, make_node, reshaped, rewrites, scalar_of


@rewrites("any(*operands)")
def _before_the_reshape(node: Node, operands: tuple[Node, ...]) -> Node | None:
    tensors = _tensors(node)
    if node.op not in ELEMENTWISE or not tensors or node.is_whole:
        return None
    if any(one.op != "reshape" or one.shape != node.shape or one.is_whole for one in tensors):
        return None
    sources = {one: one.inputs[0] for one in tensors}
    if len({one.shape for one in sources.values()}) > 1 or not all(map(_is_statistic, sources.values())):
        return None
    inner = node.changed(*(sources.get(one) or reshaped(one, ()) for one in operands))
    return make_node("reshape", inner, shape=node.shape)


def _tensors(node: Node) -> list[Node]:
    return [one for one in node.inputs if scalar_of(one) is None]


def _is_statistic(node: Node) -> bool:
    """Whether it is a reduction of real numbers, or arithmetic on one."""
    while node.op in ELEMENTWISE and (tensors := _tensors(node)):
        node = tensors[0]
    return node.op in REDUCTIONS and not node.is_whole


RULES = (_before_the_reshape,)
