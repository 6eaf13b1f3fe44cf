"""The loads and stores that barriers guard: a write to a device follows one, and a read precedes one."""

from collections.abc import Iterator, Mapping

from anefw_symbolic.arm64 import Flow, flow
from anefw_symbolic.engine.trace import Access

_LINUX_READ, _LINUX_WRITE = 0xD50331BF, 0xD50332BF  # dmb oshld, dmb oshst
# dmb and dsb over the whole system. Between processors, code asks only for the inner domain.
_AFTER_READ = (0xD5033FBF, 0xD5033F9F, 0xD5033DBF, 0xD5033D9F)
_BEFORE_WRITE = (0xD5033FBF, 0xD5033F9F, 0xD5033EBF, 0xD5033E9F)
_REACH = 16


def guarded(
    start: int, words: tuple[int, ...], accesses: Mapping[int, Access], linux: bool, full: bool
) -> Iterator[list[Access]]:
    """For each barrier, the accesses of which it guards one. The flags say which kinds count."""
    for index, word in enumerate(words):
        if word >> 12 != 0xD5033:
            continue
        candidates = []
        if (full and word in _BEFORE_WRITE) or (linux and word == _LINUX_WRITE):
            after = _nearby(start, words, accesses, range(index + 1, min(index + _REACH, len(words))))
            candidates += [access for access in after if access.is_write][:1]
        if (full and word in _AFTER_READ) or (linux and word == _LINUX_READ and _ends_readl(words, index)):
            before = _nearby(start, words, accesses, range(index - 1, max(index - _REACH, -1), -1))
            candidates += [access for access in before[:1] if not access.is_write]
        yield candidates


def _ends_readl(words: tuple[int, ...], index: int) -> bool:
    """`readl` goes on to a branch to itself; `dma_rmb`, which guards memory, does not."""
    return any(flow(word) == (Flow.BRANCH, 0) for word in words[index : index + _REACH])


def _nearby(start: int, words: tuple[int, ...], accesses: Mapping[int, Access], indices: range) -> list[Access]:
    found = []
    for index in indices:
        if flow(words[index])[0] is not Flow.NEXT or words[index] & 0xFFFFF0DF == 0xD503309F:
            break
        if start + 4 * index in accesses:
            found.append(accesses[start + 4 * index])
    return found
