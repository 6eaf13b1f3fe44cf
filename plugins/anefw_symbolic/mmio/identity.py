"""Tell which of the paths that reach devices lead to the same one, and give each device one name."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from anefw_symbolic.instructions import PAGE
from anefw_symbolic.mmio.devices import NEIGHBOURHOOD, Reach
from anefw_symbolic.mmio.origins import Origin, Origins
from anefw_symbolic.mmio.survey import Spot, Survey
from anefw_symbolic.mmio.targets import steps


class Identities:
    """Pointers with one origin are one device.

    An origin is loose where the trail ends at a field of, say, a callback's argument. The field then stands in for
    the structure's type, as long as nothing suggests that two structures keep devices at that offset.
    """

    def __init__(self, origins: Origins, surveys: Sequence[Survey], reached: Sequence[Reach]) -> None:
        uses = Counter(
            Origin(reach.survey.function.address, Spot(target.pointer)) for reach in reached for target in reach.targets
        )
        self._origins = {use: origins.of_device(use) for use in uses}
        self._groups: dict[Origin, set[Origin]] = {}
        """For each loose origin, all that are taken for the same device, loose or not."""
        through_fields = sorted((use for use in uses if _field(use)), key=lambda use: (_field(use), use))
        for use in through_fields:
            self._join(self._origins[use])
        stored = self._stored_devices(origins, surveys)
        for alike in _neighbours(through_fields):
            near = range(_place(alike[0]) - NEIGHBOURHOOD, _place(alike[-1]) + NEIGHBOURHOOD)
            assigned = {device for function, device in stored[_field(alike[0])] if function in near}
            for kind in _kinds(alike):
                self._join({origin for use in kind for origin in self._origins[use]}, assigned)
        self._names = self._name(uses, {survey.function.address: survey.function.name for survey in surveys})

    def locate(self, function: int, path: str) -> set[Spot]:
        """Each device that a pointer may be into, by name, with the place of the pointer in it."""
        return {
            origin.spot._replace(path=self._names[_root(origin)])
            if origin.spot.path
            else Spot(hex(origin.spot.offset // PAGE * PAGE), origin.spot.offset % PAGE, origin.spot.strides)
            for origin in self._settled(Origin(function, Spot(path)))
        }

    def _stored_devices(self, origins: Origins, surveys: Sequence[Survey]) -> dict[str, set[tuple[int, Origin]]]:
        """By field, the functions that put a device's address in it, and that address."""
        reached = {_root(origin) for found in self._origins.values() for origin in found if origin.spot.path}
        stored = defaultdict(set)
        for survey in surveys:
            function = survey.function.address
            for cell, value in survey.flows.stores:
                pointer = survey.pointers.get(value.path or hex(value.offset))
                for origin in origins.of_device(Origin(function, value)):
                    if _root(origin) in reached or (pointer and pointer.mark):
                        stored[hex(cell.offset)].add((function, origin))
        return stored

    def _join(self, origins: Iterable[Origin], assigned: Iterable[Origin] = ()) -> None:
        group = set()
        for origin in (*origins, *assigned):
            group |= self._groups.get(_root(origin), {_root(origin)}) if _is_loose(origin) else {origin}
        if sum(not _is_loose(origin) for origin in group) <= 1:
            self._groups.update((origin, group) for origin in group if _is_loose(origin))

    def _settled(self, use: Origin) -> set[Origin]:
        return {
            min(self._groups[_root(origin)], key=_vagueness).moved(origin.spot)
            if _root(origin) in self._groups
            else origin
            for origin in self._origins[use]
        }

    def _name(self, uses: Counter[Origin], functions: dict[int, str]) -> dict[Origin, str]:
        """A device is called by the path that reaches it most often, and by a function too if that is not enough."""
        ways: dict[Origin, Counter[str]] = defaultdict(Counter)
        for use, times in uses.items():
            devices = self._settled(use)
            for device in devices:
                ways[_root(device)][device.spot.path] += 0
                if devices == {_root(device)} and device.function is not None and _field(use):
                    ways[device][use.spot.path] += times
        names = {device: max(sorted(paths), key=paths.__getitem__) for device, paths in ways.items()}
        repeated = Counter(names.values())
        return {
            device: name
            if device.function is None or (repeated[name] == 1 and steps(name))
            else f"{device.spot.path} in {functions[device.function]}"
            for device, name in names.items()
        }


def _root(origin: Origin) -> Origin:
    return Origin(origin.function, Spot(origin.spot.path))


def _place(origin: Origin) -> int:
    return origin.function or 0


def _field(origin: Origin) -> str:
    return next(reversed(steps(origin.spot.path)), "")


def _is_loose(origin: Origin) -> bool:
    return origin.function is not None and bool(_field(origin))


def _vagueness(origin: Origin) -> tuple[bool, int, Spot]:
    return _is_loose(origin), _place(origin), origin.spot


def _neighbours(uses: list[Origin]) -> list[list[Origin]]:
    """Runs of uses of one field, with no long gap between their functions."""
    runs: list[list[Origin]] = []
    for use in uses:
        if not runs or _field(use) != _field(runs[-1][-1]) or _place(use) - _place(runs[-1][-1]) > NEIGHBOURHOOD:
            runs.append([])
        runs[-1].append(use)
    return runs


def _kinds(uses: list[Origin]) -> Iterator[list[Origin]]:
    """All together, unless one function reaches the field through two members of one object."""
    holders: dict[tuple[int | None, str], set[str]] = defaultdict(set)
    for use in uses:
        holders[use.function, use.spot.path.rsplit("->", 2)[0]].update(steps(use.spot.path)[-2:-1])
    if all(len(members) < 2 for members in holders.values()):
        yield uses
        return
    by_member: dict[tuple[str, ...], list[Origin]] = defaultdict(list)
    for use in uses:
        by_member[steps(use.spot.path)[-2:]].append(use)
    yield from (kind for ends, kind in by_member.items() if len(ends) == 2)
