"""Find the outputs that are the next values of inputs. ONNX has no way to say so, and exporters do it by name.

past_key_values.0.key → present.0.key        cache_k → new_cache_k        state → state_out
"""

import re
from collections.abc import Mapping, Sequence

from anefw.graph import Node, growing_axes

_OF_STATE = {"past", "cache", "state", "states"}
"""An input's name has one of these words."""
_OF_TIME = {"past", "present", "in", "input", "out", "output", "old", "new", "next", "updated"}
"""The two names differ only in these."""


def find_state(inputs: Sequence[Node], outputs: Mapping[str, Node]) -> dict[str, str]:
    """As `Graph.state`."""
    by_subject = {_subject(name): name for name in outputs}
    state = {}
    for node in inputs:
        output = by_subject.get(_subject(node.name))
        if output and _OF_STATE.intersection(_words(node.name)) and _can_follow(node, outputs[output]):
            state[node.name] = output
    return state


def _words(name: str) -> list[str]:
    return re.findall(r"[a-z]+|\d+", name.lower().replace("key_values", ""))


def _subject(name: str) -> tuple[str, ...]:
    return tuple(word for word in _words(name) if word not in _OF_TIME)


def _can_follow(old: Node, new: Node) -> bool:
    if len(old.shape) != len(new.shape) or old.is_whole != new.is_whole:
        return False
    axes = growing_axes(old.shape, new.shape)
    return len(axes) <= 1 and all(old.shape[axis] < new.shape[axis] for axis in axes)
