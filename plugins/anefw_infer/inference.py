"""From probes to a grammar, claims about fields, and the text of a spec."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from anefw import FormatError, UsageError
from anefw.spec import Grammar, Spec
from anefw_infer.fields.claims import Claim
from anefw_infer.fields.search import find_claims
from anefw_infer.fixed.instructions import Instructions
from anefw_infer.fixed.labelled import from_labels
from anefw_infer.fixed.unlabelled import from_bytes
from anefw_infer.grammar.search import Found, decode, find_grammar
from anefw_infer.layout import Layout
from anefw_infer.like.matching import carry_over
from anefw_infer.like.pairs import pair_tasks
from anefw_infer.probes import Home, Probe
from anefw_infer.writer import CITED, differences, grammar_table, layout_tables, spec_text


class Known(NamedTuple):
    """A generation that has a spec, and its probes."""

    spec: Spec
    probes: Sequence[Probe]


@dataclass(frozen=True)
class Tasks:
    """An inferred format of tasks."""

    found: Found
    probes: Sequence[Probe]
    misfits: Sequence[tuple[str, str]]
    """The name of each stream that the grammar does not decode, and the cause."""
    claims: Sequence[Claim]
    layout: Layout
    known: Spec | None

    @property
    def rivals(self) -> tuple[str, ...]:
        rivals = dict.fromkeys(differences(self.found.grammar, rival) for rival in self.found.rivals)
        return (*rivals, *["addresses in another unit"] * (not self.found.overlaps))

    @property
    def summary(self) -> str:
        grammar = self.found.grammar
        framing = "linked" if grammar.next_offset else "sized"
        kinds = " and ".join(kind.name for kind in grammar.records)
        return f"{framing} tasks with {grammar.header_words} header words, then {kinds} records"

    def remarks(self) -> Iterator[str]:
        yield from (f"rival grammar: {rival}" for rival in self.rivals)
        yield from (f"warning: {name} does not fit, and is left out: {cause}" for name, cause in self.misfits)
        if self.known:
            roles = {entry.role for entries in self.layout.entries.values() for entry in entries} - {None}
            yield f"roles from {self.known.generation}: {len(roles)} placed, {len(self.layout.assumed)} assumed"
        if self.layout.lost:
            yield f"warning: no place found for {', '.join(sorted(self.layout.lost))}"

    def reset(self, claim: Claim) -> int | None:
        return self.layout.resets.get(claim.home)

    def spec(self, generation: str) -> str:
        found = self.found
        doc = f"{found.bits:.0f} bits describe the tasks searched, against {found.bits_without:.0f} with no grammar"
        doc += f". Rivals: {'; '.join(self.rivals)}" * bool(self.rivals)
        source = f"anefw infer, on {len(self.probes)} probes"
        source += f", with names and roles from {self.known.generation}" if self.known else ""
        grammar = CITED | {"doc": doc} | grammar_table(found.grammar)
        return spec_text(generation, source, {"grammar": grammar, **layout_tables(self.layout, self.known)})


def infer(probes: Sequence[Probe], known: Known | None = None) -> Tasks | Instructions | None:
    """`None` if no format is found."""
    # Labels for each instruction settle the matter. Otherwise tasks come first: equal tasks also have a period.
    filled = [probe for probe in probes if probe.data]
    if labelled := from_labels(filled):
        return labelled
    found = find_grammar([probe.data for probe in probes], {t.slot for probe in probes for t in probe.tensors})
    if found is None:
        return from_bytes(filled)
    decoded, misfits = [], []
    for probe in probes:
        try:
            decoded.append(replace(probe, tasks=decode(probe.data, found.grammar)))
        except FormatError as error:
            misfits.append((probe.name, str(error)))
    if len(misfits) > len(decoded):
        return from_bytes(filled)
    reserved, layout = _framing_bits(found.grammar), Layout(decoded)
    claims = [_with_roles(claim, layout) for claim in find_claims(decoded, reserved)]
    if known:
        if not (pairs := pair_tasks(known.probes, decoded)):
            raise UsageError(f"no probe of {known.spec.generation} has the parameters and the task count of one here")
        carry_over(known.spec, pairs, layout, reserved)
    layout.add_claims(claims)
    layout.name_by_tensors()
    layout.settle_resets()
    return Tasks(found, decoded, misfits, claims, layout, known.spec if known else None)


def _framing_bits(grammar: Grammar) -> dict[Home, int]:
    reserved: dict[Home, int] = defaultdict(int)
    for bits in filter(None, (grammar.task_size, grammar.next_offset, grammar.next_size, grammar.extra_header_word)):
        reserved[Home(4 * bits.word, True)] |= bits.mask
    return dict(reserved)


def _with_roles(claim: Claim, layout: Layout) -> Claim:
    """A claim that is in doubt anyway also names the roles that the tensors cannot tell apart."""
    roles = () if claim.enum or claim.array else layout.roles_of(claim.home, claim.mask)
    rivals = (*claim.rivals, *roles) if claim.rivals and len(roles) > 1 else claim.rivals
    return replace(claim, roles=roles, rivals=tuple(dict.fromkeys(rivals)))
