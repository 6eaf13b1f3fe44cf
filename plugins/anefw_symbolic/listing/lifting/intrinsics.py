"""Instructions that C has no operator for, as calls that are named after them.

dmb ish                   __dmb_ish()
mrs x0, tpidr_el1         x0 = __mrs_tpidr_el1()
ldaddal w1, w0, [x2]      w0 = __ldaddal(w1, x2)
add v0.4s, v1.4s, v2.4s   v0 = __add_4s(v1, v2)
"""

import re
import struct
from collections.abc import Iterator, Sequence

from anefw.arm64 import Instruction
from anefw_symbolic.index.effects import effect_of
from anefw_symbolic.listing.lifting.ail import Ail, Expression, Statement
from anefw_symbolic.listing.recovery.operands import ZERO, Operand, operands_of, registers_in

_WORD = re.compile(r"(?<![#\w.])[a-z]\w*|(?<=\.)\d*[bhsdq]\b")
_NUMBER = re.compile(r"(?<=#)-?[\w.+-]+|(?<=\[)\d+(?=\])")
_MOVES = re.compile(r"fmov \w+, \w+|mov v\d+\.(16|8)b, v\d+\.\w+|mov [xwsd]\d+, v\d+\.[sd]\[0\]")
_ZEROES = re.compile(r"movi [\w.]+, #(0x)?0+")
_FLOAT_FORMATS = {16: "<e", 32: "<f", 64: "<d"}


def intrinsic(ail: Ail, instruction: Instruction, extra: Sequence[Operand] = ()) -> Iterator[Statement]:
    """`extra` are registers that it takes without naming them."""
    reads, writes = operands_of(instruction)
    if moved := _moved(ail, instruction):
        yield from (ail.put(result.number, moved[0]) for result in writes if result.number != ZERO)
        return
    text, is_access, place = instruction.operands.partition(", [")
    name = _name(instruction, text)
    base = registers_in(place)
    steps = bool(base) and writes[-1:] == base[:1] and ("]!" in place or "], " in place)
    results = writes[:-1] if steps else writes
    arguments = [*map(ail.get, reads[: len(reads) - len(base)]), *_numbers(ail, text), *map(ail.get, extra)]
    if is_access:
        arguments.append(access_address(ail, instruction))
    if not instruction.mnemonic:
        arguments.append(ail.number(instruction.word, 32))
    if is_access or instruction.is_system or not reads + writes or len(results) != 1 or not instruction.mnemonic:
        yield ail.effect(f"__{name}", arguments, results[0] if results else None)
        yield from further_results(ail, results[1:])
    elif results[0].number != ZERO:
        yield ail.put(results[0].number, ail.pure(name, arguments, results[0].bits))
    if steps:
        step = effect_of(instruction).step
        amount = ail.get(base[-1]) if step is None else step
        yield ail.put(base[0].number, ail.binary("Add", ail.get(base[0]), amount))


def further_results(ail: Ail, results: Sequence[Operand]) -> Iterator[Statement]:
    """Those after the first, of the call or the intrinsic just before."""
    for position, result in enumerate(results, start=1):
        yield ail.effect("__result", [ail.number(position, 32)], result)


def access_address(ail: Ail, instruction: Instruction) -> Expression:
    """Of an access with no index."""
    base = ail.whole(instruction.rn)
    amount = effect_of(instruction).amount
    return ail.binary("Add", base, amount) if amount else base


def _moved(ail: Ail, instruction: Instruction) -> list[Expression]:
    """The value of a plain move to or from a vector register, if it is one."""
    reads, writes = operands_of(instruction)
    if _ZEROES.fullmatch(instruction.text):
        return [ail.number(0, writes[0].bits)]
    if _MOVES.fullmatch(instruction.text):
        bits = 64 if ".8b" in instruction.operands else min(reads[0].bits, writes[0].bits)
        return [ail.get(reads[0]._replace(bits=bits))]
    if instruction.mnemonic == "fmov" and not reads and writes[0].bits in _FLOAT_FORMATS:
        pattern = struct.pack(_FLOAT_FORMATS[writes[0].bits], float(instruction.operands.rpartition("#")[2]))
        return [ail.number(int.from_bytes(pattern, "little"), writes[0].bits)]
    return []


def _name(instruction: Instruction, operands: str) -> str:
    if instruction.mnemonic in ("mrs", "msr") and (known := instruction.system_register.apple_name):
        return f"{instruction.mnemonic}_{known[0].lower()}"
    words = (word for word in _WORD.findall(operands) if not registers_in(word))
    return "_".join([instruction.mnemonic or "inst", *dict.fromkeys(words)])


def _numbers(ail: Ail, operands: str) -> Iterator[Expression]:
    """A float is given as the bits of a single."""
    for text in _NUMBER.findall(operands):
        if "." in text:
            yield ail.number(int.from_bytes(struct.pack("<f", float(text)), "little"), 32)
        else:
            value = int(text, 0 if "x" in text else 10)
            yield ail.number(value, 32 if 0 <= value < 1 << 31 else 64)
