"""What changed in the use of a register that both images have: values written, bits set, cleared and tested, and polls.

One build may show a constant where another shows only that something is written. So a value counts as gone, or as
new, only if another has taken its place or the other image leaves no doubt.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from anefw import Change, MmioAccess, MmioPoll
from anefw_symbolic.diff.registers import Entry, paired_registers
from anefw_symbolic.diff.side import Matches, Side

_MOST_LISTED = 6
_WHOLE = 0xFFFFFFFF


class Use(NamedTuple):
    """One kind of use, as the accesses of one register or of one function show it."""

    items: frozenset[int | str]
    """Values, the numbers of bits, or the tests of polls."""
    is_complete: bool
    """Whether no access could hide another."""


Polls = Mapping[int | None, MmioPoll]
"""By the address of the load, or of the call that leads to it."""
Reader = Callable[[Sequence[MmioAccess], Polls], Use]


def use_changes(old: Side, new: Side, matches: Matches) -> Iterator[Change]:
    polls = [{poll.address: poll for poll in side.polls} for side in (old, new)]
    counterparts = {old.functions[a].name: new.functions[b].name for a, b in matches.items()}
    for a, b in sorted(paired_registers(old, new, matches), key=lambda pair: (pair[1].device, pair[1].register.offset)):
        olds, news = _by_function(a), _by_function(b)
        in_both = [(own, news[other]) for name, own in olds.items() if (other := counterparts.get(name)) in news]
        for what, (read, words) in _USES.items():
            lost, gained = _difference(read(a.register.accesses, polls[0]), read(b.register.accesses, polls[1]))
            # One function may change to a value that another has always written.
            for before, after in ((read(x, polls[0]), read(y, polls[1])) for x, y in in_both if len(x) == len(y)):
                if all(own := _difference(before, after)):
                    lost, gained = lost | own[0], gained | own[1]
            if lost or gained:
                users = _users(news, polls[1], read, gained) or _users(olds, polls[0], read, lost)
                subject = f"{_label(b if b.name or not a.name else a)} in {users}"
                cells = {"old": words(sorted(lost)) or None, "new": words(sorted(gained)) or None}
                change = "changed" if lost and gained else "removed" if lost else "added"
                yield Change(change=change, what=what, subject=subject, evidence="inferred", **cells)


def _difference(old: Use, new: Use) -> tuple[frozenset[int | str], frozenset[int | str]]:
    lost, gained = old.items - new.items, new.items - old.items
    if lost and gained:
        return lost, gained
    return lost if new.is_complete else frozenset(), gained if old.is_complete else frozenset()


def _values(accesses: Sequence[MmioAccess], polls: Polls) -> Use:
    writes = [access for access in accesses if access.direction == "write"]
    values = frozenset(write.value for write in writes if write.value is not None)
    return Use(values, all(write.value is not None for write in writes))


def _forced(column: str) -> Reader:
    def read(accesses: Sequence[MmioAccess], polls: Polls) -> Use:
        writes = [access for access in accesses if access.direction == "write"]
        is_complete = all((one.bits_set or one.bits_cleared) and not one.bits_replaced for one in writes)
        return Use(_bits(getattr(write, column) for write in writes), is_complete)

    return read


def _tested(accesses: Sequence[MmioAccess], polls: Polls) -> Use:
    reads = [access for access in accesses if access.direction == "read" and access.address not in polls]
    masks = [read.bits_tested for read in reads if read.bits_tested != (1 << 8 * read.width) - 1]
    # A test in a loop is a poll only if the survey can tell that the loop waits for it.
    is_polled = any(access.address in polls for access in accesses)
    return Use(_bits(masks), len(masks) == len(reads) and all(masks) and not is_polled)


def _polled(accesses: Sequence[MmioAccess], polls: Polls) -> Use:
    reads = [access for access in accesses if access.direction == "read"]
    tests = [_test(polls[read.address]) if read.address in polls else None for read in reads]
    return Use(frozenset(filter(None, tests)), all(tests))


def _test(poll: MmioPoll) -> str | None:
    """One text for each meaning: `> 11` is `>= 12`, and of one bit, `== 1` is `!= 0`."""
    mask, comparison, value = poll.mask, str(poll.comparison), poll.value
    if mask is None or value is None:
        return None
    step = mask & -mask
    if comparison in (">", "<="):
        comparison, value = (">=" if comparison == ">" else "<"), value + 1
    if comparison in (">=", "<") and 0 < value <= step:
        comparison, value = ("!=" if comparison == ">=" else "=="), 0
    if mask == step and comparison in ("==", "!="):
        return f"bit {mask.bit_length() - 1} {'set' if (comparison == '==') == bool(value) else 'clear'}"
    masked = "" if mask in (_WHOLE, (1 << 8 * poll.width) - 1) else f"& {mask:#x} "
    return f"{masked}{comparison} {value:#x}"


def _bits(masks: Iterable[int | None]) -> frozenset[int]:
    return frozenset(bit for mask in masks if mask for bit in range(mask.bit_length()) if mask >> bit & 1)


def _listed(texts: Sequence[str]) -> str:
    more = [f"and {len(texts) - _MOST_LISTED} more"] if len(texts) > _MOST_LISTED else []
    return ", ".join([*texts[:_MOST_LISTED], *more])


def _value_words(values: Sequence[int | str]) -> str:
    return _listed([f"{value:#x}" for value in values])


def _bit_words(bits: Sequence[int | str]) -> str:
    mask = sum(1 << int(bit) for bit in bits)
    return f"{mask:#x} (bit {bits[0]})" if len(bits) == 1 else f"{mask:#x}" if bits else ""


def _poll_words(tests: Sequence[int | str]) -> str:
    return _listed([f"until {test}" for test in tests])


_USES: dict[str, tuple[Reader, Callable[[Sequence[int | str]], str]]] = {
    "value written": (_values, _value_words),
    "bits set": (_forced("bits_set"), _bit_words),
    "bits cleared": (_forced("bits_cleared"), _bit_words),
    "bits polled": (_polled, _poll_words),
    "bits tested": (_tested, _bit_words),
}


def _by_function(entry: Entry) -> dict[str | None, list[MmioAccess]]:
    found = defaultdict(list)
    for access in entry.register.accesses:
        found[access.function].append(access)
    return found


def _users(
    functions: Mapping[str | None, list[MmioAccess]], polls: Polls, read: Reader, items: Iterable[object]
) -> str:
    names = sorted(str(name) for name, own in functions.items() if not read(own, polls).items.isdisjoint(items))
    return names[0] + (f" and {len(names) - 1} more" if len(names) > 1 else "") if names else ""


def _label(entry: Entry) -> str:
    return entry.name or (f"{entry.place} of {entry.device_label}" if entry.device_label else entry.place)
