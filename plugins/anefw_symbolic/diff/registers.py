"""The registers that were added, removed or moved. A register is known by how it is used, and by whom."""

from collections.abc import Hashable, Iterator, Mapping
from itertools import product
from typing import NamedTuple

from anefw import Change
from anefw_symbolic.diff.side import Matches, Side
from anefw_symbolic.registers.fields import masks
from anefw_symbolic.registers.fit import best_fit
from anefw_symbolic.registers.merge import ABSOLUTE, Register

_MIN_LIKENESS = 0.5
_STAYING_PUT = 0.35
"""How much better another register must fit than the one at the same offset."""


class Entry(NamedTuple):
    device: str
    register: Register
    name: str | None
    users: frozenset[int]
    """Its matched functions, by their old addresses."""
    manner: frozenset[Hashable]

    @property
    def place(self) -> str:
        return f"{self.register.offset:#x}" + "".join(f"[{stride:#x}]" for stride in reversed(self.register.strides))

    @property
    def subject(self) -> str:
        users = sorted(self.register.functions, key=lambda name: (name.startswith("sub_"), name))
        return self.name or f"{self.device_label or 'absolute'}, used by {users[0]}"

    @property
    def device_label(self) -> str:
        return next((access.device_name for access in self.register.accesses if access.device_name), self.device)


def paired_devices(old: Side, new: Side, matches: Matches) -> list[tuple[set[str], set[str]]]:
    """The keys of `Side.devices` that stand for one device, on each side. A set is empty if that side lacks it."""
    return _device_groups(*_both_entries(old, new, matches))


def paired_registers(old: Side, new: Side, matches: Matches) -> list[tuple[Entry, Entry]]:
    """The registers that both images have, whether they moved or not."""
    return [pair for device in paired_entries(old, new, matches) for pair in alike_pairs(*device)]


def paired_entries(old: Side, new: Side, matches: Matches) -> list[tuple[list[Entry], list[Entry]]]:
    """The registers of each device, on each side."""
    olds, news = _both_entries(old, new, matches)
    return [
        ([e for name in sorted(before) for e in olds[name]], [e for name in sorted(after) for e in news[name]])
        for before, after in _device_groups(olds, news)
    ]


def register_changes(old: Side, new: Side, matches: Matches) -> Iterator[Change]:
    devices = paired_entries(old, new, matches)
    everywhere = [[entry for device in devices for entry in device[side]] for side in (0, 1)]
    changes = [change for pair in devices for change in _compare(*pair, *everywhere)]
    yield from sorted(changes, key=lambda change: ("moved", "removed", "added", "unsure").index(change.change))


def _both_entries(old: Side, new: Side, matches: Matches) -> tuple[dict[str, list[Entry]], dict[str, list[Entry]]]:
    olds = _entries(old, {old.functions[a].name: a for a in matches})
    news = _entries(new, {new.functions[b].name: a for a, b in matches.items()})
    return olds, news


def _entries(side: Side, matched: Mapping[str, int]) -> dict[str, list[Entry]]:
    devices = {}
    for device, registers in side.devices.items():
        fit = best_fit(registers, side.specs, device == ABSOLUTE)
        names = {register: known.name_for(register.strides) for register, known in fit.named.items()} if fit else {}
        devices[device] = [
            Entry(
                device,
                register,
                next((one.register for one in register.accesses if one.register), names.get(register)),
                frozenset(matched[name] for name in register.functions if name in matched),
                _manner(register),
            )
            for register in registers
        ]
    return devices


def _manner(register: Register) -> frozenset[Hashable]:
    values = {("value", access.value) for access in register.accesses if access.value is not None}
    return frozenset({*register.directions, *register.strides, ("width", register.width), *masks(register), *values})


def _device_groups(olds: dict[str, list[Entry]], news: dict[str, list[Entry]]) -> list[tuple[set[str], set[str]]]:
    """Paths change with the compiler, so devices pair up by their offsets and users.

    One build may show as several devices what another shows as one. Each joins the device that it fits best.
    """
    traits = [
        {name: {trait for e in entries for trait in (e.register.offset, *e.users)} for name, entries in side.items()}
        for side in (olds, news)
    ]
    groups = [({name}, set[str]()) for name in olds] + [(set[str](), {name}) for name in news]
    scores = {
        (a, b): _overlap(traits[0][a], traits[1][b]) + (a == b)
        for a, b in product(olds, news)
        if (a == ABSOLUTE) == (b == ABSOLUTE)
    }
    for a, b in sorted(scores, key=lambda pair: (-scores[pair], pair)):
        first, second = next(g for g in groups if a in g[0]), next(g for g in groups if b in g[1])
        if first is second or not scores[a, b]:
            continue
        is_free = (not first[1], not second[0])
        theirs = (
            set().union(*(traits[1][name] for name in second[1])),
            set().union(*(traits[0][name] for name in first[0])),
        )
        is_part = any(
            free and _is_mostly_in(own, other)
            for free, own, other in zip(is_free, (traits[0][a], traits[1][b]), theirs, strict=True)
        )
        # Two groups that share a function's access to one offset are one device.
        is_part |= any(
            x.register.offset == y.register.offset and x.users & y.users for x, y in product(olds[a], news[b])
        ) and _is_mostly_in(*sorted((traits[0][a], traits[1][b]), key=len))
        if all(is_free) or is_part:
            groups = [g for g in groups if g not in (first, second)] + [(first[0] | second[0], first[1] | second[1])]
    return groups


def _is_mostly_in(part: set[int], whole: set[int]) -> bool:
    return 2 * len(part & whole) > len(part)


def alike_pairs(olds: list[Entry], news: list[Entry]) -> Iterator[tuple[Entry, Entry]]:
    """The registers of one device, each with the one that is most like it."""
    scores = {(a, b): score for a, b in product(olds, news) if (score := _likeness(a, b))}
    taken = set()
    for a, b in sorted(scores, key=lambda pair: -scores[pair]):
        if a not in taken and b not in taken:
            taken |= {a, b}
            yield a, b


def _compare(olds: list[Entry], news: list[Entry], all_olds: list[Entry], all_news: list[Entry]) -> Iterator[Change]:
    left, right = dict.fromkeys(olds), dict.fromkeys(news)
    for a, b in alike_pairs(olds, news):
        del left[a], right[b]
        if not _same_place(a, b):
            named = b if b.name and not a.name else a
            yield _change("unsure" if _may_be_same(a, b) else "moved", named, a, b)
    for a in (a for a in left if not _is_covered(a, news, right)):
        twin = next((b for b in all_news if _may_be_same(a, b)), None)
        yield _change("unsure" if twin else "removed", a, a, twin)
    for b in (b for b in right if not _is_covered(b, olds, left)):
        twin = next((a for a in all_olds if _may_be_same(a, b)), None)
        if twin not in left:
            yield _change("unsure" if twin else "added", b, twin, b)


def _may_be_same(a: Entry, b: Entry) -> bool:
    """Whether one function has both, at one offset or a whole element apart: an index need not start from 0."""
    distance = abs(a.register.offset - b.register.offset)
    strides = {*a.register.strides, *b.register.strides} - {a.register.width}
    return bool(a.users & b.users) and (distance == 0 or distance in strides)


def _likeness(a: Entry, b: Entry) -> float:
    likeness = (_overlap(a.users, b.users) + _overlap(a.manner, b.manner)) / 2
    if _same_place(a, b):
        return likeness + _STAYING_PUT
    is_alike = a.register.directions & b.register.directions and a.register.width == b.register.width
    return likeness if is_alike and a.users & b.users and likeness >= _MIN_LIKENESS else 0


def _same_place(a: Entry, b: Entry) -> bool:
    """Where one build fixes an index, it shows fewer strides."""
    strides = sorted((set(a.register.strides), set(b.register.strides)), key=len)
    return a.register.offset == b.register.offset and strides[0] <= strides[1]


def _is_covered(entry: Entry, others: list[Entry], unpaired: Mapping[Entry, None]) -> bool:
    """Whether the other build has it too, as an element of an array or under a second name for the device."""
    for other in others:
        indices = other.register.indices(entry.register.offset, entry.register.strides)
        if indices is None or other in unpaired or not entry.users <= other.users:
            continue
        if other.register.has(indices) or (entry.users and not any(other.register.counts.values())):
            return True
    return False


def _overlap(a: frozenset[Hashable] | set[int], b: frozenset[Hashable] | set[int]) -> float:
    return len(a & b) / len(a | b) if a or b else 0


def _change(change: str, about: Entry, old: Entry | None, new: Entry | None) -> Change:
    places = {"old": old and old.place, "new": new and new.place}
    return Change(change=change, what="register", subject=about.subject, evidence="inferred", **places)
