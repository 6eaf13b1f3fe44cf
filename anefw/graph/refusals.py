"""One message for all the nodes of a model that cannot be compiled."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from anefw.errors import UnsupportedError


@dataclass(frozen=True, kw_only=True)
class Fault:
    node: str
    operator: str
    cause: str


def refusal(faults: Iterable[Fault]) -> UnsupportedError:
    """Nodes that share a cause are listed together."""
    distinct, by_cause = dict.fromkeys(faults), defaultdict(list)
    for fault in distinct:
        by_cause[fault.cause].append(f"{fault.node} ({fault.operator})")
    groups = (f"{', '.join(nodes)}: {cause}" for cause, nodes in by_cause.items())
    return UnsupportedError(f"{len(distinct)} of its nodes cannot be compiled. {'. '.join(groups)}")
