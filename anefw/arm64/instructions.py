"""Decode instruction words with capstone.

    >>> load = decode(0xF9400408)
    >>> load.text, load.form, load.rd, load.rn, load.immediate
    ('ldr x8, [x0, #8]', 'ldr x, [x, #]', 8, 0, 8)

A word is decoded once however often it occurs, and without its address, so distances are relative. What has to be
parsed from its text is parsed once too, when it is first asked for.
"""

import re
import struct
import sys
from collections.abc import Callable, Iterator, Sequence
from enum import Enum, auto
from functools import cache, lru_cache
from typing import Any, Generic, TypeVar

from anefw.arm64.system import SystemRegister

NOP = 0xD503201F
SP = 31
"""The stack pointer's number. Where an instruction cannot take the stack pointer, it means the zero register."""
_ADRP_MASK = 0x9F000000
_ADRP = 0x90000000


class Flow(Enum):
    """Where control goes after an instruction. A `BRANCH` is conditional, and a `JUMP` is not."""

    NEXT = auto()
    CALL = auto()
    INDIRECT_CALL = auto()
    BRANCH = auto()
    JUMP = auto()
    INDIRECT_JUMP = auto()
    RETURN = auto()
    TRAP = auto()
    INVALID = auto()


CALLS = (Flow.CALL, Flow.INDIRECT_CALL)
CONTINUES = (Flow.NEXT, Flow.BRANCH, *CALLS)
_DIRECT = (Flow.CALL, Flow.JUMP, Flow.BRANCH)

_FLOWS = {
    "b": Flow.JUMP,
    "bl": Flow.CALL,
    **dict.fromkeys(("b.", "bc.", "cbz", "cbnz", "tbz", "tbnz"), Flow.BRANCH),
    **dict.fromkeys(("br", "braa", "brab", "braaz", "brabz"), Flow.INDIRECT_JUMP),
    **dict.fromkeys(("blr", "blraa", "blrab", "blraaz", "blrabz"), Flow.INDIRECT_CALL),
    **dict.fromkeys(("ret", "retaa", "retab", "eret", "eretaa", "eretab", "drps"), Flow.RETURN),
    **dict.fromkeys(("retaasppc", "retabsppc", "retaasppcr", "retabsppcr", "gexit"), Flow.RETURN),
    **dict.fromkeys(("brk", "hlt"), Flow.TRAP),
}
# What capstone 5 does not know: the bits that identify each mnemonic, and their value.
_UNKNOWN_TO_CAPSTONE = {
    # Pointer authentication with the link register (FEAT_PAuth_LR).
    "paciasppc": (0xFFFFFFFF, 0xDAC1A3FE),
    "pacibsppc": (0xFFFFFFFF, 0xDAC1A7FE),
    "pacnbiasppc": (0xFFFFFFFF, 0xDAC183FE),
    "pacnbibsppc": (0xFFFFFFFF, 0xDAC187FE),
    "pacia171615": (0xFFFFFFFF, 0xDAC18BFE),
    "pacib171615": (0xFFFFFFFF, 0xDAC18FFE),
    "autia171615": (0xFFFFFFFF, 0xDAC1BBFE),
    "autib171615": (0xFFFFFFFF, 0xDAC1BFFE),
    "autiasppc": (0xFFE0001F, 0xF380001F),
    "autibsppc": (0xFFE0001F, 0xF3A0001F),
    "autiasppcr": (0xFFFFFC1F, 0xDAC1901E),
    "autibsppcr": (0xFFFFFC1F, 0xDAC1941E),
    "retaasppc": (0xFFE0001F, 0x5500001F),
    "retabsppc": (0xFFE0001F, 0x5520001F),
    "retaasppcr": (0xFFFFFFE0, 0xD65F0BE0),
    "retabsppcr": (0xFFFFFFE0, 0xD65F0FE0),
    # Checked pointer arithmetic (FEAT_CPA).
    "addpt": (0xFFE0E000, 0x9A002000),
    "subpt": (0xFFE0E000, 0xDA002000),
    "maddpt": (0xFFE08000, 0x9B600000),
    "msubpt": (0xFFE08000, 0x9B608000),
    # Memory tagging (FEAT_MTE).
    "stgp": (0xFE400000, 0x68000000),
    # Apple's own, in space that Arm reserves: the matrix unit, and the way in and out of guarded mode.
    "amx": (0xFFFFFC00, 0x00201000),
    "gexit": (0xFFFFFFFF, 0x00201400),
    "genter": (0xFFFFFFE0, 0x00201420),
}

_NUMBER = re.compile(r"#(-?(?:0x[0-9a-f]+|\d+))")
_REGISTER = re.compile(r"\b(?:([xwbhsdqv])(?:\d+|zr)|(w?)sp)\b")
_GENERAL_REGISTER = re.compile(r"\b[xw](\d+)\b")
_LITERAL_SIZES = {"ldr w, #": 4, "ldr x, #": 8, "ldrsw x, #": 4, "ldr s, #": 4, "ldr d, #": 8, "ldr q, #": 16}
_NO_RESULT = ("st", "cmp", "cmn", "tst", "ccm", "msr", "prf")
_PAIR_LOADS = ("ldp", "ldnp", "ldxp", "ldaxp")
_ACCESS_KIND, _ATOMIC, _UNPRIVILEGED = 0x3F200C00, 0x38200000, 0x38000800
UNPRIVILEGED_BIT = 0x800
_BRANCH_KIND, _BRANCH = 0x7C000000, 0x14000000
_RETURNS = re.compile(rb"(?:\xc0\x03|\xff\x0b|\xff\x0f)\x5f\xd6")
_LOW_64 = (1 << 64) - 1

T = TypeVar("T")


class _Kept(Generic[T]):
    """A property that is worked out once. The `cached_property` of Python 3.11 takes a lock, which costs as much."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute = compute
        self.__doc__ = compute.__doc__

    def __get__(self, instruction: Any, owner: type | None = None) -> T:
        if instruction is None:
            return self  # type: ignore[return-value]
        value = self._compute(instruction)
        setattr(instruction, self._compute.__name__, value)
        return value


class Instruction:
    """One word. Its `mnemonic` is the alias that a disassembler prefers, such as `cmp`, and empty if it has none.

    All places that hold the word share one object, so neither it nor its lists may be changed.
    """

    def __init__(self, word: int, mnemonic: str, operands: str) -> None:
        self.word = word
        self.mnemonic = sys.intern(mnemonic)
        self.operands = operands
        self.rd = word & 31
        """The number of the register that gets the result, or is stored or tested."""
        self.rn = word >> 5 & 31
        """The number of the first source, of a memory operand's base, or of the register that holds a target."""
        self.flow = _flow(mnemonic, word >> 25)
        self.distance = _signed(operands.rpartition("#")[2]) if self.flow in _DIRECT else 0
        """Bytes to the target of a direct call, jump or branch."""

    def __repr__(self) -> str:
        return f"<{self.word:08x} {self.text}>"

    @_Kept
    def text(self) -> str:
        return f"{self.mnemonic} {self.operands}".strip()

    @_Kept
    def form(self) -> str:
        """The text without its numbers, such as `stp x, x, [x, #]!`. The stack pointer counts as an `x`."""
        without_numbers = _NUMBER.sub("#", self.text)
        return _without_register_numbers(without_numbers)

    @property
    def rm(self) -> int:
        """The number of the second source."""
        return self.word >> 16 & 31

    @property
    def rt2(self) -> int:
        """The number of the second register of a pair."""
        return self.word >> 10 & 31

    @_Kept
    def registers(self) -> list[int]:
        """The numbers of the general registers that it names, from 0 to 30."""
        return [int(number) for number in _GENERAL_REGISTER.findall(self.operands)]

    @_Kept
    def outputs(self) -> list[int]:
        """The general registers that get its results. For a word with no name, any that it might have meant."""
        if not self.mnemonic:
            return [] if self.rd == SP or self.is_vector else [self.rd]
        if self.flow is not Flow.NEXT or self.mnemonic.startswith(_NO_RESULT):
            return []
        results = self.operands.split(", ")[: 2 if self.mnemonic.startswith(_PAIR_LOADS) else 1]
        return [int(number) for number in _GENERAL_REGISTER.findall(" ".join(results))]

    @_Kept
    def immediate(self) -> int:
        """Its first number, signed and shifted as it says, or 0."""
        numbers = _NUMBER.findall(self.operands)
        if len(numbers) > 1 and self.form.endswith("#, lsl #"):
            return _signed(numbers[0]) << _signed(numbers[1])
        return _signed(numbers[0]) if numbers else 0

    @property
    def is_load_or_store(self) -> bool:
        return self.word & 0x0A000000 == 0x08000000

    @property
    def is_plain_access(self) -> bool:
        """Whether it loads or stores one general register with no ordering, as a volatile access in C does."""
        return self.word & 0x3E000000 == 0x38000000 and self.word & _ACCESS_KIND not in (_ATOMIC, _UNPRIVILEGED)

    @property
    def is_vector(self) -> bool:
        """Whether it belongs to the floating-point and vector instructions, or loads or stores their registers."""
        return self.word & 0x0C000000 == 0x0C000000

    @property
    def is_system(self) -> bool:
        """Whether it is `mrs`, `msr`, a hint, a barrier, or cache or TLB maintenance."""
        return self.word & 0xFFC00000 == 0xD5000000

    @property
    def reads_system_register(self) -> bool:
        return self.word & 0xFFE00000 == 0xD5200000

    @property
    def system_register(self) -> SystemRegister:
        """What a system instruction works on. `msr daifset, #2` keeps its value where others have CRm, so that is 0."""
        op0, op1, crn, crm, op2 = (
            self.word >> at & (1 << n) - 1 for at, n in ((19, 2), (16, 3), (12, 4), (8, 4), (5, 3))
        )
        return SystemRegister(op0, op1, crn, 0 if op0 == 0 and self.mnemonic == "msr" else crm, op2)

    @property
    def offset_scale(self) -> int:
        """The bytes in one unit of the unsigned 12-bit offset of a load or store. For other instructions it is 0."""
        if not _has_unsigned_offset(self.word):
            return 0
        return 16 if self.operands.startswith("q") else 1 << (self.word >> 30)

    def named_address(self, address: int) -> int | None:
        """The result of an `adr` or `adrp` that lies at `address`."""
        if self.mnemonic not in ("adr", "adrp") or "[" in self.operands:
            return None
        return (address if self.mnemonic == "adr" else address & ~0xFFF) + self.immediate & _LOW_64

    def literal(self, address: int) -> range | None:
        """The bytes that a load from a literal pool reads, if it lies at `address`."""
        if self.mnemonic not in ("ldr", "ldrsw") or "[" in self.operands:
            return None
        start = address + self.immediate
        return range(start, start + _LITERAL_SIZES[self.form])


@lru_cache(maxsize=1 << 18)
def decode(word: int) -> Instruction:
    # Half of the distinct words in code are `b` and `bl`, since few go equally far. They need no disassembler.
    if word & _BRANCH_KIND == _BRANCH:
        distance = ((word & 0x3FFFFFF ^ 0x2000000) - 0x2000000) * 4
        operand = f"#{distance}" if 0 <= distance <= 9 else f"#{distance & _LOW_64:#x}"
        return Instruction(word, "bl" if word >> 31 else "b", operand)
    for _, _, mnemonic, operands in _capstone().disasm_lite(word.to_bytes(4, "little"), 0):
        return Instruction(word, mnemonic, operands)
    # Capstone 5 refuses `ldtr w1, [x1]`, which loads its own base. It differs from `ldur` in one bit.
    if word & _ACCESS_KIND == _UNPRIVILEGED and (plain := decode(word ^ UNPRIVILEGED_BIT)).text.startswith("ldur"):
        return Instruction(word, plain.mnemonic.replace("ldur", "ldtr"), plain.operands)
    names = (name for name, (bits, value) in _UNKNOWN_TO_CAPSTONE.items() if word & bits == value)
    return Instruction(word, next(names, ""), "")


def decode_all(code: bytes) -> tuple[Instruction, ...]:
    return _decode_all(bytes(code))


@lru_cache(maxsize=1 << 15)
def _decode_all(code: bytes) -> tuple[Instruction, ...]:
    """Each analysis reads a function again, and to look its words up one by one is a tenth of the index's time."""
    return tuple(map(decode, struct.unpack_from(f"<{len(code) // 4}I", code)))


def flow_changes(code: Sequence[Instruction]) -> list[tuple[int, Instruction]]:
    """The instructions whose flow is not `NEXT`, with their positions. They are about one in four."""
    plain = Flow.NEXT
    return [(index, instruction) for index, instruction in enumerate(code) if instruction.flow is not plain]


def branch_targets(code: bytes, address: int) -> list[int]:
    """Where every `b` and `bl` goes. This decodes nothing else, so it suits a whole kernel."""
    import numpy as np

    words = np.frombuffer(code, "<i4", len(code) // 4)
    (branches,) = np.nonzero(words & _BRANCH_KIND == _BRANCH)
    return [address + 4 * index for index in np.unique(branches + (words[branches] << 6 >> 6)).tolist()]


def return_offsets(code: bytes) -> Iterator[int]:
    """Where every `ret`, `retaa` and `retab` lies. This too decodes nothing else."""
    return (found.start() for found in _RETURNS.finditer(code) if found.start() % 4 == 0)


def _has_unsigned_offset(word: int) -> bool:
    """Whether it is a load or store such as `ldr x0, [x1, #8]`."""
    return word & 0x3B000000 == 0x39000000


def named_pages(code: bytes, address: int) -> list[int]:
    """The result of every `adrp`. Like `branch_targets`, this decodes nothing else."""
    import numpy as np

    words = np.frombuffer(code, "<i4", len(code) // 4).astype(np.int64)
    (found,) = np.nonzero(words & _ADRP_MASK == _ADRP)
    distances = (words[found] << 40 >> 45 << 2) | (words[found] >> 29 & 3)
    pages = np.unique(((address & 0xFFF) + 4 * found >> 12) + distances)
    return [(address >> 12) + page << 12 for page in pages.tolist()]


@cache
def _flow(mnemonic: str, top_bits: int) -> Flow:
    if _is_unallocated(top_bits) and mnemonic not in _UNKNOWN_TO_CAPSTONE:
        return Flow.INVALID
    name, dot, _ = mnemonic.partition(".")
    return _FLOWS.get(name + dot, Flow.NEXT)


def _is_unallocated(top_bits: int) -> bool:
    """Whether bits 25 to 31 name a group that Arm reserves. Elsewhere, a word with no name may be a newer one."""
    group = top_bits & 0xF
    return group in (0, 1, 3) or (group & 7 == 7 and top_bits >> 3 in (0xB, 0xD, 0xF))


def _signed(text: str) -> int:
    """Capstone prints some negative numbers as 64 unsigned bits."""
    number = int(text, 0)
    return number - (1 << 64) if number >> 63 == 1 else number


@lru_cache(maxsize=1 << 16)
def _without_register_numbers(text: str) -> str:
    return _REGISTER.sub(lambda register: register[1] or register[2] or "x", text)


@cache
def _capstone() -> Any:
    import capstone

    return capstone.Cs(capstone.CS_ARCH_ARM64, capstone.CS_MODE_ARM)
