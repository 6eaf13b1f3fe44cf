"""Where one function sends pointers: to its callees, into fields, and back to its callers."""

from collections import defaultdict
from collections.abc import Sequence

from anefw import CodeImage
from anefw.arm64 import Instruction
from anefw_symbolic.engine.places import Places
from anefw_symbolic.engine.terms import ARGUMENTS, Term, Value
from anefw_symbolic.engine.trace import Call, Trace
from anefw_symbolic.instructions import PAGE
from anefw_symbolic.mmio.imports import virtual_method
from anefw_symbolic.mmio.survey import Arguments, Flows, IndirectCall, Result

# A function that maps takes the physical address first, or after an object or a kind of memory.
_LEADING_ARGUMENTS = 2
_SMALL_NUMBERS = range(1, 16 * PAGE)


def flows(image: CodeImage, places: Places, trace: Trace, start: int, code: Sequence[Instruction]) -> Flows:
    found = Flows()
    for access in trace.accesses:
        bases = (place.base for place in places.of(access.address))
        found.dereferenced.update(ARGUMENTS.index(base) for base in bases if base in ARGUMENTS)
        if access.is_write and access.width == 8:
            cells = [places.location_of(place) for place in places.of(access.address)]
            found.stores.update((cell, value) for cell in cells for value in places.locations(access.value))
    for value in trace.returned:
        found.returned.update(places.locations(value))
    for call in trace.calls:
        if call.target not in image.imports and call.site not in trace.unresolved:
            _note_arguments(found, places, call, is_table=call.site in trace.tables)
    given = {
        call: _freshly_given(call, before) for before, call in zip([None, *trace.calls], trace.calls, strict=False)
    }
    by_site: dict[int, list[Call]] = defaultdict(list)
    for call, arguments in given.items():
        by_site[call.site].append(call)
        if isinstance(call.target, int):
            found.small_arguments.update((call.target, number) for number, value in arguments if _is_small(value))
    for result in places.results:
        # A callee that was followed may hand on the result of its own callee. The call in sight then stands for it.
        calls = by_site[result.info]
        for call in sorted(calls, key=lambda call: call.target != result.args[0])[:1]:
            path = places.path(result)
            name = image.imports.get(path.number) or virtual_method(code, (call.site - start) // 4) or ""
            callee = call.target if isinstance(call.target, int) else -1
            found.results[path] = Result(callee, name, _numbered(places, given[call]))
    return found


def _note_arguments(found: Flows, places: Places, call: Call, *, is_table: bool) -> None:
    arguments = _numbered(places, list(enumerate(call.arguments + call.others)))
    if isinstance(call.target, int):
        found.arguments.update((call.target, number, location) for number, location in arguments)
    elif not is_table:
        found.indirect.append(IndirectCall(call.site, tuple(places.locations(call.target)), arguments))


def _freshly_given(call: Call, before: Call | None) -> list[tuple[int, Value]]:
    """The leading arguments, without what is only left over from the call before. That call replaced x0."""
    leading = enumerate(call.arguments[:_LEADING_ARGUMENTS])
    return [
        (number, value) for number, value in leading if not (number and before and before.arguments[number] == value)
    ]


def _is_small(value: Value) -> bool:
    return not isinstance(value, Term) and value in _SMALL_NUMBERS


def _numbered(places: Places, arguments: list[tuple[int, Value]]) -> Arguments:
    return tuple((number, location) for number, value in arguments for location in places.locations(value))
