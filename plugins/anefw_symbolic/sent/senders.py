"""Which functions may send what they are given. A constructor, an `ioctl` or a hash also takes a filled structure.

So a function counts only if one of these rules shows that the bytes leave the processor.

| Rule            | The function                                          | Needed by                           |
|-----------------|-------------------------------------------------------|-------------------------------------|
| `_copies_out`   | copies the buffer whole, and writes a device register | Venus's ring, and a mailbox's FIFO  |
|                 | or has a barrier for devices                          | a ring that the firmware polls      |
| `_hands_over`   | writes the buffer's address to a device register      | a mailbox that takes only addresses |
| `is_transport`  | is an import, and its name says that it sends         | MediaTek's codecs, Qualcomm's audio |
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from anefw import CodeImage
from anefw_symbolic.sent.findings import SenderBasis
from anefw_symbolic.sent.outline import MESSAGE_POSITIONS, Forward, Length, Outline, Parameter

MAX_WRAPPERS = 3
"""How many functions may lie between the one that builds a message and the one that sends it."""

_COPY_NAMES = re.compile(r"_*(memcpy|memmove)(_chk|_toio)?|__iowrite(32|64)_copy(_full)?")
_FILL_NAMES = re.compile(r"_*memset(_chk)?")
_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_SENDS = frozenset({"send", "transmit", "xmit"})
_MAILBOXES = frozenset({"mailbox", "mbox", "ipi", "rpmsg"})
_COMMANDS = frozenset({"command", "cmd"})
_WRITES = frozenset({"write", "post", "put"})
_QUEUES = frozenset({"queue", "enqueue"})
_MESSAGES = frozenset({"message", "msg"})
_SOURCE = 1
"""The position of the source among the arguments of `memcpy`."""


class Sender(NamedTuple):
    message: Parameter
    basis: SenderBasis
    length: Length | None
    """None if its code does not say."""
    needs_length: bool = False
    """Whether it counts only if its messages have lengths. Much else is "sent": events, signals and objects."""


class CallGraph:
    """The outlines of one image, joined."""

    def __init__(self, image: CodeImage, outlines: Iterable[Outline], names: Mapping[int, str]) -> None:
        self.image = image
        self.outlines = {one.function: one for one in outlines}
        self.callers: dict[int, set[int]] = defaultdict(set)
        self.forwarded_to: dict[Parameter, list[tuple[int, Forward]]] = defaultdict(list)
        self._buffers: set[Parameter] = set()
        for one in self.outlines.values():
            self._buffers |= one.buffers
            for _, callee in one.calls:
                self.callers[callee].add(one.function)
            for forward in one.forwards:
                self.forwarded_to[forward.to].append((one.function, forward))
        self.copiers = self._with_role("copy", _COPY_NAMES, names)
        self.fillers = self._with_role("fill", _FILL_NAMES, names)

    def _with_role(self, role: str, pattern: re.Pattern[str], names: Mapping[int, str]) -> set[int]:
        by_name = {address for address, name in names.items() if pattern.fullmatch(name)}
        return by_name | {one.function for one in self.outlines.values() if one.role == role}

    def is_given_buffer(self, parameter: Parameter, depth: int = MAX_WRAPPERS) -> bool:
        if parameter in self._buffers:
            return True
        sources = {Parameter(caller, forward.argument) for caller, forward in self.forwarded_to.get(parameter, ())}
        return depth > 0 and any(self.is_given_buffer(source, depth - 1) for source in sources)


def senders(graph: CallGraph, register_writes: Collection[int], writers: Collection[int]) -> list[Sender]:
    """`register_writes` are the sites that write to devices, and `writers` the functions that have one."""
    found = {
        sender.message: sender
        for sender in (*_hands_over(graph, register_writes), *_copies_out(graph, writers), *_transports(graph))
    }
    # A wrapper is run as a part of its callers, so that all the messages of one sender are seen together.
    wrappers = {
        Parameter(caller, forward.argument)
        for message in found
        for caller, forward in graph.forwarded_to.get(message, ())
        if caller != message.function
    }
    return [found[message] for message in sorted(found.keys() - wrappers) if graph.is_given_buffer(message)]


def _copies_out(graph: CallGraph, writers: Collection[int]) -> Iterator[Sender]:
    for message, length in _copied(graph).items():
        # The doorbell may have a function of its own. Any deeper, and each function that prints would reach a UART.
        callees = [callee for _, callee in graph.outlines[message.function].calls]
        if any(function in writers for function in (message.function, *callees)):
            yield Sender(message, "register", length)
        elif graph.outlines[message.function].has_barrier:
            yield Sender(message, "shared memory", length)


def _copied(graph: CallGraph) -> dict[Parameter, Length | None]:
    """The buffers that are copied whole: by the function's own code, by `memcpy`, or by a callee that does either."""
    copied = {
        Parameter(one.function, position): length
        for one in graph.outlines.values()
        if one.function not in graph.copiers
        for position, length in one.copied.items()
    }
    for copier in sorted(graph.copiers):
        for caller, forward in graph.forwarded_to.get(Parameter(copier, _SOURCE), ()):
            buffer = Parameter(caller, forward.argument)
            if not forward.beside_stack and caller not in graph.copiers:
                copied[buffer] = copied.get(buffer) or forward.length  # A ring that wraps has partial copies too.
    for inner, length in list(copied.items()):
        for caller, forward in graph.forwarded_to.get(inner, ()):
            copied.setdefault(Parameter(caller, forward.argument), _as_the_caller_has_it(length, forward))
    return copied


def _as_the_caller_has_it(length: Length | None, forward: Forward) -> Length | None:
    if length is None or length.source != "argument":
        return length
    return forward.length if length == Length("argument", forward.to.position + 1) else None


def _hands_over(graph: CallGraph, register_writes: Collection[int]) -> Iterator[Sender]:
    for one in graph.outlines.values():
        for position, site in one.addresses_written:
            if site in register_writes:
                yield Sender(Parameter(one.function, position), "register", None)


def _transports(graph: CallGraph) -> Iterator[Sender]:
    """An import's code is not at hand, so any of its first arguments may be the message."""
    for address, name in graph.image.imports.items():
        if is_transport(name):
            needs_length = not _words(name) & (_MAILBOXES | _COMMANDS)  # Those often have one fixed size.
            for position in MESSAGE_POSITIONS:
                yield Sender(Parameter(address, position), "transport", None, needs_length)


def _words(name: str) -> set[str]:
    return {word.lower() for word in _WORDS.findall(name)}


def is_transport(name: str) -> bool:
    """`rpmsg_send`, `mailbox_write` and `vchiq_queue_kernel_message` are. A plain `write` mostly goes to a file."""
    words = _words(name)
    return bool(words & _SENDS or (words & _MAILBOXES and words & _WRITES) or (words & _QUEUES and words & _MESSAGES))
