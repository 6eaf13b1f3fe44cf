"""Improve the best layout by local search: borrow its rivals' fields, and try known registers in unexplained ones."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

from anefw import isa
from anefw.spec import Register
from anefw_infer.checking import Checker
from anefw_infer.layout import Entry, Layout
from anefw_infer.like.choosing import Known, Rival
from anefw_infer.probes import Home, Probe

_MOST_GUESSES = 600


class _Change(NamedTuple):
    apply: Callable[[Layout], Layout | None]
    has_witness: bool
    """Then it is enough that it does no harm. A guess must make more probes right."""


def repaired(ranked: Sequence[Rival], knowns: Sequence[Known], checker: Checker) -> Rival:
    best, *others = ranked
    if best.layout.names and _is_sound(best):
        return best
    # A rival that gets under half as many right is no witness.
    witnesses = [other.layout for other in others if 2 * other.score[0] >= best.score[0] > 0]
    for change in chain(_loans(best, witnesses), islice(_guesses(best, knowns), _MOST_GUESSES)):
        layout = change.apply(best.layout)
        if layout and (change.has_witness or _mends_any(best, layout, checker)):
            trial = best._replace(layout=layout).checked(checker)
            is_fuller = change.has_witness and trial.score >= best.score and _extent(layout) > _extent(best.layout)
            best = trial if trial.score[0] > best.score[0] or is_fuller else best
    return best


def _failing(rival: Rival) -> list[Probe]:
    return [p for p, verdict in zip(rival.probes, rival.verdicts, strict=True) if verdict in ("wrong", "refused")]


def _mends_any(best: Rival, layout: Layout, checker: Checker) -> bool:
    """A quick test, on the smallest failing probe of each operation."""
    by_size = sorted(_failing(best), key=lambda probe: -sum(tensor.size for tensor in probe.tensors))
    probes = list({str(probe.parameters.get("op")): probe for probe in by_size}.values())
    return "right" in best._replace(layout=layout, probes=probes).checked(checker).verdicts


def _is_sound(rival: Rival) -> bool:
    return set(rival.verdicts) <= {"right", "unchecked"}


def _extent(layout: Layout) -> tuple[int, int]:
    return len(_placed(layout)), sum(map(len, layout.entries.values()))


def _loans(best: Rival, witnesses: Sequence[Layout]) -> Iterator[_Change]:
    for borrow in (_with_free_fields, _with_register):
        for other in witnesses:
            homes = (home for home in sorted(other.entries) if not home.in_header and not other.array_at(home))
            yield from (
                _Change(partial(borrow, other=other, home=home), True)
                for home in homes
                if not best.layout.array_at(home)
            )


def _guesses(best: Rival, knowns: Sequence[Known]) -> Iterator[_Change]:
    """Each known register that has found no place, in each that a failing probe writes and that has no role."""
    homes = {Home(address) for probe in _failing(best) for task in probe.tasks for address in task.layout.addresses}
    placed = _placed(best.layout)
    registers = {register.name: register for known in knowns for register in known.spec.registers.values()}
    for home in (home for home in sorted(homes) if not _roles(best.layout, home) and not best.layout.array_at(home)):
        for register in registers.values():
            roles = {field.role for field in register.fields if field.role}
            if roles and placed.isdisjoint(roles) and "[" not in register.name:
                yield _Change(partial(_tried, register=register, home=home), False)


def _roles(layout: Layout, home: Home) -> set[str]:
    return {entry.role for entry in layout.entries.get(home, ()) if entry.role}


def _placed(layout: Layout) -> set[str]:
    return {role for home in layout.entries for role in _roles(layout, home)}


def _with_entries(layout: Layout, home: Home, entries: Sequence[Entry], reset: int | None) -> Layout:
    """They take the place of those with their roles or their bits."""
    roles, mask = {entry.role for entry in entries if entry.role}, sum(entry.mask for entry in entries)
    changed = copy(layout)
    changed.entries = defaultdict(list)
    for place, old in layout.entries.items():
        changed.entries[place] = [e for e in old if e.role not in roles and not (place == home and e.mask & mask)]
    changed.entries[home] += map(copy, entries)
    changed.assumed = {role: value for role, value in layout.assumed.items() if role not in roles}
    changed.lost = layout.lost - roles
    if reset is not None:
        changed.resets = layout.resets | {home: layout.resets.get(home, reset) & ~mask | reset & mask}
    return changed


def _with_free_fields(layout: Layout, other: Layout, home: Home) -> Layout | None:
    """With those of a rival's fields in one register that are new here, and lie in free bits."""
    names = {(e.model.register, e.name) for found in layout.entries.values() for e in found if e.model}
    placed, taken = _placed(layout), layout.taken(home)
    entries = [e for e in other.entries[home] if not e.mask & taken and e.role not in placed]
    entries = [e for e in entries if e.model and (e.model.register, e.name) not in names]
    tenants = {entry.model.register for entry in layout.entries.get(home, ()) if entry.model}
    entries = [e for e in entries if not e.is_guess or (e.model and tenants <= {e.model.register})]
    return _with_entries(layout, home, entries, other.resets.get(home)) if entries else None


def _with_register(layout: Layout, other: Layout, home: Home) -> Layout | None:
    """With a rival's whole register. A role that this displaces goes where the rival has it, and so on."""
    if not {entry.role for entry in other.entries[home] if entry.role and not entry.is_guess} - _roles(layout, home):
        return None
    before, waiting, done = _placed(layout), [home], set()
    while waiting:
        done.add(home := waiting.pop())
        layout = _with_entries(layout, home, other.entries[home], other.resets.get(home))
        lost = before - _placed(layout)
        waiting = [
            one for one in other.entries if one not in done and not other.array_at(one) and _roles(other, one) & lost
        ]
    return layout


def _tried(layout: Layout, register: Register, home: Home) -> Layout | None:
    """With a known register here. Tasks that leave it out keep the values that were assumed for them."""
    reset = register.reset or 0
    for field in register.fields:
        if field.role in layout.assumed:
            try:
                reset = isa.with_field(field, reset, layout.assumed[field.role])
            except ValueError:
                return None
    entries = [Entry.of(field, "it makes more probes compute what they should") for field in register.fields]
    return _with_entries(layout, home, entries, reset)
