"""Sine and cosine of any fp16. Their table covers only ±4, so whole turns are taken off the angle first.

No fp16 is near enough to 2π, so turns go in two parts, as in Cody and Waite's method. The first part leaves a
difference that fp16 holds exactly, and the second is small.
"""

import math

from anefw.graph import Node, make_node, rewrites

_COARSE_TURN = 6.28125
_FINE_TURN = math.tau - _COARSE_TURN
_MOST_TURNS_LEFT = 16
"""The count of turns in 65504 is rounded to fp16, and so is off by fewer than this."""


@rewrites("sin(x) or cos(x)")
def _sine(node: Node, x: Node) -> Node:
    rest = _without(x, make_node("trunc", make_node("mul", x, 1 / math.tau)))
    # Above 0, to cut off the fraction after adding a half is to round.
    lifted = make_node("add", make_node("mul", rest, 1 / math.tau), _MOST_TURNS_LEFT + 0.5)
    angle = _without(rest, make_node("add", make_node("trunc", lifted), -_MOST_TURNS_LEFT))
    if node.op == "cos":
        angle = make_node("sub", math.pi / 2, make_node("abs", angle))
    return make_node("near_sin", angle)


def _without(angle: Node, turns: Node) -> Node:
    for part in (_COARSE_TURN, _FINE_TURN):
        angle = make_node("scaled_add", angle, turns, pre_scale=-part)
    return angle


RULES = (_sine,)
