"""The stream layer: bytes to tasks and back, losing nothing."""

import struct
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from anefw.errors import FormatError, UnsupportedError
from anefw.isa.records import Layout, Record, lone_record, parse_record
from anefw.spec.model import Bits, Grammar, Spec

Words = tuple[int, ...]


class Task(NamedTuple):
    """A header and a list of register writes, which set up one pass of the datapath."""

    header: Words
    layout: Layout
    values: Words
    offset: int = 0
    """Where decoding found it. Encoding places it anew."""
    gap: bytes = b""
    """The bytes before it, if they are more than zeros up to the alignment."""

    @property
    def size(self) -> int:
        return 4 * (len(self.header) + self.layout.words)

    @property
    def writes(self) -> Iterator[tuple[int, int]]:
        """Byte address and value, in stream order."""
        return zip(self.layout.addresses, self.values, strict=True)


class Stream(NamedTuple):
    spec: Spec
    tasks: tuple[Task, ...]
    tail: bytes = b""
    """Padding after the last task."""


def decode(
    data: bytes, spec: Spec, *, first_size: int | None = None, count: int | None = None, origin: int = 0
) -> Stream:
    """Decode all of `data`, or raise `FormatError`.

    A container gives what it knows: the first task's size in bytes, the task count, and the stream's offset in
    the file, which errors then count from.
    """
    decoder = _Decoder(data, spec.grammar, origin)
    if spec.grammar.task_size:
        decoder.read_sized(spec.grammar.task_size)
    elif spec.grammar.triggers:
        decoder.read_triggered()
    else:
        decoder.read_linked(first_size)
    tasks = decoder.tasks
    if not tasks:
        raise FormatError("there is no task", origin)
    if count is not None and count != len(tasks):
        raise FormatError(f"the stream ends after {len(tasks)} tasks, but {count} are declared", origin + decoder.end)
    return Stream(spec, tuple(tasks), data[decoder.end :])


def with_kept_values(stream: Stream) -> Stream:
    """The tasks as the chip sees them. Where registers persist, each also gets the writes that it relies on.

    Those come after its own. The result is for reading, and cannot be encoded.
    """
    grammar = stream.spec.grammar
    if not grammar.persistent:
        return stream
    kept: dict[int, tuple[Record, int]] = {}
    layouts: dict[Layout, Layout] = {}
    tasks = []
    for task in stream.tasks:
        others = [entry for address, entry in kept.items() if address not in task.layout.last_write]
        layout = Layout((*task.layout.records, *(record for record, _ in others)))
        values = (*task.values, *(value for _, value in others))
        tasks.append(task._replace(layout=layouts.setdefault(layout, layout), values=values))
        records = (record for record in task.layout.records for _ in record.addresses)
        for record, (address, value) in zip(records, task.writes, strict=True):
            if address not in grammar.triggers:
                kept[address] = lone_record(record, address), value
    return stream._replace(tasks=tuple(tasks))


def header_length(grammar: Grammar, header: Sequence[int]) -> int:
    """How many words a header has, judging by its fixed part."""
    flag = grammar.extra_header_word
    return grammar.header_words + (flag is not None and header[flag.word] & flag.mask == flag.mask)


def align(offset: int, alignment: int) -> int:
    return offset + -offset % alignment


class _Form(NamedTuple):
    """A layout, with what picks its record words and its values out of a task's bytes."""

    layout: Layout
    words: Words
    records: struct.Struct
    values: struct.Struct
    in_records: tuple[Bits | None, ...]
    """For each value, its bits if it lies in its record's word. Empty if none does."""


class _Decoder:
    def __init__(self, data: bytes, grammar: Grammar, origin: int) -> None:
        self.data = data
        self.grammar = grammar
        self.origin = origin
        self.tasks: list[Task] = []
        self.end = 0
        self.records: dict[int, Record] = {}
        self.forms: dict[Words, _Form] = {}
        self.forms_by_length: dict[int, _Form] = {}

    def error(self, cause: str, offset: int) -> FormatError:
        return FormatError(f"task {len(self.tasks)}: {cause}", self.origin + offset)

    def read_sized(self, task_size: Bits) -> None:
        data, alignment = self.data, self.grammar.alignment
        frame = align(4 * task_size.word + 4, alignment)
        offset = 0
        while offset < len(data):
            if len(data) - offset < frame and not any(data[offset:]):
                return
            size = 4 * task_size.read(self.words(offset, task_size.word + 1)[-1])
            if size:
                self.read_task(offset, self.header(offset), size)
                offset = align(self.end, alignment)
            else:
                self.words(offset, alignment // 4)
                offset += alignment

    def read_linked(self, size: int | None) -> None:
        next_offset, next_size = self.grammar.next_offset, self.grammar.next_size
        assert next_offset is not None
        offset = 0
        while True:
            header = self.header(offset)
            following = next_offset.read(header[next_offset.word])
            if following and (fault := self.link_fault(offset, size or 4 * len(header), following)):
                raise self.error(f"the next task, at {following:#x}, {fault}", offset + 4 * next_offset.word)
            if size is None:
                size = self.measure(offset, len(header), following or len(self.data))
            self.read_task(offset, header, size)
            if not following:
                break
            offset = following
            size = 4 * next_size.read(header[next_size.word]) if next_size else None
        if rest := self.data[self.end :].lstrip(b"\0"):
            raise FormatError("there is data after the chain's last task", self.origin + len(self.data) - len(rest))

    def read_triggered(self) -> None:
        """What follows the last trigger, such as a command to stop, belongs to the last task."""
        closing = self.grammar.closing_address
        ends = []
        position = 0
        last = None
        while position < len(self.data):
            last = self.record(self.words(position, 1)[0], position)
            position += 4 + 4 * len(self.words(position + 4, last.following))
            if not self.grammar.triggers.isdisjoint(last.addresses):
                ends.append(position)
        if last and (not ends or (ends[-1] != position if closing is None else closing not in last.addresses)):
            wanted = "a trigger" if closing is None or not ends else f"the write to {closing:#x}"
            raise FormatError(f"the stream is cut short: it ends before {wanted}", self.origin + position)
        for start, end in pairwise([0, *ends[:-1], position] if ends else ()):
            self.read_task(start, (), end - start)

    def link_fault(self, offset: int, size: int, following: int) -> str | None:
        if following <= offset:
            return "makes the chain loop"
        if following < offset + size:
            return "starts inside this one"
        if following >= len(self.data):
            return f"lies past the end of the tasks ({len(self.data):#x}); the file may be cut short"
        if following % self.grammar.alignment:
            return f"is not on a {self.grammar.alignment}-byte boundary"
        return None

    def measure(self, offset: int, header_words: int, limit: int) -> int:
        """The size of a task that nothing states: it ends where only zeros follow a record."""
        used = offset + len(self.data[offset:limit].rstrip(b"\0"))
        position = offset + 4 * header_words
        written: set[int] = set()
        while position < used:
            record = self.record(self.words(position, 1)[0], position)
            end = position + 4 + 4 * record.following
            if end > limit:
                raise self.error(f"a record of {len(record.addresses)} values is cut short", position)
            written.update(record.addresses)
            position = end
        closing = self.grammar.closing_address
        if closing is not None and closing not in written and limit == len(self.data) < position + 4:
            raise self.error(f"the stream is cut short: it ends before the write to {closing:#x}", position)
        return position - offset

    def header(self, offset: int) -> Words:
        header = self.words(offset, self.grammar.header_words)
        length = header_length(self.grammar, header)
        return header if length == len(header) else self.words(offset, length)

    def read_task(self, offset: int, header: Words, size: int) -> None:
        start, length = offset + 4 * len(header), size // 4 - len(header)
        if length < 0 or size % 4:
            raise self.error(f"a size of {size} bytes does not hold a header and whole words", offset)
        # The last task of this length most likely had the same records.
        form = self.forms_by_length.get(length)
        if form is None or offset + size > len(self.data) or form.records.unpack_from(self.data, start) != form.words:
            form = self.forms_by_length[length] = self.read_form(start, length)
        gap = self.data[self.end : offset]
        if len(gap) < self.grammar.alignment and gap.count(0) == len(gap):
            gap = b""
        values = form.values.unpack_from(self.data, start)
        if form.in_records:
            values = tuple(
                bits.read(word) if bits else word for word, bits in zip(values, form.in_records, strict=True)
            )
        self.tasks.append(Task(header, form.layout, values, offset, gap))
        self.end = offset + size

    def read_form(self, start: int, length: int) -> _Form:
        body = self.words(start, length)
        position = 0
        records = []
        while position < length:
            record = self.record(body[position], start + 4 * position)
            if position + record.following >= length:
                raise self.error(f"a record of {len(record.addresses)} values runs past the task", start + 4 * position)
            records.append(record)
            position += 1 + record.following
        words = tuple(record.word for record in records)
        if words not in self.forms:
            record_words = struct.Struct("<" + "".join(f"I{4 * record.following}x" for record in records))
            values = struct.Struct("<" + "".join(f"{'I' if r.kind.value else '4x'}{r.following}I" for r in records))
            bits = tuple(None if index else r.kind.value for r in records for index in range(len(r.addresses)))
            self.forms[words] = _Form(Layout(records), words, record_words, values, bits if any(bits) else ())
        return self.forms[words]

    def words(self, offset: int, count: int) -> Words:
        try:
            return struct.unpack_from(f"<{count}I", self.data, offset)
        except struct.error:
            left = max(len(self.data) - offset, 0)
            raise self.error(f"cut short: {4 * count} bytes are needed and {left} are left", offset) from None

    def record(self, word: int, offset: int) -> Record:
        if word not in self.records:
            try:
                self.records[word] = parse_record(self.grammar, word)
            except ValueError as error:
                raise self.error(str(error), offset) from None
        return self.records[word]


def encode(stream: Stream) -> bytes:
    """Lay the tasks out, filling in each header's size and link fields."""
    grammar, tasks = stream.spec.grammar, stream.tasks
    offsets = []
    end = 0
    for task in tasks:
        offsets.append(align(end + len(task.gap), grammar.alignment))
        end = offsets[-1] + task.size
    data = bytearray()
    for index, task in enumerate(tasks):
        is_last = index + 1 == len(tasks)
        framing = [
            (grammar.task_size, task.size // 4),
            (grammar.next_offset, 0 if is_last else offsets[index + 1]),
            *([] if is_last else [(grammar.next_size, tasks[index + 1].size // 4)]),
        ]
        words = list(task.header)
        for bits, number in framing:
            if bits and not bits.holds(number):
                raise UnsupportedError(f"task {index}: a size or offset of {number} does not fit its header")
            if bits:
                words[bits.word] = bits.write(words[bits.word], number)
        position = 0
        for record in task.layout.records:
            values = task.values[position : position + len(record.addresses)]
            if (own := record.kind.value) and not own.holds(values[0]):
                raise UnsupportedError(
                    f"task {index}: {values[0]:#x} does not fit the word of a {record.kind.name} record"
                )
            words += (own.write(record.word, values[0]), *values[1:]) if own else (record.word, *values)
            position += len(record.addresses)
        data += task.gap.ljust(offsets[index] - len(data), b"\0") + struct.pack(f"<{len(words)}I", *words)
    return bytes(data) + stream.tail
