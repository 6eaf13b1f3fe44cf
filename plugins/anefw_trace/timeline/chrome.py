"""Write Chrome's Trace Event Format: a process for each source's clock, and a thread for each kind of event."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, groupby
from pathlib import Path
from typing import Any, NamedTuple

from anefw import MmioAccess, write_file
from anefw.isa import field_bits
from anefw.spec import Register
from anefw_trace.timeline.clocks import Clock, Placed
from anefw_trace.timeline.energy import Meter

_OPENING = '{"displayTimeUnit": "ns", "traceEvents": ['


class _Mark(NamedTuple):
    clock: Clock
    track: str
    record: dict[str, Any]


def write(sources: Sequence[Placed], path: Path) -> dict[str, int]:
    """Return the number of events under each title."""
    counts: Counter[str] = Counter()
    records = enumerate(_records(sources, counts))
    lines = (("," if position else "") + "\n" + json.dumps(record) for position, record in records)
    write_file(path, chain([_OPENING], lines, ["\n]}\n"]))
    return counts


def _records(sources: Sequence[Placed], counts: Counter[str]) -> Iterator[dict[str, Any]]:
    meters = [Meter(placed) for placed in sources if placed.source.power]
    processes: dict[tuple[int, Clock], int] = {}
    threads: dict[tuple[int, str], int] = {}
    for position, placed in enumerate(sources):
        aligned = [meter for meter in meters if placed.is_aligned or meter.log.is_aligned]
        for marks in (_events(placed, aligned), _accesses(placed), _power(placed)):
            for clock, track, record in marks:
                title = placed.source.name + clock.caveat
                if not (pid := processes.get((position, clock))):
                    pid = processes[position, clock] = len(processes) + len(threads) + 1
                    yield {"ph": "M", "name": "process_name", "pid": pid, "args": {"name": title}}
                if not (tid := threads.get((pid, track))):
                    tid = threads[pid, track] = len(processes) + len(threads) + 1
                    yield {"ph": "M", "name": "thread_name", "pid": pid, "tid": tid, "args": {"name": track}}
                counts[title] += 1
                yield record | {"pid": pid, "tid": tid}


def _when(placed: Placed, time: float | None, unit: str | None, seq: int | None) -> tuple[Clock, float]:
    count = (seq or 0) if time is None else time
    clock = placed.clock(None if time is None else unit or "counts", count)
    return clock, clock.microseconds(count)


def _events(placed: Placed, meters: Sequence[Meter]) -> Iterator[_Mark]:
    lanes: dict[tuple[Clock, str], list[list[float]]] = defaultdict(list)
    for event in sorted(placed.source.events, key=lambda event: (event.start_time or 0, event.seq)):
        clock, start = _when(placed, event.start_time, event.time_unit, event.seq)
        args: dict[str, Any] = {"seq": event.seq, "details": event.details}
        record = {"name": event.name, "cat": event.category, "ts": start, "args": args}
        if event.start_time is None or event.start_time == event.end_time:
            yield _Mark(clock, event.category, record | {"ph": "i", "s": "t"})
            continue
        end = math.inf if event.end_time is None else clock.microseconds(event.end_time)
        if clock.rate:
            for meter in meters:
                log = f" ({meter.log.source.name})" if len(meters) > 1 else ""
                args |= {f"{rail}_mJ{log}": energy for rail, energy in meter.millijoules(start, end).items()}
        lane = _lane(lanes[clock, event.category], start, end)
        shape = {"ph": "B"} if event.end_time is None else {"ph": "X", "dur": round(end - start, 3)}
        yield _Mark(clock, f"{event.category} {lane + 1}" if lane else event.category, record | shape)


def _lane(lanes: list[list[float]], start: float, end: float) -> int:
    """The spans of one thread must nest. Each lane is the ends of its open spans, outermost first."""
    for number, ends in enumerate(lanes):
        while ends and ends[-1] <= start:
            ends.pop()
        if not ends or end <= ends[-1]:
            ends.append(end)
            return number
    lanes.append([end])
    return len(lanes) - 1


def _accesses(placed: Placed) -> Iterator[_Mark]:
    spec = placed.source.spec
    registers = {register.name: register for register in spec.mmio.values()} if spec else {}
    for access in placed.source.accesses():
        clock, time = _when(placed, access.time, access.time_unit, access.seq)
        name = access.register or _place(access)
        args = _access_args(access, registers.get(name))
        record = {"ph": "i", "s": "t", "name": f"{access.direction} {name}", "cat": "mmio", "ts": time, "args": args}
        yield _Mark(clock, "registers", record)


def _place(access: MmioAccess) -> str:
    # A tracer's name is a device too, but an offset of 0 from an address says nothing of the place in it.
    if access.base_address is not None and not access.offset:
        return hex(access.base_address)
    base = access.device if access.origin == "traced" else access.base
    return f"{base}{access.offset:+#x}" if access.offset is not None else access.base


def _access_args(access: MmioAccess, register: Register | None) -> dict[str, Any]:
    """Wide numbers are text, since viewers read JSON's numbers as doubles."""
    numbers = {"value": access.value, "offset": access.offset, "pc": access.address}
    args: dict[str, Any] = {
        **{name: hex(number) for name, number in numbers.items() if number is not None},
        "base": access.base,
        "width": access.width,
        "line" if access.origin == "traced" else "seq": access.seq,
        "function": access.function,
        "repeats": access.repeats,
        "made_up": bool(access.made_up) or None,
    }
    if register and access.value is not None:
        args["fields"] = {field.name: field_bits(field, access.value) for field in register.fields} or None
    return {name: value for name, value in args.items() if value is not None}


def _power(placed: Placed) -> Iterator[_Mark]:
    for number, group in groupby(placed.source.power, key=lambda sample: sample.sample):
        samples = list(group)
        first = samples[0]
        clock, start = _when(placed, first.start_seconds, "s", number)
        for sample in samples:
            counter = {"ph": "C", "name": f"{sample.rail} power", "ts": start, "args": {"mW": sample.milliwatts}}
            yield _Mark(clock, "samples", counter | {"cat": "power"})
        if first.start_seconds is not None and first.seconds is not None:
            duration = round(clock.microseconds(first.start_seconds + first.seconds) - start, 3)
            args = {f"{sample.rail}_mJ": sample.millijoules for sample in samples} | {"date": first.timestamp}
            span = {"ph": "X", "name": f"sample {number}", "cat": "power", "ts": start, "dur": duration, "args": args}
            yield _Mark(clock, "samples", span)
