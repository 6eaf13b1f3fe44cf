"""Choose the grammar that explains most of the streams, and set the others aside by name.

The candidates are the known generations' grammars, those with a header of another length, and the one that a search
finds. The best explains most streams. Among equals it has the shortest description, which includes the grammar's own.

It must explain more than half of the files, and save 15% over no structure. Those within 8 bits of it are its rivals.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from anefw.spec import Grammar
from anefw_infer.grammar.commands import find_command_grammar
from anefw_infer.grammar.fit import ProbeFit, fit
from anefw_infer.grammar.headers import with_other_headers
from anefw_infer.grammar.sampling import spread
from anefw_infer.grammar.search import Found, find_grammar
from anefw_infer.probes import Probe

_HEADER_CHANGES = (-2, -1, 1, 2)
_CHANGED_HEADER = 10.0
"""Bits for each word by which a known grammar's header is changed."""
_TRIAL_STREAMS = 12
"""Most changed headers fail on so few, which saves decoding the rest."""
_NEW_GRAMMAR = 100.0
"""Bits, to state a framing and two kinds of record: about twenty numbers of five bits."""


class Decoded(NamedTuple):
    found: Found
    probes: Sequence[Probe]
    """The streams that it explains, with their tasks."""
    misfits: Sequence[tuple[str, str]]
    """The name of each other stream, and the cause."""


class _Choice(NamedTuple):
    found: Found
    fit: ProbeFit
    bits: float

    @classmethod
    def of(cls, found: Found, fitted: ProbeFit, own_bits: float = 0.0) -> "_Choice":
        return cls(found, fitted, fitted.bits() + own_bits)

    @property
    def rank(self) -> tuple[int, float]:
        return len(self.fit.misfits), self.bits


def choose_grammar(probes: Sequence[Probe], known: Sequence[Grammar] = ()) -> Decoded | None:
    """`known` are other generations' grammars. `None` if no grammar explains more than half of the streams."""
    candidates = [candidate for grammar in dict.fromkeys(known) for candidate in _from_known(probes, grammar)]
    best = min(candidates, key=lambda candidate: candidate.rank, default=None)
    # The search is slow, and cannot better a known grammar that leaves nothing unexplained.
    is_settled = best and not best.found.bits and _explains_all(best.fit, probes) and not best.fit.has_stray_bits
    if not is_settled and (searched := _searched(probes)):
        best = min([*candidates, searched], key=lambda candidate: candidate.rank)
    if not best or not _explains_most(best.fit, probes):
        return None
    return Decoded(best.found, best.fit.probes, best.fit.misfits)


def _explains_all(fitted: ProbeFit, probes: Sequence[Probe]) -> bool:
    return len(fitted.probes) == sum(bool(probe.data) for probe in probes)


def _explains_most(fitted: ProbeFit, probes: Sequence[Probe]) -> bool:
    return 2 * len(fitted.probes) > sum(bool(probe.data) for probe in probes)


def _from_known(probes: Sequence[Probe], grammar: Grammar) -> Iterator[_Choice]:
    if not grammar.triggers:
        grammar = _with_closing_address_checked(probes, grammar)
    yield _Choice.of(Found(grammar, 0, 0, rivals=(), overlaps=True), fit(probes, grammar))
    few = spread(probes, _TRIAL_STREAMS)
    for changed in with_other_headers(grammar, _HEADER_CHANGES):
        if _explains_most(fit(few, changed), few):
            fitted = fit(probes, changed)
            found = Found(changed, fitted.bits(), fitted.bits_without(), rivals=(), overlaps=True)
            yield _Choice.of(found, fitted, _CHANGED_HEADER * abs(changed.header_words - grammar.header_words))


def _with_closing_address_checked(probes: Sequence[Probe], grammar: Grammar) -> Grammar:
    """The register that ends a task may have moved. It is kept only if each task of most streams writes it."""
    if grammar.closing_address is None:
        return grammar
    without = replace(grammar, closing_address=None)
    decoded = fit(probes, without).probes
    closed = sum(all(grammar.closing_address in task.layout.last_write for task in probe.tasks) for probe in decoded)
    return grammar if 2 * closed > len(decoded) else without


def _searched(probes: Sequence[Probe]) -> _Choice | None:
    """Odd streams may bend the first result, so the search is repeated without them."""
    first = _search(probes, probes)
    if not first or _explains_all(first.fit, probes):
        return first
    second = _search(first.fit.probes, probes)
    return second if second and len(second.fit.probes) >= len(first.fit.probes) else first


def _search(evidence: Sequence[Probe], probes: Sequence[Probe]) -> _Choice | None:
    """The grammar that `evidence` gives, if it explains most of `probes`."""
    streams = [probe.data for probe in evidence]
    slots = {tensor.slot for probe in evidence for tensor in probe.tensors}
    candidates = []
    for search in (partial(find_grammar, slots=slots), find_command_grammar):
        if (found := search(streams)) and _explains_most(fitted := fit(probes, found.grammar), probes):
            candidates.append(_Choice.of(found, fitted, _NEW_GRAMMAR))
            # Any file is one task with a link of zero, so such a grammar must also beat one of commands.
            if not found.grammar.next_offset or any(len(probe.tasks) > 1 for probe in fitted.probes):
                break
    return min(candidates, key=lambda candidate: candidate.rank, default=None)
