"""Where the messages of one sender have their id and their length, and what fields each has."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from anefw_symbolic.engine.state import stack_offset
from anefw_symbolic.engine.terms import Value, options
from anefw_symbolic.sent.memory import HEADER_SIZE, MAX_LENGTH, WORD, Variable, constant_in, value_in
from anefw_symbolic.sent.outline import Length
from anefw_symbolic.sent.runner import Send
from anefw_symbolic.sent.senders import Sender

# Two constants in one place are as often a flag, such as read or write.
_FEWEST_IDS = 3
# An argument after the id may take more values than the id does, so an earlier place wins with half as many.
_EARLIER_PLACE_FACTOR = 2
_HALF_WORD = 2
_LENGTHS = range(WORD, MAX_LENGTH + 1)


class Span(NamedTuple):
    offset: int
    width: int


class Layout(NamedTuple):
    id: Span
    length: Length | None

    @classmethod
    def of(cls, sender: Sender, sends: Sequence[Send]) -> Layout | None:
        """None if they do not look like messages."""
        length = sender.length or _length_argument(sender, sends) or _length_field(sends)
        if length is None and sender.needs_length:
            return None
        span = _id_span(sends, length)
        return None if span is None else cls(span, length)

    def ids(self, send: Send) -> list[int]:
        """Empty if the id is not known. A caller may choose among several."""
        fits = all(size is None or size >= sum(self.id) for size in self.sizes(send))
        return _constants(value_in(send.data, *self.id), self.id.width) if fits else []

    def sizes(self, send: Send) -> Sequence[int | None]:
        return _sizes(send, self.length) or [None]

    def fields(self, send: Send, size: int | None) -> Iterator[Span]:
        """A variable is as wide as it was stored. Constants end at each word, and around the id and the length."""
        end = size or _known_part(send, sum(self.id))
        cuts = {self.id.offset, sum(self.id)}
        if self.length and self.length.source == "field":
            cuts |= {self.length.position, self.length.position + self.length.width}
        start = 0
        for at in range(1, end + 1):
            before, byte = send.data.get(at - 1), send.data.get(at)
            is_same = isinstance(byte, int) and at % WORD if isinstance(before, int) else byte == before
            if at == end or at in cuts or not is_same:
                if before is not None:
                    yield Span(start, at - start)
                start = at


def _constants(value: Value | None, width: int) -> list[int]:
    """The values that it may take, or none if any is known only at run time."""
    values = () if value is None else options(value)
    constants = [one % (1 << 8 * width) for one in values if isinstance(one, int)]
    return sorted(set(constants)) if len(constants) == len(values) else []


def _sizes(send: Send, length: Length | None) -> list[int]:
    if length is None:
        return []
    counts = [0]
    if length.source == "argument":
        counts = _constants(send.arguments[length.position], WORD)
    elif length.source == "field":
        counts = _constants(value_in(send.data, length.position, length.width), length.width)
    sizes = [count * length.scale + length.addend for count in counts]
    return sizes if all(size in _LENGTHS for size in sizes) else []


def _known_part(send: Send, least: int) -> int:
    """With no length, a message goes on while its words are set: a buffer is often zeroed far beyond it."""
    end = least + -least % WORD
    while end < MAX_LENGTH and value_in(send.data, end, WORD) not in (None, 0) and not _may_be_saved(send, end):
        end += WORD
    return end


def _may_be_saved(send: Send, offset: int) -> bool:
    """On the stack, a saved register or the guard may follow a message at once."""
    byte = send.data.get(offset)
    is_register = isinstance(byte, Variable) and byte.offset == offset and byte.width == 8
    return is_register and stack_offset(send.pointer) is not None


def _length_argument(sender: Sender, sends: Sequence[Send]) -> Length | None:
    """`send(device, message, length)`, if several callers give a constant there, and each could be a length."""
    length = Length("argument", sender.message.position + 1)
    written = [send for send in sends if 0 in send.data and length.position < send.given]
    constant = [send for send in written if isinstance(send.arguments[length.position], int)]
    return length if len(constant) > 1 and all(_sizes(send, length) for send in constant) else None


def _length_field(sends: Sequence[Send]) -> Length | None:
    """A field whose value, in most messages, is where the written bytes end."""
    written = [send for send in sends if 0 in send.data]
    for width in (WORD, _HALF_WORD):
        for offset in range(0, HEADER_SIZE, width):
            length = Length("field", offset, width)
            if 2 * sum(_ends_at(send, size) for send in written for size in _sizes(send, length)[:1]) > len(written):
                return length
    return None


def _ends_at(send: Send, size: int) -> bool:
    # An allocator may have zeroed the buffer, and then some fields are never written.
    if size <= WORD or not any(at in send.data for at in range(size // 2, size)):
        return False
    return size not in send.data or _may_be_saved(send, size)


def _id_span(sends: Sequence[Send], length: Length | None) -> Span | None:
    taken = range(length.position, length.position + length.width) if length else range(0)  # Only a field is wide.
    counts = {}
    for offset in range(0, HEADER_SIZE, _HALF_WORD):
        span = _widest(sends, offset, taken)
        if offset not in taken and not _repeats_length(sends, span, length):
            layout = Layout(span, length)
            counts[span] = len({number for send in sends for number in layout.ids(send)})
    most = max(counts.values(), default=0)
    good = (span for span, count in counts.items() if count >= _FEWEST_IDS and count * _EARLIER_PLACE_FACTOR >= most)
    return next(good, None)


def _widest(sends: Sequence[Send], offset: int, taken: range) -> Span:
    """An id takes a whole word, unless one half is the length, never changes, or is ever set apart from the other."""
    half = Span(offset, _HALF_WORD)
    word = Span(offset, WORD)
    if offset % WORD or offset + _HALF_WORD in taken:
        return half
    halves = [_constants(value_in(send.data, *half), half.width) for send in sends]
    words = [_constants(value_in(send.data, *word), word.width) for send in sends]
    is_fixed = len({number for numbers in halves for number in numbers}) == 1
    return half if is_fixed or any(low and not whole for low, whole in zip(halves, words, strict=True)) else word


def _repeats_length(sends: Sequence[Send], span: Span, length: Length | None) -> bool:
    """A header may hold the length that is also an argument, or that of the payload alone."""
    values = [(send, constant_in(send.data, *span)) for send in sends]
    differences = [size - value for send, value in values if value is not None for size in _sizes(send, length)]
    return len(differences) >= _FEWEST_IDS and len(set(differences)) == 1 and 0 <= differences[0] <= HEADER_SIZE
