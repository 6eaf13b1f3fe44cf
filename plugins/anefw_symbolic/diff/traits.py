"""What a function does and what it is linked to, in terms that survive relinking and, mostly, another compiler."""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Container, Hashable, Iterator, Mapping
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from anefw import CodeImage, Function
from anefw.arm64 import CALLS, SP, Flow, decode
from anefw_symbolic.diff.side import Side
from anefw_symbolic.instructions import PAGE, read_code
from anefw_symbolic.strings import references, string_at

FRAME_REGISTERS = (29, SP)
_SMALLEST_CONSTANT = 3
_CONSTANT = re.compile(r"(movk?|adds?|subs?|cm[pn]) ([wx], )+#(, lsl #)?")
_MASK = re.compile(r"(ands?|orr|eor|tst) ([wx], )+#")
# What moves values between registers and the frame tells of the compiler, and not of the source.
_BOOKKEEPING = re.compile(r"mov [wx], [wx]|b #|adrp x, #")
_HINTS = frozenset({"nop", "bti", "paciasp", "pacibsp", "autiasp", "autibsp"})
_SLOT = 8
_DATA_BYTES = 16
"""How much of a constant identifies it."""
_TABLE_REACH = 64
"""Pointers that are at most this many bytes apart count as neighbours in a table."""
_TABLE_BYTES = 256
"""How much of a table counts as used by a function that takes its address."""
_INLINE_DEPTH = 2
_MOST_SHARERS = 12
"""Data that more functions use does not tie them together."""


class Profile(NamedTuple):
    traits: Mapping[str, Counter[Hashable]]
    """By family: `text`, `numbers`, `roles`, `shapes`, `code`, `slots` and `inlined`."""
    links: Mapping[str, set[int]]
    """Other functions, by relation: `callees`, `callers`, `before` and `after` it in a table, and `sharers` of data."""
    data: set[int]
    """The addresses that it takes, other than those of functions and imports."""

    @property
    def callees(self) -> set[int]:
        """The functions that it calls, or takes the address of."""
        return self.links["callees"]


def profiles(side: Side) -> dict[int, Profile]:
    found = {address: _profile(side, function) for address, function in sorted(side.functions.items())}
    _add_roles(side, found)
    _add_tables(side.image, found)
    users = defaultdict(set)
    for address, profile in found.items():
        for callee in profile.callees:
            found[callee].links["callers"].add(address)
        for target in profile.data:
            users[target].add(address)
    for sharers in (sharers for sharers in users.values() if len(sharers) <= _MOST_SHARERS):
        for address in sharers:
            found[address].links["sharers"].update(sharers - {address})
    for address, profile in found.items():
        for part in _inlinable(found, address, _INLINE_DEPTH):
            profile.traits["inlined"].update(found[part].traits["text"] + found[part].traits["numbers"])
    return found


def _inlinable(found: Mapping[int, Profile], address: int, depth: int) -> Iterator[int]:
    """A function, and the callees that only it calls. Another build may have inlined those."""
    yield address
    if not depth:
        return
    for callee in sorted(found[address].callees):
        if len(found[callee].links["callers"]) == 1:
            yield from _inlinable(found, callee, depth - 1)


def _profile(side: Side, function: Function) -> Profile:
    image = side.image
    mentions = references(image, function)[0]
    linked = {mention.instruction for mention in mentions}
    targets = [mention.target for mention in mentions]
    body: list[Hashable] = []
    unlinked: list[int] = []
    pages: dict[int, int] = {}
    globals_used = set()
    code = read_code(image, function.address, function.size)
    for index, instruction in enumerate(code):
        address, distance = function.address + 4 * index, instruction.distance
        if instruction.mnemonic in _HINTS:
            continue
        if instruction.flow in (Flow.CALL, Flow.JUMP) and not 0 < 4 * index + distance < function.size:
            targets.append(image.stubs.get(address + distance, address + distance))
            body.append(instruction.mnemonic)
        elif (page := instruction.named_address(address)) is not None or instruction.literal(address):
            pages[instruction.rd] = page or 0
            body.append((instruction.mnemonic, instruction.rd))
        elif address in linked or (instruction.offset_scale and instruction.rn in pages):
            if address not in linked:
                globals_used.add(pages[instruction.rn] + instruction.immediate)
            body.append((instruction.mnemonic, instruction.rd, instruction.rn))
        else:
            if instruction.flow in CALLS:
                pages.clear()
            body.append(instruction.word)
            unlinked.append(instruction.word)
    named = [name for target in targets if (name := _named(image, target))]
    data = {target for target in (*targets, *globals_used) if target not in side.functions and image.section_at(target)}
    shapes = [shape for instruction in code if (shape := _shape(instruction.word))]
    traits: dict[str, Counter[Hashable]] = defaultdict(Counter)
    traits["text"].update([*named, *filter(None, (_constant_at(image, target) for target in sorted(data)))])
    traits["numbers"].update(trait for word in unlinked for trait in _numbers(word))
    traits["shapes"].update([*shapes, *pairwise(shapes)])
    traits["code"].update([*pairwise(body), tuple(body)])
    callees = {target for target in targets if target in side.functions and target != function.address}
    return Profile(traits, defaultdict(set, callees=callees), data)


def _add_roles(side: Side, found: Mapping[int, Profile]) -> None:
    """What the analyses say of each function: the registers that it uses, and the commands that it handles."""
    roles: dict[str | None, set[Hashable]] = defaultdict(set)
    for registers in side.devices.values():
        for register in registers:
            for access in register.accesses:
                roles[access.function].add(("register", register.offset % PAGE, access.direction))
                masks = (access.value, access.bits_set, access.bits_cleared, access.bits_tested)
                roles[access.function].add(("access", access.direction, register.strides, masks))
    for command in side.commands:
        roles[command.handler_name].add(("handles", command.name or command.id))
        roles[command.dispatcher_name].add(("dispatches", command.name or command.id))
    for address, profile in found.items():
        profile.traits["roles"].update(sorted(roles.get(side.functions[address].name, ()), key=repr))


def _add_tables(image: CodeImage, found: Mapping[int, Profile]) -> None:
    """What pointers in data say: a vtable's order, the name beside a handler, and who passes a table of callbacks."""
    pointers = image.pointers
    starts = sorted({0, *pointers.values(), *(target for profile in found.values() for target in profile.data)})
    for slot, trait in _slot_traits(image, found, starts):
        found[pointers[slot]].traits["slots"][trait] = 1
    for first, second in pairwise(sorted(slot for slot, target in pointers.items() if target in found)):
        if second - first <= _TABLE_REACH and pointers[first] != pointers[second]:
            found[pointers[first]].links["after"].add(pointers[second])
            found[pointers[second]].links["before"].add(pointers[first])
    ends = dict(pairwise(starts))
    for address, profile in found.items():
        for start in sorted(profile.data):
            for slot in range(start, min(ends.get(start, start + _TABLE_BYTES), start + _TABLE_BYTES), _SLOT):
                target = pointers.get(slot, 0)
                if target and target in found and target != address:
                    profile.callees.add(target)
                elif target and (title := _title(image, target)):
                    profile.traits["text"][title] = 1


def _slot_traits(image: CodeImage, functions: Container[int], starts: list[int]) -> Iterator[tuple[int, Hashable]]:
    """For each pointer to a function: its offset in its table, what lies beside it, and the last text before it."""
    heading: tuple[int, Hashable] | None = None
    for slot, target in sorted(image.pointers.items()):
        if slot - _SLOT not in image.pointers:
            heading = None
        if target not in functions:
            if title := _title(image, target):
                heading = slot, title
            continue
        yield slot, ("offset", slot - starts[bisect_right(starts, slot) - 1])
        for distance in (-2 * _SLOT, -_SLOT, _SLOT, 2 * _SLOT):
            if (beside := _slot_content(image, slot + distance)) is not None:
                yield slot, (distance, beside)
        if heading:
            yield slot, ("under", heading[1], slot - heading[0])


def _slot_content(image: CodeImage, slot: int) -> Hashable | None:
    """The text, import or number in a slot. The address of anything else changes with each build."""
    value = image.read_integer(slot, _SLOT)
    if slot in image.pointers:
        return _named(image, image.pointers[slot])
    return (_named(image, value) or value) if value else None


def _named(image: CodeImage, target: int) -> Hashable | None:
    if target in image.imports:
        return "import", image.imports[target]
    text = None if target in image.pointers else string_at(image, target)
    return ("string", text) if text else None


def _title(image: CodeImage, target: int) -> Hashable | None:
    """The text at an address, or that which the record there starts with, as a class's type information does."""
    places = (target, image.pointers.get(target), image.pointers.get(target + _SLOT))
    return next(filter(None, (_named(image, place) for place in places if place)), None)


def _constant_at(image: CodeImage, target: int) -> Hashable | None:
    """The first bytes of read-only data that is neither text nor pointers."""
    section = image.section_at(target)
    if section is None or section.writable or section.executable or _named(image, target):
        return None
    if any(slot in image.pointers for slot in range(target, target + _DATA_BYTES, _SLOT)):
        return None
    data = image.read(target, _DATA_BYTES)
    return data if data and any(data) else None


@lru_cache(maxsize=1 << 18)
def _shape(word: int) -> str | None:
    instruction = decode(word)
    in_frame = instruction.rn in FRAME_REGISTERS and not instruction.distance
    is_spill = in_frame and instruction.is_load_or_store
    if is_spill or instruction.mnemonic in _HINTS or _BOOKKEEPING.fullmatch(instruction.form):
        return None
    return instruction.form


@lru_cache(maxsize=1 << 18)
def _numbers(word: int) -> tuple[Hashable, ...]:
    return tuple(_numbers_in(word))


def _numbers_in(word: int) -> Iterator[Hashable]:
    instruction = decode(word)
    name = instruction.mnemonic
    number = instruction.immediate
    in_frame = instruction.rn in FRAME_REGISTERS
    if name in ("mrs", "msr"):
        yield "system", name, instruction.system_register
    elif instruction.offset_scale and not instruction.is_vector and number and not in_frame:
        yield "field", number, instruction.offset_scale, name.startswith("ld")
    elif name in ("ldp", "stp") and instruction.operands.endswith("]") and not instruction.is_vector and not in_frame:
        size = 8 if instruction.operands.startswith("x") else 4
        yield from (("field", field, size, name == "ldp") for field in (number, number + size) if field)
    elif (
        _CONSTANT.fullmatch(instruction.form)
        and abs(number) >= _SMALLEST_CONSTANT
        and (name[:3] == "mov" or not in_frame)
    ):
        yield "constant", number
    elif _MASK.fullmatch(instruction.form):
        yield "mask", number
