"""What a function does, as traits that survive relinking and, mostly, another optimisation level."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from anefw import CodeImage, Function
from anefw.arm64 import CALLS, Flow, Instruction
from anefw_symbolic.diff.side import Side
from anefw_symbolic.instructions import PAGE, read_code
from anefw_symbolic.strings import references, string_at

_FRAME_REGISTERS = (29, 31)
_SMALLEST_CONSTANT = 3
_CONSTANT = re.compile(r"(movk?|adds?|subs?|cm[pn]) ([wx], )+#(, lsl #)?")
_MASK = re.compile(r"(ands?|orr|eor|tst) ([wx], )+#")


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
    mentions = references(image, function)[0]
    linked = {mention.instruction for mention in mentions}
    targets = [mention.target for mention in mentions]
    body: list[Hashable] = []
    unlinked, pages = [], set()
    for index, instruction in enumerate(read_code(image, function.address, function.size)):
        address, distance = function.address + 4 * index, instruction.distance
        if instruction.flow in (Flow.CALL, Flow.JUMP) and not 0 < 4 * index + distance < function.size:
            targets.append(image.stubs.get(address + distance, address + distance))
            body.append(instruction.mnemonic)
        elif instruction.named_address(address) is not None or instruction.literal(address):
            pages.add(instruction.rd)
            body.append((instruction.mnemonic, instruction.rd))
        elif address in linked or (instruction.offset_scale and instruction.rn in pages):
            body.append((instruction.mnemonic, instruction.rd, instruction.rn))
        else:
            if instruction.flow in CALLS:
                pages.clear()
            body.append(instruction.word)
            unlinked.append(instruction)
    named = [name for target in targets if (name := _named(image, target))]
    traits = {*named, *(trait for instruction in unlinked for trait in _instruction_traits(instruction))}
    return Profile((*body, *named), traits, {target for target in targets if target in side.functions})


def _named(image: CodeImage, target: int) -> Hashable | None:
    if target in image.imports:
        return "import", image.imports[target]
    text = None if target in image.pointers else string_at(image, target)
    return text and ("string", text)


def _instruction_traits(instruction: Instruction) -> Iterator[Hashable]:
    name, number, in_frame = instruction.mnemonic, instruction.immediate, instruction.rn in _FRAME_REGISTERS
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
