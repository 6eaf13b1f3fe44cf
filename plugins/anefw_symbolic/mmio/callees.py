"""What each function does with its parameters and what it returns, as far as telling a mapping needs."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from anefw.code import Location
from anefw_symbolic.instructions import PAGE
from anefw_symbolic.mmio.survey import Flows, Result, Survey
from anefw_symbolic.mmio.trails import POINTER_SIZE, Origin


class Callees:
    def __init__(self, surveys: Sequence[Survey]) -> None:
        self._flows = {survey.function.address: survey.flows for survey in surveys}
        given_sizes = {argument for survey in surveys for argument in survey.flows.small_arguments}
        self._no_addresses = given_sizes | _dereferenced(self._flows)
        self.giving_memory = _giving_memory(surveys)
        """The functions whose results are mostly used as no device is: allocators, and getters of objects."""
        self.handing_out_pages = {survey.function.address for survey in surveys if _hands_out_pages(survey)}
        """The functions that pick free pages of a window, as Xen's `vm_alloc` does. Each result is another mapping."""

    def possible_addresses(self, caller: int, call: Result) -> Iterator[Origin]:
        """The arguments that could be physical: no caller puts a size there, and the callee reads nothing there."""
        for number, location in call.arguments:
            if call.callee >= 0 and (call.callee, number) not in self._no_addresses:
                yield Origin.of(caller, location)

    def returned(self, caller: int, call: Result) -> Iterator[Origin]:
        """What the callee returns, with this call's arguments in place of its parameters."""
        callee = self._flows.get(call.callee, Flows())
        # `p->mapped = map(p->physical); return p->mapped;` returns what it has just stored.
        stored = (
            value.moved(location.offset, location.strides)
            for location in callee.returned
            if location.pointer.steps
            for cell, value in callee.stores
            if cell.content == location.pointer
        )
        for location in sorted({*callee.returned, *stored}):
            if location.pointer.root != "register":
                yield Origin.of(call.callee, location)
                continue
            for number, argument in call.arguments:
                if number == location.pointer.number:
                    yield Origin.of(caller, _rebased(location, argument))


def _rebased(location: Location, argument: Location) -> Location:
    """A location that starts from a parameter, as the caller who gives that argument names it."""
    for step in location.pointer.steps:
        argument = Location(argument.moved(step.offset, (POINTER_SIZE,) if step.is_indexed else ()).content)
    return argument.moved(location.offset, location.strides)


def _hands_out_pages(survey: Survey) -> bool:
    """A function that only computes the address of a device's nth page calls nothing, to search or to lock."""
    returns_page = any(location.strides == (PAGE,) for location in survey.flows.returned)
    return returns_page and bool(survey.flows.arguments)


def _giving_memory(surveys: Sequence[Survey]) -> set[int]:
    used: Counter[int] = Counter()
    as_memory: Counter[int] = Counter()
    for survey in surveys:
        accessed = {target.pointer for site in survey.sites for target in site.targets}
        for path, call in survey.flows.results.items():
            pointer = survey.pointers.get(path)
            if pointer and call.callee >= 0 and (pointer.is_memory or path in accessed):
                used[call.callee] += 1
                as_memory[call.callee] += pointer.is_memory
    return {callee for callee, count in used.items() if 2 * as_memory[callee] > count}


def _dereferenced(flows: dict[int, Flows]) -> set[tuple[int, int]]:
    """The parameters, as function and number, that are accessed through: there, or by a callee."""
    passed_from: dict[tuple[int, int], list[tuple[int, int]]] = defaultdict(list)
    for caller, own in flows.items():
        for callee, number, location in own.arguments:
            if location.pointer.argument is not None:
                passed_from[callee, number].append((caller, location.pointer.argument))
    found = {(function, number) for function, own in flows.items() for number in own.dereferenced}
    pending = list(found)
    while pending:
        new = set(passed_from[pending.pop()]) - found
        found |= new
        pending += new
    return found
