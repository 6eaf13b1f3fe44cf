"""What a function does, as traits that survive relinking and, mostly, another optimisation level."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from anefw import CodeImage, Function
from anefw_symbolic.arm64 import CALLS, PAGE, Flow, flow, literal, named_address, read_words
from anefw_symbolic.diff.side import Side
from anefw_symbolic.strings import references, string_at

_FRAME_REGISTERS = (29, 31)
_SMALLEST_CONSTANT = 3


class Profile(NamedTuple):
    body: tuple[Hashable, ...]
    """Its instructions without their addresses, and the text and imports that they name."""
    traits: set[Hashable]
    callees: set[int]
    """The functions that it calls, or takes the address of."""


def profiles(side: Side) -> dict[int, Profile]:
    roles: dict[str | None, set[Hashable]] = defaultdict(set)
    for registers in side.devices.values():
        for register in registers:
            for access in register.accesses:
                roles[access.function].add(("register", register.offset % PAGE, access.direction))
                masks = (access.value, access.bits_set, access.bits_cleared, access.bits_tested)
                roles[access.function].add(("access", access.direction, register.strides, masks))
    for command in side.commands:
        roles[command.handler_name].add(("handles", command.id))
        roles[command.dispatcher_name].add(("dispatches", command.name or command.id))
    found = {address: _profile(side, function) for address, function in side.functions.items()}
    for address, profile in found.items():
        profile.traits.update(roles.get(side.functions[address].name, ()))
    return found


def _profile(side: Side, function: Function) -> Profile:
    image = side.image
    words = read_words(image, function.address, function.size)
    mentions = references(image, function)[0]
    linked = {mention.instruction for mention in mentions}
    targets = [mention.target for mention in mentions]
    body: list[Hashable] = []
    pages = set()
    for index, word in enumerate(words):
        address, (kind, distance) = function.address + 4 * index, flow(word)
        if kind in (Flow.CALL, Flow.JUMP) and not 0 < 4 * index + distance < function.size:
            targets.append(image.stubs.get(address + distance, address + distance))
            word &= 0xFC000000
        elif named_address(word, address) is not None or literal(word, address):
            pages.add(word & 31)
            word &= 0x9F00001F
        elif address in linked or (word & 0x3B000000 == 0x39000000 and word >> 5 & 31 in pages):
            word &= 0xFFC003FF
        elif kind in CALLS:
            pages.clear()
        body.append(word)
    named = [name for target in targets if (name := _named(image, target))]
    traits = {*named, *(trait for word in body if isinstance(word, int) for trait in _instruction_traits(word))}
    return Profile((*body, *named), traits, {target for target in targets if target in side.functions})


def _named(image: CodeImage, target: int) -> Hashable | None:
    if target in image.imports:
        return "import", image.imports[target]
    text = None if target in image.pointers else string_at(image, target)
    return text and ("string", text)


def _instruction_traits(word: int) -> Iterator[Hashable]:
    number, in_frame = word >> 10 & 0xFFF, word >> 5 & 31 in _FRAME_REGISTERS
    if word & 0xFFD00000 == 0xD5100000:  # mrs, msr
        yield "system", word >> 5
    elif word & 0x3F000000 == 0x39000000 and number and not in_frame:  # a field of a structure
        yield "field", number << (word >> 30), word >> 30, bool(word >> 22 & 3)
    elif word & 0x7F800000 == 0x29000000 and not in_frame:  # two fields
        size = 2 + (word >> 31)
        fields = (word >> 15 & 0x7F, (word >> 15 & 0x7F) + 1)
        yield from (("field", field << size, size, bool(word >> 22 & 1)) for field in fields if field)
    elif word & 0x1F800000 == 0x12800000 and word >> 5 & 0xFFFF >= _SMALLEST_CONSTANT:  # movz, movk, movn
        yield "constant", (word >> 5 & 0xFFFF) << 16 * (word >> 21 & 3)
    elif word & 0x1F800000 == 0x11000000 and number >= _SMALLEST_CONSTANT and not in_frame:  # add, sub, cmp
        yield "constant", number << 12 * (word >> 22 & 1)
    elif word & 0x1F800000 == 0x12000000:  # and, orr, eor
        yield "mask", word >> 10 & 0x1FFF
