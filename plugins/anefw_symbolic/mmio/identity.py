"""Tell which of the paths that reach devices lead to the same one, and give each device one name."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from anefw.code import Location, PointerPath
from anefw_symbolic.mmio.addresses import page_of
from anefw_symbolic.mmio.devices import Devices, Reach
from anefw_symbolic.mmio.origins import Origins
from anefw_symbolic.mmio.survey import Member, Survey, members
from anefw_symbolic.mmio.trails import Origin
from anefw_symbolic.mmio.uses import NEIGHBOURHOOD


class Device(NamedTuple):
    path: PointerPath
    """The page of an absolute address, or the path that reaches it most often."""
    function: int | None = None
    """Whose path that is, if it takes a function to tell it from others."""


class Position(NamedTuple):
    """Where in a device a pointer points."""

    device: Device
    offset: int
    strides: tuple[int, ...]


class Identities:
    """Pointers with one origin are one device.

    An origin is loose where the trail ends at a member of, say, a callback's argument. The member then stands in for
    the structure's type, as long as nothing suggests that two structures keep devices at that offset.
    """

    def __init__(self, origins: Origins, devices: Devices, surveys: Sequence[Survey], reached: Sequence[Reach]) -> None:
        self._is_ram = devices.is_ram
        uses = Counter(
            Origin.of(reach.survey.function.address, Location(target.pointer))
            for reach in reached
            for target in reach.targets
        )
        self._origins = {use: origins.of_device(use) for use in uses}
        self._groups: dict[Origin, set[Origin]] = {}
        """For each loose origin, all that are taken for the same device, loose or not."""
        stored = self._stored_devices(origins, surveys)
        by_member: dict[Member, list[Origin]] = defaultdict(list)
        for use in sorted(uses):
            if member := _member(use):
                by_member[member].append(use)
        for member, alike in by_member.items():
            if _varies_by_chip({device for _, device in stored[member]}):
                self._origins |= {use: frozenset({use}) for use in alike}
                stored[member] = {(function, None) for function, _ in stored[member]}
            for use in alike:
                self._join(self._origins[use])
        for member, alike in sorted(by_member.items()):
            self._join_namesakes(alike, stored[member])
        self._names = self._name(uses)

    def locate(self, function: int, path: PointerPath) -> set[Position]:
        """Each device that a pointer may be into."""
        return set(map(self._position, self._settled(Origin.of(function, Location(path)))))

    def _position(self, origin: Origin) -> Position:
        strides = origin.location.strides
        if origin.address is None:
            return Position(self._names[origin.root], origin.location.offset, strides)
        page = page_of(origin.address)
        return Position(Device(PointerPath.address(page)), origin.address - page, strides)

    def _stored_devices(
        self, origins: Origins, surveys: Sequence[Survey]
    ) -> dict[Member, set[tuple[int, Origin | None]]]:
        """By member, the functions that put a device's address in it, and that address."""
        reached = {origin.root for found in self._origins.values() for origin in found if origin.address is None}
        reached_members = {_member(use) for use in self._origins}
        stored: dict[Member, set[tuple[int, Origin | None]]] = defaultdict(set)
        for survey in surveys:
            function = survey.function.address
            for cell, value in survey.flows.stores:
                member = _member(Origin.of(function, Location(cell.content)))
                if member is None or member not in reached_members:
                    continue
                source = Origin.of(function, value)
                is_device = _is_marked(survey, value) or _is_base(origins, source)
                devices = (device for device in origins.of_device(source) if is_device or device.root in reached)
                # A list's poison, 0x100100, is stored at the offset where a UART keeps its base.
                stored[member] |= {(function, device) for device in devices if not self._is_ram(device)}
        return stored

    def _join_namesakes(self, uses: list[Origin], stores: set[tuple[int, Origin | None]]) -> None:
        """If one function alone fills the member, all its uses are of one structure, however far apart they lie."""
        is_one_structure = len({function for function, _ in stores}) == 1
        runs = [uses] if is_one_structure else _neighbours(uses)
        for run in runs:
            near = range(run[0].function - NEIGHBOURHOOD, run[-1].function + NEIGHBOURHOOD)
            assigned = {device for function, device in stores if device and (is_one_structure or function in near)}
            for kind in _kinds(run):
                self._join({origin for use in kind for origin in self._origins[use]}, assigned)

    def _join(self, origins: Iterable[Origin], assigned: Iterable[Origin] = ()) -> None:
        group = set()
        for origin in (*origins, *assigned):
            group |= self._groups.get(origin.root, {origin.root}) if _is_loose(origin) else {origin}
        if sum(not _is_loose(origin) for origin in group) <= 1:
            self._groups.update((origin, group) for origin in group if _is_loose(origin))

    def _settled(self, use: Origin) -> set[Origin]:
        return {
            min(self._groups[origin.root], key=_vagueness).moved(origin.location)
            if origin.root in self._groups
            else origin
            for origin in self._origins[use]
        }

    def _name(self, uses: Counter[Origin]) -> Mapping[Origin, Device]:
        """A device is called by the path that reaches it most often, and by a function too if that is not enough."""
        ways: dict[Origin, Counter[PointerPath]] = defaultdict(Counter)
        for use, times in uses.items():
            devices = self._settled(use)
            for device in devices:
                ways[device.root][device.path] += 0
                if devices == {device.root} and not device.is_shared and _member(use):
                    ways[device][use.path] += times
        names = {device: max(sorted(paths, key=str), key=paths.__getitem__) for device, paths in ways.items()}
        repeated = Counter(names.values())
        return {
            device: Device(path)
            if device.is_shared or (repeated[path] == 1 and members(path))
            else Device(device.path, device.function)
            for device, path in names.items()
        }


def _is_base(origins: Origins, pointer: Origin) -> bool:
    """Most constants that are stored are no addresses. Devices start on a page."""
    is_aligned = pointer.address is None or pointer.address == page_of(pointer.address)
    return is_aligned and any(source.is_device for source in origins.sources(pointer))


def _is_marked(survey: Survey, value: Location) -> bool:
    pointer = survey.pointers.get(value.pointer)
    return pointer is not None and pointer.mark is not None


def _varies_by_chip(values: set[Origin | None]) -> bool:
    """Venus sets `wrapper_base` to one of two offsets in its mapping. Its registers then count from the member."""
    known = [value for value in values if value and value.address is None]
    if any(1 in value.location.strides for value in known):
        return True  # Its offset in bytes is chosen at run time.
    return len(known) > 1 and len({value.root for value in known}) == 1


def _member(origin: Origin) -> Member | None:
    """`bases[0]` and `bases[i]` are one member."""
    path = members(origin.path)
    return path[-1]._replace(is_indexed=False) if path else None


def _is_loose(origin: Origin) -> bool:
    return not origin.is_shared and _member(origin) is not None


def _vagueness(origin: Origin) -> tuple[bool, Origin]:
    return _is_loose(origin), origin


def _neighbours(uses: list[Origin]) -> list[list[Origin]]:
    """Runs of uses with no long gap between their functions."""
    runs: list[list[Origin]] = []
    for use in uses:
        if not runs or use.function - runs[-1][-1].function > NEIGHBOURHOOD:
            runs.append([])
        runs[-1].append(use)
    return runs


def _kinds(uses: list[Origin]) -> Iterator[list[Origin]]:
    """All together, unless one function reaches the member through two members of one object."""
    holders: dict[tuple[int, PointerPath], set[Member]] = defaultdict(set)
    for use in uses:
        holders[use.function, use.path.holder.holder].update(members(use.path)[-2:-1])
    if all(len(found) < 2 for found in holders.values()):
        yield uses
        return
    by_holder: dict[tuple[Member, ...], list[Origin]] = defaultdict(list)
    for use in uses:
        by_holder[members(use.path)[-2:]].append(use)
    yield from (kind for ends, kind in by_holder.items() if len(ends) == 2)
