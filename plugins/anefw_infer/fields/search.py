"""Explain each register of each task position, first by the parameters and then by the tensors."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from operator import attrgetter

from anefw_infer.bits import ones, varying
from anefw_infer.fields.arrays import element_claims, find_runs
from anefw_infer.fields.claims import Claim, Column
from anefw_infer.fields.enums import enum_claims
from anefw_infer.fields.numbers import number_claims
from anefw_infer.fields.scopes import Family, Scope, families, scopes
from anefw_infer.probes import Location, Probe, words_of

_MOST_POSITIONS = 16
_SOLID = 24.0
_CONVINCING = 16.0
"""Bits. Unless one claim is this unlikely under shuffled labels, the labels are taken to say nothing."""


def find_claims(probes: Sequence[Probe], reserved: Mapping[Location, int], *, trusting: bool = False) -> list[Claim]:
    """`reserved` are the bits that are explained already. With `trusting`, the labels are surely the probes' own."""
    # A copy of a probe is no further evidence.
    probes = list({(probe.data, repr(probe.labels), repr(probe.measures)): probe for probe in probes}.values())
    by_labels = families([probe for probe in probes if probe.labels], attrgetter("labels"))
    by_tensors = families([probe for probe in probes if probe.measures], attrgetter("measures"))
    claims: list[Claim] = []
    for position in range(min(max((len(probe.tasks) for probe in probes), default=0), _MOST_POSITIONS)):
        present = [probe for probe in probes if len(probe.tasks) > position]
        columns: dict[Location, Column] = defaultdict(dict)
        for probe in present:
            for location, word in words_of(probe.tasks[position]).items():
                columns[location][probe] = word & ~reserved.get(location, 0)
        explainer = _Explainer(set(present), by_labels, by_tensors)
        claims += (replace(claim, task=position) for claim in explainer.explain_all(dict(columns)))
    witnesses = [claim for claim in claims if not claim.by_tensors or not by_labels]
    labelled = len(by_labels[0].probes) if by_labels else len(probes)
    if not trusting and max((claim.chance for claim in witnesses), default=0) < min(_CONVINCING, max(labelled / 2, 4)):
        return []
    # A formula that holds in several families is listed once, with its best support.
    by_support = sorted(claims, key=lambda claim: claim.support)
    distinct = {(claim.task, claim.location, claim.lsb, claim.formula): claim for claim in by_support}
    return sorted(
        distinct.values(), key=lambda claim: (claim.task, not claim.location.in_header, claim.location, claim.lsb)
    )


class _Explainer:
    """Works on the tasks at one position."""

    def __init__(self, present: set[Probe], by_labels: Sequence[Family], by_tensors: Sequence[Family]) -> None:
        self.present = present
        self.by_labels = by_labels
        self.label_scopes = scopes(by_labels)
        self.tensor_scopes = scopes(by_tensors)
        self.known: dict[tuple[tuple[Probe, int], ...], list[Claim]] = {}

    def explain_all(self, columns: dict[Location, Column]) -> Iterator[Claim]:
        rest = dict(columns)
        for run in find_runs(columns):
            # The other elements are stated from the model, but the first may be in use where no other is.
            claims = self.explain(columns[run.model])
            yield from element_claims(run, claims, columns)
            if claims:
                for location in run.array.locations:
                    rest.pop(location, None)
        for location, column in rest.items():
            yield from (replace(claim, location=location) for claim in self.explain(column))

    def explain(self, column: Column) -> list[Claim]:
        key = tuple(column.items())
        if key not in self.known:
            claims: list[Claim] = []
            self._add_numbers(column, self.label_scopes, claims)
            if varying(column.values()):
                for family in self.by_labels:
                    members = set(family.probes)
                    taken = [claim.mask for claim in claims if not members.isdisjoint(claim.probes)]
                    claims += enum_claims(column, family, _without(taken))
            first = claims[:]
            self._add_numbers(column, self.tensor_scopes, claims)
            self.known[key] = [claim if claim in first else replace(claim, by_tensors=True) for claim in claims]
        return self.known[key]

    def _add_numbers(self, column: Column, among: Sequence[Scope], claims: list[Claim]) -> None:
        silent = self.present - column.keys()
        unexplained = _without([claim.mask for claim in claims])
        tried: dict[frozenset[Probe], set[str]] = defaultdict(set)
        for family, category, scope, varied in among:
            writers = frozenset(probe for probe in scope if probe in column)
            # The same writers with no new variable would give the same formulas.
            if not writers or varied <= tried[writers]:
                continue
            tried[writers] |= varied
            free = unexplained & ~_settled(writers, [claim for claim in claims if claim.gain > _SOLID])
            for claim in list(number_claims(column, silent, family, category, scope, free)):
                _admit(claim, claims)


def _admit(claim: Claim, claims: list[Claim]) -> None:
    """A weak claim over many probes may be only the top bits of a field. A better one over fewer replaces it."""
    probes = set(claim.probes)
    clashes = [old for old in claims if old.mask & claim.mask and 2 * len(probes & set(old.probes)) > len(probes)]
    if all(old.gain < claim.gain and claim.mask & ~old.mask for old in clashes):
        claims[:] = [*(old for old in claims if not any(old is clash for clash in clashes)), claim]


def _without(masks: Sequence[int]) -> int:
    free = ones(0, 32)
    for mask in masks:
        free &= ~mask
    return free


def _settled(probes: frozenset[Probe], claims: Sequence[Claim]) -> int:
    """The bits that earlier claims explain in most of these probes."""
    settled = 0
    for claim in claims:
        covered = {probe for other in claims if other.mask & claim.mask for probe in other.probes}
        if 2 * len(covered & probes) > len(probes):
            settled |= claim.mask
    return settled
