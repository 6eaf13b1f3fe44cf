"""Turn the trace of one function into its survey."""

from collections import defaultdict
from dataclasses import replace

from anefw import CodeImage, Function
from anefw_symbolic.engine.places import Places
from anefw_symbolic.engine.terms import Term, Value, mask, walk
from anefw_symbolic.engine.trace import Access, Trace
from anefw_symbolic.instructions import read_code
from anefw_symbolic.mmio import values
from anefw_symbolic.mmio.counts import loop_counts
from anefw_symbolic.mmio.flows import flows
from anefw_symbolic.mmio.imports import imported_accesses
from anefw_symbolic.mmio.pointers import LinuxHints, Pointers
from anefw_symbolic.mmio.survey import Site, Survey
from anefw_symbolic.mmio.targets import target
from anefw_symbolic.mmio.unrolled import roll_up


def survey(image: CodeImage, function: Function, trace: Trace, hints: LinuxHints | None) -> Survey:
    places = Places(image, (condition.value for condition in trace.conditions))
    trace = replace(trace, accesses=[*trace.accesses, *imported_accesses(image, trace)])
    pointers = Pointers(image, places, trace, hints)
    code = read_code(image, function.address, function.size)
    pointers.mark_guarded(function.address, code)
    callees = {call.site: call.target for call in reversed(trace.calls) if isinstance(call.target, int)}
    sites: dict[Access, Site] = {}
    for access in trace.accesses:
        reachable = [place for place in places.of(access.address) if pointers.may_be_device(place, access)]
        if reachable:
            targets = tuple(dict.fromkeys(target(image, places, place, access.width) for place in reachable))
            sites[access] = Site(access.site, access.instruction, access.block, access.is_write, access.width, targets)
            sites[access].callee = callees.get(access.site)
            sites[access].counts = loop_counts(trace, access, reachable[0])
    reads: dict[Value, list[Access]] = defaultdict(list)
    for access in trace.accesses:
        if not access.is_write:
            reads[access.value].append(access)
    if sites:
        _describe_writes(places, trace, sites, reads)
        _describe_tests(places, trace, sites, reads)
        roll_up(sites.values())
        pointers.note_volatile(trace, sites)
    sent = flows(image, places, trace, function.address, code)
    return Survey(function, list(sites.values()), pointers.by_path, pointers.written_fields, pointers.tables, sent)


def _reads_in(value: Value, reads: dict[Value, list[Access]]) -> list[tuple[Term, Access]]:
    terms = dict.fromkeys(walk(value, into_loads=False))
    return [(term, read) for term in terms for read in reads.get(term, ())]


def _describe_writes(places: Places, trace: Trace, sites: dict[Access, Site], reads: dict[Value, list[Access]]) -> None:
    for write in trace.accesses:
        if not write.is_write:
            continue
        site = sites.get(write)
        if site and isinstance(write.value, int):
            site.value = write.value & mask(8 * write.width)
        elif site:
            kept = {term for term, read in _reads_in(write.value, reads) if read.address == write.address}
            site.packed = values.packed(write.value, write.width, kept)
        for term, read in _reads_in(write.value, reads):
            source = sites.get(read)
            if site and source and source.targets == site.targets:
                site.change = site.change or values.change(write.value, term, write.width)
                source.feeds_change = True
            elif term is write.value:
                for end, other in ((site, read), (source, write)):
                    if end and len(found := places.of(other.address)) == 1:
                        end.copied_from = found[0].offset


def _describe_tests(places: Places, trace: Trace, sites: dict[Access, Site], reads: dict[Value, list[Access]]) -> None:
    for condition in trace.conditions:
        for term, read in _reads_in(condition.value, reads):
            site = sites.get(read)
            test = values.test_of(condition.value, term) if site else None
            if site is None or test is None:
                continue
            if test.mask is not None:
                site.tested = (site.tested or 0) | test.mask
            in_loop = read.block in condition.leaves or (condition.leaves and read.site == condition.site)
            if in_loop and not _moves(read.address, condition.leaves, read.site == condition.site):
                site.polls = tuple(dict.fromkeys((*site.polls, test)))


def _moves(address: Value, loop: frozenset[int], in_callee: bool) -> bool:
    """Whether the address depends on the loop, which then scans and does not poll."""
    heads = (
        term.info[0] if isinstance(term.info, tuple) else term.info
        for term in walk(address)
        if term.op in ("counter", "varying", "unknown")
    )
    return any(in_callee or head in loop for head in heads)
