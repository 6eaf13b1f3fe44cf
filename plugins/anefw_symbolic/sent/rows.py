"""Follow the calls of each possible sender, and report the messages of those that are one."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from itertools import product
from typing import NamedTuple

from anefw import AnalysisGap, CodeImage, Finding, Function, MmioAccess
from anefw.code import contained
from anefw_symbolic.engine.budget import OutOfSteps
from anefw_symbolic.engine.terms import ARGUMENTS, Term
from anefw_symbolic.sent.findings import SentField
from anefw_symbolic.sent.layout import Layout, Span
from anefw_symbolic.sent.memory import HEADER_SIZE, Variable, constant_in
from anefw_symbolic.sent.outline import Outline
from anefw_symbolic.sent.runner import Send, SenderCode, SenderRunner, WrapperCall
from anefw_symbolic.sent.senders import MAX_WRAPPERS, CallGraph, Sender, senders

# A step is one instruction on one path.
_STEPS_PER_IMAGE = 500_000
"""With one more for each of its instructions."""

_Calls = tuple[WrapperCall, ...]


class _StepLimits(NamedTuple):
    per_function: int
    per_sender: int


# Most possible senders are none, and small callers soon show which are. All 27 calls in Venus take about 25,000 steps.
_TRIAL = _StepLimits(per_function=5_000, per_sender=20_000)
_FULL = _StepLimits(per_function=100_000, per_sender=400_000)


class _Followed(NamedTuple):
    sender: Sender
    sends: list[Send]
    layout: Layout | None
    """None if what it is given does not look like messages."""
    unfinished: list[WrapperCall]
    """The calls in functions whose steps ran out."""


def sent_messages(
    image: CodeImage,
    functions: Sequence[Function],
    dead_ends: Container[int],
    outlines: Iterable[Outline],
    found: Iterable[Finding],
) -> list[SentField | AnalysisGap]:
    """`found` has the accesses to device registers."""
    by_address = {function.address: function for function in functions}
    names = {**{function.address: function.name for function in functions}, **image.imports}
    writes = {one.address or 0 for one in found if isinstance(one, MmioAccess) and one.direction == "write"}
    graph = CallGraph(image, outlines, names)
    follower = _Follower(SenderCode(graph, by_address, dead_ends))
    starts = sorted(by_address)
    writers = {starts[bisect_right(starts, site) - 1] for site in writes}
    by_function = defaultdict(list)
    for sender in senders(graph, writes, writers):
        by_function[sender.message.function].append(sender)
    rows: list[SentField | AnalysisGap] = []
    for address, choices in by_function.items():
        with contained(rows.append, function=names[address], address=address, size=0, lost="its messages"):
            rows += follower.findings(choices, names)
    return rows


class _Follower:
    def __init__(self, code: SenderCode) -> None:
        self._code = code
        self._steps_left = _STEPS_PER_IMAGE + sum(function.size // 4 for function in code.functions.values())

    def findings(self, choices: Sequence[Sender], names: Mapping[int, str]) -> Iterator[SentField | AnalysisGap]:
        """The `choices` are arguments of one function. The message is the one that has the most ids."""
        best = max((self._follow(sender, _TRIAL) for sender in choices), key=_count_ids)
        if best.layout and best.unfinished:
            best = max(self._follow(best.sender, _FULL), best, key=_count_ids)
        if best.layout:
            yield from _rows(best, best.layout, names)
        elif self._steps_left <= 0:
            address = choices[0].message.function
            for frame in self._calls({address}, sorted(self._code.calls.callers[address])):
                yield _gap(frame, names, "the steps ran out before it was known whether this sends messages")

    def _follow(self, sender: Sender, budget: _StepLimits) -> _Followed:
        """Run its callers, and then theirs for as long as a message depends on what they are given."""
        callers = self._code.calls.callers
        reserve = max(self._steps_left - budget.per_sender, 0)
        sends: dict[int, list[Send] | None] = {}
        wrappers: set[int] = set()
        newest = {sender.message.function}
        for _ in range(MAX_WRAPPERS + 1):
            wrappers |= newest
            level = {caller for callee in newest for caller in callers[callee]} - {sender.message.function}
            outlined = set(filter(self._code.is_outlined, level))  # These can be run only as parts of their callers.
            for function in sorted(level - outlined, key=lambda address: (self._code.functions[address].size, address)):
                max_steps = min(budget.per_function, self._steps_left - reserve)
                sends[function] = self._run(function, sender, wrappers, max_steps)
            every = [send for own in sends.values() for send in own or ()]
            left_over = sum(send.given <= sender.message.position for send in every)
            if sender.basis == "transport" and 2 * left_over > len(every):
                return _Followed(sender, [], None, [])  # The import does not take so many arguments.
            layout = Layout.of(sender, every)
            if layout and not _mostly_has_id(every, layout):
                layout = None
            unsettled = [send for send in every if layout is None or not layout.ids(send)]
            newest = {send.frames[0].function for send in unsettled if _depends_on_caller(send)}
            newest = (newest | outlined) - wrappers
            if not newest:
                break
        unfinished = self._calls(wrappers, [function for function, own in sends.items() if own is None])
        return _Followed(sender, every, layout, unfinished)

    def _run(self, function: int, sender: Sender, wrappers: set[int], max_steps: int) -> list[Send] | None:
        runner = SenderRunner(self._code, sender.message, wrappers, max_steps)
        try:
            return runner.sends(function)
        except OutOfSteps:
            return None
        finally:
            self._steps_left -= runner.steps

    def _calls(self, callees: Container[int], functions: Iterable[int]) -> list[WrapperCall]:
        outlines = (self._code.calls.outlines[function] for function in functions)
        return [
            WrapperCall(one.function, site, callee)
            for one in outlines
            for site, callee in one.calls
            if callee in callees
        ]


def _count_ids(followed: _Followed) -> int:
    layout = followed.layout
    return len({number for send in followed.sends for number in layout.ids(send)}) if layout else 0


def _depends_on_caller(send: Send) -> bool:
    """Whether the message, or a field that may be its id, is an argument."""
    header = (send.data.get(at) for at in range(HEADER_SIZE))
    values = [send.pointer, *(byte.value for byte in header if isinstance(byte, Variable))]
    narrowed = [value.args[0] for value in values if isinstance(value, Term) and value.op == "and"]
    return any(value in ARGUMENTS for value in (*values, *narrowed))


def _by_call(every: Iterable[Send], layout: Layout) -> dict[WrapperCall, list[Send]]:
    """A message belongs to the innermost call that settles its id. If none does, it belongs to the outermost."""
    by_calls: dict[_Calls, list[Send]] = defaultdict(list)
    for send in every:
        by_calls[send.frames].append(send)
    settled = {calls for calls, sends in by_calls.items() if all(map(layout.ids, sends))}
    followed_up = {calls[start:] for calls in by_calls for start in range(1, len(calls))}
    by_frame: dict[WrapperCall, list[Send]] = defaultdict(list)
    for calls, sends in by_calls.items():
        is_settled_within = any(calls[start:] in settled for start in range(1, len(calls)))
        if not is_settled_within and (calls in settled or calls not in followed_up):
            by_frame[calls[0]] += sends
    return by_frame


def _mostly_has_id(every: Iterable[Send], layout: Layout) -> bool:
    """Where the id is an argument beside the message, a few payloads still have constants in one place."""
    calls = _by_call(every, layout).values()
    return 2 * sum(any(map(layout.ids, sends)) for sends in calls) >= len(calls)


def _rows(followed: _Followed, layout: Layout, names: Mapping[int, str]) -> Iterator[SentField | AnalysisGap]:
    for frame, sends in sorted(_by_call(followed.sends, layout).items()):
        yield from _fields(frame, sends, followed.sender, layout, names)
        if not all(map(layout.ids, sends)):
            yield _gap(frame, names, f"its id, at offset {layout.id.offset:#x}, is not known")
    for frame in followed.unfinished:
        yield _gap(frame, names, "the steps ran out")


def _fields(
    frame: WrapperCall, sends: Sequence[Send], sender: Sender, layout: Layout, names: Mapping[int, str]
) -> Iterator[SentField]:
    messages = defaultdict(list)
    for send in sends:
        for kind in product(layout.ids(send), layout.sizes(send)):
            messages[kind].append(send)
    for (number, length), alike in messages.items():
        for span in _without_overlaps({span for send in alike for span in layout.fields(send, length)}):
            values = {number} if span == layout.id else {constant_in(send.data, *span) for send in alike}
            yield SentField(
                evidence="inferred",
                function=names[frame.function],
                address=frame.site,
                sender=names[frame.callee],
                sender_address=frame.callee,
                id=number,
                length=length,
                offset=span.offset,
                width=span.width,
                value=values.pop() if len(values) == 1 else None,
                basis=sender.basis,
            )


def _without_overlaps(spans: Iterable[Span]) -> Iterator[Span]:
    """Paths may cut one message differently. The widest field at each place stands."""
    end = 0
    for span in sorted(spans, key=lambda span: (span.offset, -span.width)):
        if sum(span) > end:
            start = max(span.offset, end)
            end = sum(span)
            yield Span(start, end - start)


def _gap(frame: WrapperCall, names: Mapping[int, str], reason: str) -> AnalysisGap:
    return AnalysisGap(
        function=names[frame.function],
        address=frame.site,
        cause="message",
        detail=f"what it gives to {names[frame.callee]} was not worked out: {reason}",
    )
