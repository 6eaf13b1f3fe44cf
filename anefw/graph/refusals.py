"""One message for all the nodes of a model that cannot be compiled. It fits a screen, whatever the model."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass

from anefw.errors import UnsupportedError
from anefw.text import printable

_MOST_LINES = 8
# In characters.
_LONGEST_NAMES = 64
_LONGEST_CAUSE = 200
_LONGEST_REST = 320


@dataclass(frozen=True, kw_only=True)
class Fault:
    node: str
    operator: str
    cause: str


class _Refusal(UnsupportedError):
    faults: Sequence[Fault] = ()

    @property
    def lines(self) -> list[str]:
        details = self.message.split("\n")[1:]
        return str(self).rsplit("\n", len(details))


def refusal(faults: Iterable[Fault]) -> UnsupportedError:
    """A line for each operator and cause. If those are too many, an operator's first cause stands for its others."""
    distinct = list(dict.fromkeys(faults))
    groups = _grouped(distinct, lambda fault: (fault.operator, fault.cause))
    if len(groups) > _MOST_LINES:
        groups = _grouped(distinct, lambda fault: fault.operator)
        # So that a cause that many operators share does not push the others off the screen.
        sharing = Counter(group[0].cause for group in groups)
        groups.sort(key=lambda group: sharing[group[0].cause])
    lines = [_line(group) for group in groups[:_MOST_LINES]]
    if rest := [f"{len(group)} {group[0].operator}" for group in groups[_MOST_LINES:]]:
        lines.append(f"also {_listed(rest, _LONGEST_REST)}")
    separator = "\n  " if len(lines) > 1 else " "
    error = _Refusal(separator.join([f"{len(distinct)} of its nodes cannot be compiled.", *map(printable, lines)]))
    error.faults = distinct
    return error


def faults_of(error: UnsupportedError) -> Sequence[Fault]:
    """An error that is no `refusal` is one fault of the whole model."""
    return error.faults if isinstance(error, _Refusal) else [Fault(node="", operator="", cause=error.message)]


def node_names(names: Iterable[str]) -> str:
    """As many as fit half a line, and the count of the others."""
    return printable(_listed([name or "one without a name" for name in dict.fromkeys(names)], _LONGEST_NAMES))


def _grouped(faults: list[Fault], key: Callable[[Fault], Hashable]) -> list[list[Fault]]:
    """The groups of one operator stay together."""
    groups: dict[str, dict[Hashable, list[Fault]]] = defaultdict(lambda: defaultdict(list))
    for fault in faults:
        groups[fault.operator][key(fault)].append(fault)
    return [group for by_key in groups.values() for group in by_key.values()]


def _line(group: list[Fault]) -> str:
    first = group[0]
    names = _listed([fault.node for fault in group], _LONGEST_NAMES)
    example = "" if all(fault.cause == first.cause for fault in group) else "for the first, "
    return f"{names} ({_shortened(first.operator, _LONGEST_NAMES)}): {example}{_shortened(first.cause, _LONGEST_CAUSE)}"


def _listed(names: list[str], room: int) -> str:
    text = _shortened(names[0], room)
    for shown, name in enumerate(names[1:], 1):
        if len(longer := f"{text}, {name}") > room:
            return f"{text} and {len(names) - shown} more"
        text = longer
    return text


def _shortened(text: str, room: int) -> str:
    """Both ends stay, since exporters' names differ at either."""
    return text if len(text) <= room else f"{text[: room // 2 - 1]}…{text[-(room // 2) :]}"
