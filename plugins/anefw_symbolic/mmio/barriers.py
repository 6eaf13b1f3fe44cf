"""The loads and stores that barriers guard: a write to a device follows one, and a read precedes one."""

from collections.abc import Iterator, Mapping

from anefw.arm64 import Flow, Instruction
from anefw_symbolic.engine.trace import Access

_BARRIERS = ("dmb", "dsb")
# These span the whole system. Between processors, code asks only for the inner domain.
_AFTER_READ, _BEFORE_WRITE = ("sy", "ld"), ("sy", "st")
# In instructions: the compiler may compute the address and the value between a barrier and its access.
_REACH = 16


def guarded(
    start: int, code: tuple[Instruction, ...], accesses: Mapping[int, Access], linux: bool, full: bool
) -> Iterator[list[Access]]:
    """For each barrier, the accesses of which it guards one. The flags say which kinds count."""
    for index, barrier in enumerate(code):
        if barrier.mnemonic not in _BARRIERS:
            continue
        candidates = []
        if (full and barrier.operands in _BEFORE_WRITE) or (linux and barrier.text == "dmb oshst"):
            after = _nearby(start, code, accesses, range(index + 1, min(index + _REACH, len(code))))
            candidates += [access for access in after if access.is_write][:1]
        if (full and barrier.operands in _AFTER_READ) or (
            linux and barrier.text == "dmb oshld" and _ends_readl(code, index)
        ):
            before = _nearby(start, code, accesses, range(index - 1, max(index - _REACH, -1), -1))
            candidates += [access for access in before[:1] if not access.is_write]
        yield candidates


def _ends_readl(code: tuple[Instruction, ...], index: int) -> bool:
    """`readl` goes on to a branch to itself; `dma_rmb`, which guards memory, does not."""
    return any(later.flow is Flow.BRANCH and not later.distance for later in code[index : index + _REACH])


def _nearby(start: int, code: tuple[Instruction, ...], accesses: Mapping[int, Access], indices: range) -> list[Access]:
    found = []
    for index in indices:
        if code[index].flow is not Flow.NEXT or code[index].mnemonic in _BARRIERS:
            break
        if start + 4 * index in accesses:
            found.append(accesses[start + 4 * index])
    return found
