"""Divide tasks into header and records, where some headers have one more word."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from anefw.spec import Bits
from anefw_infer.grammar.framing import Span
from anefw_infer.grammar.tiling import Tiling

_BEST_FLAGS = 3


class Parser(NamedTuple):
    tiling: Tiling
    flag: Bits | None
    """The header has one more word where all these bits are set."""

    def starts(self, span: Span) -> list[int] | None:
        """Where the task's records start, or `None` if they do not fill it."""
        header = self.tiling.header_words
        if span.used <= header:
            return None
        is_longer = self.flag is not None and span.words[self.flag.word] & self.flag.mask == self.flag.mask
        return self.tiling.starts(span, header + 1 if is_longer else header)

    def size(self, span: Span) -> int | None:
        """The task's words, up to the end of its last record."""
        starts = self.starts(span)
        return starts[-1] + 1 + self.tiling.count(span.words[starts[-1]]) if starts else None


def parsers(tiling: Tiling, spans: Sequence[Span]) -> Iterator[Parser]:
    """The tiling with no flag, and with each of the flags that best tell which headers are longer."""
    yield Parser(tiling, None)
    header = tiling.header_words
    spans = [span for span in spans if span.used > header + 1]
    plain = np.array([tiling.starts(span, header) is not None for span in spans], bool)
    longer = np.array([tiling.starts(span, header + 1) is not None for span in spans], bool)
    # A task that records fill either way looks longer if its second word after the header starts other tasks.
    firsts = {span.words[header] for span, fits in zip(spans, plain, strict=True) if fits}
    looks_longer = longer & (~plain | np.array([span.words[header + 1] in firsts for span in spans], bool))
    if not looks_longer.any():
        return
    flags = [Bits(lsb, width, word) for width in (1, 2) for word in range(header) for lsb in range(33 - width)]
    masks = np.array([flag.mask for flag in flags])
    headers = np.array([span.words[:header] for span in spans])
    flagged = (headers[:, [flag.word for flag in flags]] & masks == masks).T
    filled = np.where(flagged, longer, plain).sum(axis=1)
    caught = (flagged & looks_longer).sum(axis=1)
    useful = (caught > 0) & (filled >= plain.sum()) & ~flagged.all(axis=1)
    ranked = sorted(np.flatnonzero(useful), key=lambda index: (-filled[index], -caught[index], flagged[index].sum()))
    distinct: dict[bytes, Bits] = {}
    for index in ranked:
        distinct.setdefault(flagged[index].tobytes(), flags[index])
    yield from (Parser(tiling, flag) for flag in list(distinct.values())[:_BEST_FLAGS])
