"""What changed in the use of a register that both images have: values written, bits set, cleared and tested, and polls.

One build may show a constant where another shows only that something is written. So a value counts as gone, or as
new, only if another has taken its place or the other image leaves no doubt.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from anefw import Change, MmioAccess, MmioPoll
from anefw_symbolic.diff.registers import Entry, alike_pairs, paired_entries
from anefw_symbolic.diff.side import Matches, Side, kind_of_change

_MOST_LISTED = 6
_WHOLE = 0xFFFFFFFF

Item = int | str
"""A value, the number of a bit, or the test of a poll."""


class RegisterUse(NamedTuple):
    """One kind of use, as the accesses of one register or of one function show it."""

    items: frozenset[Item]
    is_complete: bool
    """Whether no access could hide another."""


Polls = Mapping[int | None, MmioPoll]
"""By the address of the load, or of the call that leads to it."""
Reader = Callable[[Sequence[MmioAccess], Polls], RegisterUse]


class _RegisterVersion:
    """One image's register, with its accesses by function. A matched function goes by its old address."""

    def __init__(self, entry: Entry, device: list[Entry], polls: Polls, matched: Mapping[str | None, int]) -> None:
        self.entry = entry
        self._polls = polls
        self.functions: dict[int | str | None, list[MmioAccess]] = defaultdict(list)
        # The device may have several names, each with some of the accesses.
        namesakes = (other.register for other in device if other.register.offset == entry.register.offset)
        for access in (access for register in namesakes for access in register.accesses):
            self.functions[matched.get(access.function, access.function)].append(access)

    def use(self, read: Reader, functions: Iterable[int | str | None]) -> RegisterUse:
        return read([access for function in functions for access in self.functions[function]], self._polls)

    def users(self, read: Reader, items: frozenset[Item]) -> str:
        found = (own for key, own in self.functions.items() if self.use(read, [key]).items & items)
        names = sorted(str(own[0].function) for own in found)
        return names[0] + (f" and {len(names) - 1} more" if len(names) > 1 else "")


def use_changes(old: Side, new: Side, matches: Matches) -> Iterator[Change]:
    polls = [{poll.address: poll for poll in side.polls} for side in (old, new)]
    olds: dict[str | None, int] = {old.functions[a].name: a for a in matches}
    news: dict[str | None, int] = {new.functions[b].name: a for a, b in matches.items()}
    for before, after in paired_entries(old, new, matches):
        # A function in which only one image shows the device may use it in both.
        users = [{user for entry in entries for user in entry.users} for entries in (before, after)]
        pairs = {(b.register.offset, a.register.offset): (a, b) for a, b in alike_pairs(before, after)}
        for _, (a, b) in sorted(pairs.items()):
            versions = _RegisterVersion(a, before, polls[0], olds), _RegisterVersion(b, after, polls[1], news)
            yield from _changes(*versions, doubtful=users[0] ^ users[1])


def _changes(old: _RegisterVersion, new: _RegisterVersion, doubtful: set[int]) -> Iterator[Change]:
    in_both = [key for key, own in old.functions.items() if len(own) == len(new.functions.get(key, ()))]
    for what, (read, words) in _USES.items():
        lost, gained = _difference(old.use(read, old.functions), new.use(read, new.functions))
        lost &= old.use(read, old.functions.keys() - doubtful).items
        gained &= new.use(read, new.functions.keys() - doubtful).items
        # One function may change to a value that another has always written.
        for function in in_both:
            before, after = old.use(read, [function]).items, new.use(read, [function]).items
            if before - after and after - before:
                lost |= before - after
                gained |= after - before
        if lost or gained:
            register = _label(new.entry if new.entry.name or not old.entry.name else old.entry)
            yield Change(
                change=kind_of_change(lost, gained),
                what=what,
                subject=f"{register} in {new.users(read, gained) if gained else old.users(read, lost)}",
                old=words(sorted(lost)) or None,
                new=words(sorted(gained)) or None,
                evidence="inferred",
            )


def _difference(old: RegisterUse, new: RegisterUse) -> tuple[frozenset[Item], frozenset[Item]]:
    lost, gained = old.items - new.items, new.items - old.items
    if lost and gained:
        return lost, gained
    return lost if new.is_complete else frozenset(), gained if old.is_complete else frozenset()


def _values(accesses: Sequence[MmioAccess], polls: Polls) -> RegisterUse:
    writes = [access for access in accesses if access.direction == "write"]
    values = frozenset(write.value for write in writes if write.value is not None)
    return RegisterUse(values, all(write.value is not None for write in writes))


def _forced(column: str) -> Reader:
    def read(accesses: Sequence[MmioAccess], polls: Polls) -> RegisterUse:
        writes = [access for access in accesses if access.direction == "write"]
        is_complete = all((one.bits_set or one.bits_cleared) and not one.bits_replaced for one in writes)
        return RegisterUse(_bits(getattr(write, column) for write in writes), is_complete)

    return read


def _tested(accesses: Sequence[MmioAccess], polls: Polls) -> RegisterUse:
    reads = [access for access in accesses if access.direction == "read" and access.address not in polls]
    masks = [read.bits_tested for read in reads if read.bits_tested != (1 << 8 * read.width) - 1]
    # A test in a loop is a poll only if the survey can tell that the loop waits for it.
    is_polled = any(access.address in polls for access in accesses)
    return RegisterUse(_bits(masks), len(masks) == len(reads) and all(masks) and not is_polled)


def _polled(accesses: Sequence[MmioAccess], polls: Polls) -> RegisterUse:
    reads = [access for access in accesses if access.direction == "read"]
    tests = [_test(polls[read.address]) if read.address in polls else None for read in reads]
    return RegisterUse(frozenset(filter(None, tests)), all(tests))


def _test(poll: MmioPoll) -> str | None:
    """One text for each meaning: `> 11` is `>= 12`, and of one bit, `== 1` is `!= 0`."""
    mask = poll.mask
    comparison = str(poll.comparison)
    value = poll.value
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


def _value_words(values: Sequence[Item]) -> str:
    return _listed([f"{value:#x}" for value in values])


def _bit_words(bits: Sequence[Item]) -> str:
    mask = sum(1 << int(bit) for bit in bits)
    if not bits:
        return ""
    return f"{mask:#x} (bit {bits[0]})" if len(bits) == 1 else f"{mask:#x}"


def _poll_words(tests: Sequence[Item]) -> str:
    return _listed([f"until {test}" for test in tests])


_USES: dict[str, tuple[Reader, Callable[[Sequence[Item]], str]]] = {
    "value written": (_values, _value_words),
    "bits set": (_forced("bits_set"), _bit_words),
    "bits cleared": (_forced("bits_cleared"), _bit_words),
    "bits polled": (_polled, _poll_words),
    "bits tested": (_tested, _bit_words),
}


def _label(entry: Entry) -> str:
    return entry.name or (f"{entry.place} of {entry.device_label}" if entry.device_label else entry.place)
