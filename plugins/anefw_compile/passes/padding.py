"""Let a convolution add the zeros that a model adds before it, as those from TensorFlow do.

conv(pad(x, bottom=1, right=1)) gives conv(x, pad=(0, 0, 1, 1)), and the padded copy is never made.
"""

from anefw.graph import Node, Shape, make_node, rewrites, window_span


@rewrites("conv((padded := pad(x)) or (moved := transpose(padded := pad(x))), weights, *biases)")
def _zeros_before_conv(
    node: Node,
    padded: Node,
    x: Node,
    weights: Node,
    biases: tuple[Node, ...],
    pad: Shape,
    dilation: Shape,
    moved: Node | None = None,
) -> Node | None:
    """A model that keeps its channels last may pad before it moves them."""
    if padded.attributes["mode"] != "constant" or padded.attributes["value"] != 0:
        return None
    order = moved.attributes["order"] if moved else range(len(x.shape))
    before, after = ([padded.attributes[side][axis] for axis in order] for side in ("before", "after"))
    if any(before[:2] + after[:2]):
        return None
    total = tuple(own + added for own, added in zip(pad, before[2:] + after[2:], strict=True))
    # The chip has no window that lies wholly in the padding, and unfolding one costs more than the copy.
    if any(zeros >= span for zeros, span in zip(total, 2 * window_span(weights.shape[2:], dilation), strict=True)):
        return None
    return node.changed(make_node("transpose", x, order=order) if moved else x, weights, *biases, pad=total)


RULES = (_zeros_before_conv,)
