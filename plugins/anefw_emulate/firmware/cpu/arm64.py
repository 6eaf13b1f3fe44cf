"""The little that the emulator needs to read from instruction words."""

MASK = (1 << 64) - 1
BRANCH_TO_ITSELF = 0x14000000
WAIT_FOR_INTERRUPT = 0xD503207F


def is_call(word: int) -> bool:
    """`bl`, `blr`, and its authenticated forms."""
    return word & 0xFC000000 == 0x94000000 or word & 0xFEFF0000 == 0xD63F0000


def is_system(word: int) -> bool:
    """`mrs`, `msr`, and cache and TLB maintenance."""
    return word & 0xFFC00000 == 0xD5000000


def exception_call(word: int) -> str | None:
    mnemonic = {0xD4000001: "svc", 0xD4000002: "hvc", 0xD4000003: "smc", 0xD4200000: "brk", 0xD4400000: "hlt"}
    name = mnemonic.get(word & 0xFFE0001F)
    return name and f"{name} #{word >> 5 & 0xFFFF:#x}"


def compared_constant(word: int) -> int | None:
    """The immediate of a `cmp`."""
    return (word >> 10 & 0xFFF) << 12 * (word >> 22 & 1) if word & 0x7F80001F == 0x7100001F else None
