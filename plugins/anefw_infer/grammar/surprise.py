"""A quick estimate of description length: a true record word predicts the words that follow it."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from anefw_infer.grammar.framing import MAX_HEADER, Span
from anefw_infer.grammar.sampling import Array

_REACH = 80


class Surprise:
    """Bits to code a task's words, given all the other words of a set of tasks."""

    def __init__(self, spans: Sequence[Span]) -> None:
        words = np.concatenate([span.words[: span.used] for span in spans])
        _, self.ids, occurrences = np.unique(words, return_inverse=True, return_counts=True)
        ends = np.cumsum([span.used for span in spans])
        self.places = {span: slice(end - span.used, end) for span, end in zip(spans, ends, strict=True)}
        self.share = occurrences[self.ids] / len(words)
        self.columns = Counter(entry for span in spans for entry in enumerate(span.words[: MAX_HEADER + 2]))
        self.following = np.zeros((len(words), _REACH + 1))
        positions = np.arange(len(words))
        task_ends = np.repeat(ends, [span.used for span in spans])
        for distance in range(1, _REACH + 1):
            inside = positions + distance < task_ends
            target = np.minimum(positions + distance, len(words) - 1)
            pairs = self.ids * (len(occurrences) + 1) + np.where(inside, self.ids[target] + 1, 0)
            _, index, together = np.unique(pairs, return_inverse=True, return_counts=True)
            chance = (together[index] - 1 + self.share[target]) / occurrences[self.ids]
            self.following[:, distance] = -np.log2(chance) * inside
        # What lies out of reach is coded by its frequency alone.
        self.plain = -np.log2(self.share)

    def without_records(self, span: Span) -> int:
        return round(float(self.plain[self.places[span]].sum()))

    def of_header(self, span: Span) -> Array:
        """For each header length, the cost of the header and of the first record word."""
        words = span.words[: min(span.used, MAX_HEADER + 2)]
        seen = np.array([self.columns[entry] for entry in enumerate(words)])
        chance = (seen - 1 + self.share[self.places[span]][: len(words)]) / len(self.places)
        return np.asarray(np.cumsum(-np.log2(chance)).round().astype(np.int64))

    def after_each_word(self, span: Span) -> Array:
        """For each position and distance, the cost of the words up to that far after it."""
        place = self.places[span]
        beyond = np.arange(span.used)[:, None] + np.arange(_REACH + 1, span.used)
        plain = np.append(self.plain[place], 0)[np.minimum(beyond, span.used)]
        return np.asarray(np.hstack([self.following[place], plain]).cumsum(axis=1).round().astype(np.int64))
