"""Make rival layouts from the known generations, and keep the one under which most probes compute the right thing."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from anefw import FormatError
from anefw.spec import Grammar, Spec
from anefw_infer.checking import Checker, Verdict
from anefw_infer.grammar.search import decode
from anefw_infer.layout import Layout, framing_bits
from anefw_infer.like.matching import carry_over
from anefw_infer.like.pairs import pair_tasks
from anefw_infer.like.unchanged import unchanged_layout
from anefw_infer.probes import Probe


class Known(NamedTuple):
    """A generation that has a spec, and its probes."""

    spec: Spec
    probes: Sequence[Probe]


class Rival(NamedTuple):
    grammar: Grammar
    probes: Sequence[Probe]
    """Decoded by that grammar."""
    layout: Layout
    known: Spec
    verdicts: Sequence[Verdict] = ()

    @property
    def score(self) -> tuple[int, int]:
        return self.verdicts.count("right"), -self.verdicts.count("wrong")

    def checked(self, checker: Checker) -> "Rival":
        return self._replace(verdicts=checker.verdicts(self.layout.as_spec(self.grammar, self.known), self.probes))


def rivals(grammar: Grammar | None, probes: Sequence[Probe], knowns: Sequence[Known], checker: Checker) -> list[Rival]:
    """The best first. `grammar` is the one that the search found. Of equals, the one that changes least wins."""
    unchanged = [
        Rival(known.spec.grammar, decoded, unchanged_layout(known.spec, decoded), known.spec).checked(checker)
        for known in knowns
        if (decoded := _decoded(probes, known.spec.grammar))
    ]
    # A layout that gets nothing right may only mean that the grammar fits by chance.
    found = [rival for rival in unchanged if rival.score[0]]
    if not any(set(rival.verdicts) <= {"right", "unchecked"} for rival in found):
        readings = _readings(grammar, probes, unchanged)
        found += [rival.checked(checker) for reading in readings for rival in _matched(*reading, knowns)]
    return sorted(
        found, key=lambda rival: (*rival.score, bool(rival.layout.names), -_unexplained_bits(rival)), reverse=True
    )


def _decoded(probes: Sequence[Probe], grammar: Grammar) -> list[Probe] | None:
    with suppress(FormatError):
        decoded = [probe.with_tasks(decode(probe.data, grammar)) for probe in probes]
        return decoded if all(task.values for probe in decoded for task in probe.tasks) else None
    return None


def _unexplained_bits(rival: Rival) -> int:
    layout = rival.layout
    return sum((word & ~layout.taken(home)).bit_count() for home, words in layout.written.items() for word in words)


def _readings(
    grammar: Grammar | None, probes: Sequence[Probe], unchanged: Sequence[Rival]
) -> Iterator[tuple[Grammar, Sequence[Probe]]]:
    """Each distinct way to decode the probes. A known grammar also says what their few records leave open."""
    options = [(rival.grammar, rival.probes) for rival in unchanged]
    options += [(grammar, decoded)] if grammar and (decoded := _decoded(probes, grammar)) else []
    seen = set()
    for one, decoded_probes in sorted(options, key=lambda option: _leftovers(option[1])):
        tasks = (task for probe in decoded_probes for task in probe.tasks)
        if (key := tuple((task.header, *task.layout.slots.items()) for task in tasks)) not in seen:
            seen.add(key)
            yield one, decoded_probes


def _leftovers(probes: Sequence[Probe]) -> int:
    return sum(bool(record.leftover) for probe in probes for task in probe.tasks for record in task.layout.records)


def _matched(grammar: Grammar, probes: Sequence[Probe], knowns: Sequence[Known]) -> Iterator[Rival]:
    for known in knowns:
        pairs = pair_tasks(known.probes, probes)
        twins = [pair for pair in pairs if pair.is_twin]
        for some in filter(None, [twins, pairs] if len(twins) < len(pairs) else [pairs]):
            carry_over(known.spec, some, layout := Layout(probes), framing_bits(grammar))
            yield Rival(grammar, probes, layout, known.spec)
