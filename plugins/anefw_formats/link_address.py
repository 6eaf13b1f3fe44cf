"""Find the address that raw code was linked for, from the pointers that it holds.

    file offset 0x7120:  "std_svc"            a string starts here, wherever the file is loaded
    file offset 0x7d08:  0x100e7120           a pointer, which leads to it if the base is 0x100e0000

Each pair of a 64-bit word and the start of a string or a function votes for one base. Chance scatters its votes.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from anefw import Lint
from anefw.arm64 import branch_targets, return_offsets

_PAGE = 0x1000
_TEXT = re.compile(rb"(?<=\0)[\t\n\x20-\x7e]{4,}(?=\0)")
# Every worker loads the file, and so much of it takes a tenth of a second.
_BYTES_READ = 4 << 20
# In builds of TF-A, the smallest firmware tried, the true base gets 20 votes or more.
_FEWEST_VOTES = 12
# The winner has this many times the votes of any other base. In U-Boot, whose tables are regular, it has over four.
_LEAD = 3


def base_lints(data: bytes, base: int) -> Iterator[Lint]:
    """With a wrong base, the image's own pointers pass for devices, and its tables lead nowhere."""
    votes = _votes(data[:_BYTES_READ], base % _PAGE)
    (best, most), (_, next_most) = [*votes.most_common(2), (base, 0), (base, 0)][:2]
    if best != base and most >= max(_FEWEST_VOTES, _LEAD * next_most):
        yield Lint(
            rule="doubtful-base",
            location=hex(base),
            message=(
                f"it seems to be linked for {best:#x}: {most} pointers lead to its strings and functions there, "
                f"and {votes[base]} here"
            ),
            evidence="inferred",
        )


def _votes(data: bytes, offset_in_page: int) -> Counter[int]:
    """Only for the bases at this offset in a page, which are those that keep `adrp` right if the given one does."""
    starts: dict[int, list[int]] = defaultdict(list)
    for start in sorted(_starts(data)):
        starts[(start + offset_in_page) % _PAGE].append(start)
    pairs = ((pointer, start) for pointer in _possible_pointers(data) for start in starts.get(pointer % _PAGE, ()))
    return Counter(pointer - start for pointer, start in pairs if pointer >= start)


def _possible_pointers(data: bytes) -> list[int]:
    """The distinct words whose top 16 bits are all equal. That leaves out most instructions and text."""
    import numpy as np

    words = np.frombuffer(data, "<u8", len(data) // 8)
    pointers: list[int] = np.unique(words[np.isin(words >> 48, (0, 0xFFFF))]).tolist()
    return pointers


def _starts(data: bytes) -> set[int]:
    """Of strings, and of the code that follows a return and that no branch reaches, since only a pointer can."""
    after_returns = {offset + 4 for offset in return_offsets(data)}
    return {found.start() for found in _TEXT.finditer(data)} | (after_returns - set(branch_targets(data, 0)))
