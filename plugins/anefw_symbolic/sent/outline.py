"""What one function does with the buffers that it has. These plain records pass from the workers to `combine`."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from anefw import CodeImage, Function
from anefw.arm64 import Instruction
from anefw_symbolic.engine.algebra import NEGATIONS, binary, linear
from anefw_symbolic.engine.state import stack_offset
from anefw_symbolic.engine.terms import ARGUMENTS, Term, Value, walk
from anefw_symbolic.engine.trace import Access, Trace
from anefw_symbolic.instructions import read_code
from anefw_symbolic.sent.memory import HEADER_SIZE, MAX_LENGTH, BufferAddress

MESSAGE_POSITIONS = range(5)
"""A message comes early among the arguments, after at most a device, a channel, a kind and a handle."""

# Between processors, code asks only for the inner domain. These order stores for a device too.
_STORE_BARRIERS = frozenset(f"{name} {domain}" for name in ("dmb", "dsb") for domain in ("sy", "st", "osh", "oshst"))


class Parameter(NamedTuple):
    function: int
    position: int


class Length(NamedTuple):
    """How many bytes are taken from a buffer: `scale` times an argument or a field of the buffer, plus `addend`."""

    source: Literal["argument", "field", "constant"]
    position: int = 0
    """The number of the argument, or the offset of the field."""
    width: int = 0
    scale: int = 1
    addend: int = 0


class Forward(NamedTuple):
    """An argument that is passed on as it came."""

    argument: int
    to: Parameter
    length: Length | None
    """What the argument after it would be as a length."""
    beside_stack: bool
    """Whether the argument before it points to the stack, so that a copy would stay there."""


@dataclass(frozen=True)
class Outline:
    function: int
    calls: tuple[tuple[int, int], ...]
    """The site and the callee of each direct call."""
    buffers: frozenset[Parameter]
    """Where it passes memory that it may have filled in."""
    forwards: tuple[Forward, ...]
    copied: dict[int, Length | None]
    """The arguments whose contents it writes elsewhere, unchanged."""
    addresses_written: tuple[tuple[int, int], ...]
    """Each argument that it uses as a pointer and also writes somewhere, with the site of the write."""
    has_barrier: bool
    role: Literal["copy", "fill"] | None
    """Whether it does what `memcpy` or `memset` does."""


def outline(image: CodeImage, function: Function, trace: Trace) -> Outline:
    direct = [(call, image.stubs.get(call.target, call.target)) for call in trace.calls if isinstance(call.target, int)]
    written = {BufferAddress.of(access.address) for access in trace.accesses if access.is_write}
    written_bases = {place.base for place in written}
    buffers = set()
    forwards = []
    given_to: dict[Value, int] = {}
    for call, callee in direct:
        for position in MESSAGE_POSITIONS:
            value = call.arguments[position]
            if value in ARGUMENTS:
                length = _length(call.arguments[position + 1], value)
                beside_stack = position > 0 and stack_offset(call.arguments[position - 1]) is not None
                forwards.append(Forward(ARGUMENTS.index(value), Parameter(callee, position), length, beside_stack))
            place = BufferAddress.of(value)
            is_written = place.base in written_bases and any(place.plus(at) in written for at in range(HEADER_SIZE))
            had_helper = given_to.setdefault(value, callee) != callee and isinstance(value, Term)
            if is_written or _is_own_memory(image, value) or (had_helper and value not in ARGUMENTS):
                buffers.add(Parameter(callee, position))
    copied = dict(_copies(trace))
    code = read_code(image, function.address, function.size)
    return Outline(
        function=function.address,
        calls=tuple(dict.fromkeys((call.site, callee) for call, callee in direct)),
        buffers=frozenset(buffers),
        forwards=tuple(dict.fromkeys(forwards)),
        copied=copied,
        addresses_written=tuple(_addresses_written(trace)),
        has_barrier=orders_device_stores(code),
        role=_role(trace),
    )


def orders_device_stores(code: Iterable[Instruction]) -> bool:
    return any(one.mnemonic in ("dmb", "dsb") and one.text in _STORE_BARRIERS for one in code)


def _is_own_memory(image: CodeImage, pointer: Value) -> bool:
    """Whether it is on the stack, a global, or what a call has just given."""
    if isinstance(pointer, int):
        section = image.section_at(pointer)
        return section is not None and section.writable
    return stack_offset(pointer) is not None or pointer.op == "result"


def _length(value: Value, buffer: Value) -> Length | None:
    if isinstance(value, int):
        return Length("constant", addend=value) if 0 < value <= MAX_LENGTH else None
    atoms, addend = linear(value)
    if len(atoms) != 1:
        return None
    [(atom, scale)] = atoms.items()
    if scale < 0:
        return None
    if atom.op == "and" and isinstance(atom.args[1], int):  # It is narrowed, or rounded to whole words.
        inner = _length(atom.args[0], buffer)
        if inner is None:
            return None
        cleared_low_bits = ~atom.args[1] & (atom.args[1] - 1)
        kept = inner.addend & ~cleared_low_bits  # The 3 of `(length + 3) & ~3` only rounds up.
        return inner._replace(scale=scale * inner.scale, addend=scale * kept + addend)
    if atom in ARGUMENTS and atom is not buffer:
        return Length("argument", ARGUMENTS.index(atom), scale=scale, addend=addend)
    if (
        atom.op == "load"
        and (place := BufferAddress.of(atom.args[0])).base is buffer
        and 0 <= place.offset < HEADER_SIZE
    ):
        return Length("field", place.offset, width=atom.info[1], scale=scale, addend=addend)
    return None


def _argument_in(address: Value) -> Term | None:
    """The argument that an address is an offset from."""
    atoms = linear(address)[0]
    return next((atom for atom, coefficient in atoms.items() if coefficient == 1 and atom in ARGUMENTS), None)


def _copies(trace: Trace) -> Iterator[tuple[int, Length | None]]:
    """Each argument that is copied whole: in a loop, or word after word as into a mailbox's registers."""
    by_argument: dict[Term, list[tuple[Value, Access]]] = {}
    for write in trace.accesses:
        if write.is_write and isinstance(write.value, Term) and write.value.op == "load":
            source = write.value.args[0]
            if (argument := _argument_in(source)) and _argument_in(write.address) is not argument:
                by_argument.setdefault(argument, []).append((source, write))
    for argument, writes in by_argument.items():
        in_loops = [source for source, _ in writes if any(atom.op == "counter" for atom in linear(source)[0])]
        if in_loops:
            yield ARGUMENTS.index(argument), _length_of_loop(trace, in_loops[0], argument)
        elif size := _size_in_order(writes, argument):
            yield ARGUMENTS.index(argument), Length("constant", addend=size)


def _size_in_order(writes: list[tuple[Value, Access]], argument: Term) -> int:
    """The bytes that go to one register, or to consecutive ones. A structure of settings is spread out instead."""
    size = count = 0
    first = None
    by_offset = {
        place.offset: write for source, write in writes if (place := BufferAddress.of(source)).base is argument
    }
    while write := by_offset.get(size):
        target = BufferAddress.of(write.address)
        first = first or target
        if target not in (first, first.plus(size)):
            break
        size += write.width
        count += 1
    return size if count == len(by_offset) > 1 else 0


def _length_of_loop(trace: Trace, source: Value, buffer: Term) -> Length | None:
    """From the test that ends the loop, such as `4 * counter >= length` or `counter == length >> 2`."""
    counter, stride = next((atom, stride) for atom, stride in linear(source)[0].items() if atom.op == "counter")
    for condition in trace.conditions:
        test = condition.value
        if counter.info not in condition.leaves or not isinstance(test, Term) or test.op not in NEGATIONS:
            continue
        atoms = linear(binary("sub", test.args[0], test.args[1], 64))[0]
        step = atoms.pop(counter, 0)
        if not step or len(atoms) != 1:
            continue
        [(limit, coefficient)] = atoms.items()
        scale = abs(stride * coefficient) / abs(step)
        if limit.op == "shr" and isinstance(limit.args[1], int):
            scale /= 1 << limit.args[1]
            length = _length(limit.args[0], buffer)
        else:
            length = _length(limit, buffer)
        if length and scale.is_integer():
            return length._replace(scale=length.scale * int(scale), addend=0)  # An addend there only rounds up.
    return None


def _addresses_written(trace: Trace) -> Iterator[tuple[int, int]]:
    pointers = {_argument_in(access.address) for access in trace.accesses} - {None}
    if not pointers:
        return
    for write in trace.accesses:
        if write.is_write:
            for inner in walk(write.value, into_loads=False):
                if inner in pointers:
                    yield ARGUMENTS.index(inner), write.site


def _role(trace: Trace) -> Literal["copy", "fill"] | None:
    """Stripped firmware has its own `memcpy` and `memset`: loops that write only through their first argument."""
    target, source, size = ARGUMENTS[:3]
    writes = [access for access in trace.accesses if access.is_write]
    reads = [access for access in trace.accesses if not access.is_write]
    ends = [condition.value for condition in trace.conditions if condition.leaves]
    if trace.calls or not writes or not any(size in walk(end, into_loads=False) for end in ends):
        return None
    if not all(target in walk(write.address, into_loads=False) for write in writes):
        return None
    if not reads:
        return "fill" if any(write.width == 1 and source in walk(write.value) for write in writes) else None
    values = {read.value for read in reads if source in walk(read.address, into_loads=False)}
    stops_at_zero = any(inner in values for end in ends for inner in walk(end))
    is_copy = len(values) == len(reads) and any(write.width == 1 and write.value in values for write in writes)
    return "copy" if is_copy and not stops_at_zero else None
