"""Where a header ends: some have one more word, and another generation's may have a few more or fewer."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from anefw.spec import Bits, Grammar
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


def with_other_headers(grammar: Grammar, changes: Sequence[int]) -> Iterator[Grammar]:
    """With so many more words. A flag for a longer header may be gone, or may have moved with the header's end."""
    framing = [bits.word for bits in (grammar.task_size, grammar.next_offset, grammar.next_size) if bits]
    flag = grammar.extra_header_word
    for change in changes:
        if framing and max(framing) < grammar.header_words + change:
            changed = replace(grammar, header_words=grammar.header_words + change, extra_header_word=None)
            yield changed
            if flag and flag.word + change >= 0:
                yield replace(changed, extra_header_word=flag._replace(word=flag.word + change))


def parsers(tiling: Tiling, spans: Sequence[Span]) -> Iterator[Parser]:
    """The tiling with no flag, and with each of the few flags under which the tasks have the fewest records.

    A task that is read from the wrong word may still be filled, but in more records: small values pass for short ones.
    """
    yield Parser(tiling, None)
    header = tiling.header_words
    spans = [span for span in spans if span.used > header + 1]
    saved = np.array([_records(tiling, span, header) - _records(tiling, span, header + 1) for span in spans])
    if not (saved > 0).any():
        return
    if saved.sum() > 0:
        # A few streams with shorter headers have refuted the length that most have.
        yield Parser(tiling._replace(header_words=header + 1), None)
    flags = [Bits(lsb, width, word) for width in (1, 2) for word in range(header) for lsb in range(33 - width)]
    masks = np.array([flag.mask for flag in flags])
    headers = np.array([span.words[:header] for span in spans])
    flagged = (headers[:, [flag.word for flag in flags]] & masks == masks).T
    gains = np.where(flagged.all(axis=1), 0, flagged @ saved)
    distinct: dict[bytes, Bits] = {}
    for index in np.argsort(-gains, kind="stable")[: np.count_nonzero(gains > 0)]:
        distinct.setdefault(flagged[index].tobytes(), flags[index])
    yield from (Parser(tiling, flag) for flag in list(distinct.values())[:_BEST_FLAGS])


def _records(tiling: Tiling, span: Span, header_words: int) -> int:
    """A task that records do not fill counts one for each word."""
    starts = tiling.starts(span, header_words)
    return len(starts) if starts else span.used
