"""Choose the functions to survey.

Firmware and drivers are surveyed whole. Their pointers travel through tables, indirect calls and stores that only a
survey can follow, and code that uses a pointer as memory is evidence too.

A process reaches a device only through the system. So in a large program the survey starts from the calls that map,
access or send, from barriers and from the user's notes, and spreads to their callers, neighbours and callees.
"""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from anefw import AnalysisGap, CodeImage, Function
from anefw_symbolic.instructions import call_sites, read_code
from anefw_symbolic.mmio.imports import concerns_devices
from anefw_symbolic.mmio.uses import NEIGHBOURHOOD
from anefw_symbolic.sent.outline import orders_device_stores
from anefw_symbolic.sent.senders import MAX_WRAPPERS, is_transport

# In bytes of code. The survey of so much takes about ten seconds. Of flashrom's 200 kB, the part near its mappings
# holds under a third of the candidates.
_LARGEST_WHOLE_PROGRAM = 0x80000


def worth_surveying(image: CodeImage, functions: Sequence[Function]) -> Sequence[Function]:
    """Both lists are in address order."""
    if not image.is_hosted or sum(function.size for function in functions) <= _LARGEST_WHOLE_PROGRAM:
        return functions
    callers: dict[int, set[int]] = {}
    for target, sites in call_sites(image, functions).items():
        callers.setdefault(image.stubs.get(target, target), set()).update(site.address for site in sites)
    starts = _starts(image, functions, callers)
    chosen = set(starts)
    for _ in range(MAX_WRAPPERS):
        chosen |= {caller for callee in chosen for caller in callers.get(callee, ())}
    # A class keeps a mapping in a member, and its other methods lie near the one that maps.
    addresses = [function.address for function in functions]
    for start in starts:
        first = bisect_left(addresses, start - NEIGHBOURHOOD)
        chosen.update(addresses[first : bisect_left(addresses, start + NEIGHBOURHOOD)])
    chosen |= {callee for callee, own in callers.items() if not chosen.isdisjoint(own)}
    return [function for function in functions if function.address in chosen]


def passed_over(functions: Sequence[Function], surveyed: Sequence[Function]) -> Iterator[AnalysisGap]:
    """One gap for each run of functions that is left out."""
    kept = {function.address for function in surveyed}
    for (is_kept, _), group in groupby(functions, lambda function: (function.address in kept, function.section)):
        if not is_kept:
            run = list(group)
            yield AnalysisGap(
                function=run[0].name,
                address=run[0].address,
                size=sum(function.size for function in run),
                cause="passed over",
                detail=f"no mapping, accessor, barrier or send is near the {len(run)} functions from here on",
            )


def _starts(image: CodeImage, functions: Sequence[Function], callers: Mapping[int, set[int]]) -> set[int]:
    doors = [address for address, name in image.imports.items() if concerns_devices(name) or is_transport(name)]
    starts = {caller for callee in (*doors, *image.notes.accessors) for caller in callers.get(callee, ())}
    accepted = [address for address, note in image.notes.by_address("instruction").items() if note.verdict == "accept"]
    for function in functions:
        is_noted = any(0 <= address - function.address < function.size for address in accepted)
        if is_noted or orders_device_stores(read_code(image, function.address, function.size)):
            starts.add(function.address)
    return starts
