"""Where one function sends pointers: to its callees, into fields, and to the methods of objects it makes."""

from collections.abc import Iterator

from anefw import CodeImage
from anefw_symbolic.engine.algebra import linear
from anefw_symbolic.engine.places import Place, Places
from anefw_symbolic.engine.terms import Term, Value
from anefw_symbolic.engine.trace import Trace
from anefw_symbolic.mmio.survey import Flows, IndirectCall, Spot

_LARGEST_OFFSET = 1 << 28


class NumberedPlaces(Places):
    """Tells the results of two calls to one function apart, as `ioremap()` and `ioremap()#2`."""

    def __init__(self, image: CodeImage) -> None:
        super().__init__(image)
        self._calls: dict[str, dict[int, int]] = {}

    def path(self, base: Value) -> str:
        path = super().path(base)
        if not isinstance(base, Term) or base.op != "result":
            return path
        calls = self._calls.setdefault(path, {})
        number = calls.setdefault(base.info, len(calls) + 1)
        return path if number == 1 else f"{path}#{number}"


def flows(image: CodeImage, places: Places, trace: Trace) -> Flows:
    found = Flows(set(), set(), [])
    for call in trace.calls:
        if call.target in image.imports or call.site in trace.unresolved:
            continue
        arguments = tuple(
            (number, spot)
            for number, value in enumerate(call.arguments + call.others)
            for spot in _spots(places, value)
        )
        if isinstance(call.target, int):
            found.arguments.update((call.target, number, spot) for number, spot in arguments)
        elif call.site not in trace.tables:
            found.indirect.append(IndirectCall(call.site, tuple(_spots(places, call.target)), arguments))
    for access in trace.accesses:
        if access.is_write and access.width == 8:
            cells = [_spot(places, place) for place in places.of(access.address)]
            found.stores.update((cell, spot) for cell in cells for spot in _spots(places, access.value))
    return found


def _spots(places: Places, value: Value) -> Iterator[Spot]:
    for place in places.pointed_at(value):
        # Most argument registers hold only what an earlier instruction left in them.
        is_traceable = isinstance(place.base, int) or place.base.op in ("register", "load", "result")
        if is_traceable and abs(linear(place.displacement)[1]) < _LARGEST_OFFSET:
            yield _spot(places, place)


def _spot(places: Places, place: Place) -> Spot:
    strides = tuple(sorted({stride for group in place.strides.values() for stride in group}))
    if isinstance(place.base, int):
        return Spot("", place.base + place.offset, strides)
    return Spot(places.path(place.base), place.offset, strides)
