"""From probes to a grammar, claims about fields, and the text of a spec."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import get_args

from anefw.spec import Spec
from anefw_infer.checking import Checker, Verdict
from anefw_infer.fields.claims import Claim
from anefw_infer.fields.search import find_claims
from anefw_infer.fixed.instructions import Instructions
from anefw_infer.fixed.labelled import from_labels
from anefw_infer.fixed.unlabelled import from_bytes
from anefw_infer.grammar.choice import Decoded, choose_grammar
from anefw_infer.grammar.search import Found
from anefw_infer.guards import guard_tables, refuted_rules
from anefw_infer.layout import Layout, framing_bits
from anefw_infer.like.known import Known
from anefw_infer.like.rounds import carry_over
from anefw_infer.like.stand_ins import StandIns
from anefw_infer.probes import Probe
from anefw_infer.writer import CITED, Table, differences, grammar_table, layout_tables, loaded, spec_text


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
    """The generation that most of the names come from."""
    tables: Table
    verdicts: Sequence[Verdict]
    """For each probe, how it fares under the spec. Empty without a known generation, since nothing then lifts."""

    @property
    def rivals(self) -> tuple[str, ...]:
        return _rival_grammars(self.found)

    @property
    def summary(self) -> str:
        grammar = self.found.grammar
        framing = "linked" if grammar.next_offset else "sized"
        kinds = " and ".join(kind.name for kind in grammar.records)
        if grammar.triggers:
            kept = ", and registers that keep their values" * grammar.persistent
            return f"{kinds} records, with {len(grammar.triggers)} triggers that end a task{kept}"
        return f"{framing} tasks with {grammar.header_words} header words, then {kinds} records"

    def remarks(self) -> Iterator[str]:
        yield from (f"rival grammar: {rival}" for rival in self.rivals)
        yield from (f"warning: {name} does not fit, and is left out: {cause}" for name, cause in self.misfits)
        if self.known:
            roles = {entry.role for entries in self.layout.entries.values() for entry in entries} - {None}
            yield f"roles from {self.known.generation}: {len(roles)} placed, {len(self.layout.assumed)} assumed"
            counts = ", ".join(f"{self.verdicts.count(verdict)} {verdict}" for verdict in get_args(Verdict))
            yield f"checked against the probes: {counts}"
            yield f"operations that passed: {', '.join(self.tables['checked']['operations']) or 'none'}"
        if self.layout.lost:
            yield f"warning: no place found for {', '.join(sorted(self.layout.lost))}"

    def reset(self, claim: Claim) -> int | None:
        return self.layout.resets.get(claim.home)

    def spec(self, generation: str) -> str:
        source = f"anefw infer, on {len(self.probes)} probes"
        source += f", with names and roles from {self.known.generation}" if self.known else ""
        return spec_text(generation, source, self.tables)


def infer(
    probes: Sequence[Probe], knowns: Sequence[Known] = (), stand_ins: StandIns | None = None
) -> Tasks | Instructions | None:
    """`None` if no format is found."""
    # Labels for each instruction settle the matter. Otherwise tasks come first: equal tasks also have a period.
    filled = [probe for probe in probes if probe.data]
    if labelled := from_labels(filled):
        return labelled
    chosen = choose_grammar(probes, [known.spec.grammar for known in knowns])
    if chosen is None:
        return from_bytes(filled)
    return describe(chosen, knowns, stand_ins or StandIns(None))


def describe(chosen: Decoded, knowns: Sequence[Known], stand_ins: StandIns) -> Tasks:
    found, probes, misfits = chosen
    carried = carry_over(found.grammar, probes, knowns, stand_ins) if knowns else None
    layout = carried.layout if carried else Layout(probes)
    claims = [_with_roles(claim, layout) for claim in find_claims(probes, framing_bits(found.grammar))]
    layout.add_claims(claims)
    layout.name_by_tensors()
    if not found.grammar.persistent:
        layout.settle_resets()
    tables = {"grammar": CITED | {"doc": _grammar_doc(found)} | grammar_table(found.grammar)}
    if carried is None:
        return Tasks(found, probes, misfits, claims, layout, None, tables | layout_tables(layout, None, None), [])
    tables |= layout_tables(layout, carried.nearest, carried.datapath)
    checker = Checker()
    draft = loaded(tables)
    refuted = refuted_rules(draft, probes, checker, carried.confirmed)
    tables["rules"] = {name: rule for name, rule in tables["rules"].items() if name not in refuted}
    draft = replace(draft, rules=tuple(rule for rule in draft.rules if rule.name not in refuted))
    rules, tables["checked"] = guard_tables(draft, probes, checker.verdicts(draft, probes), carried)
    tables["rules"] |= rules
    verdicts = checker.verdicts(loaded(tables), probes)
    return Tasks(found, probes, misfits, claims, layout, carried.nearest, tables, verdicts)


def _rival_grammars(found: Found) -> tuple[str, ...]:
    texts = dict.fromkeys(differences(found.grammar, rival) for rival in found.rivals)
    # Kinds that keep their counts in different places are how values pass for records.
    is_untidy = len({kind.length and kind.length.lsb for kind in found.grammar.records} - {None}) > 1
    return (*texts, *["addresses in another unit"] * (not found.overlaps), *["fewer kinds of record"] * is_untidy)


def _grammar_doc(found: Found) -> str:
    if not found.bits:
        return "A known generation's, which decodes every probe"
    doc = f"{found.bits:.0f} bits describe the tasks searched, against {found.bits_without:.0f} with no grammar"
    return doc + f". Rivals: {'; '.join(_rival_grammars(found))}" * bool(_rival_grammars(found))


def _with_roles(claim: Claim, layout: Layout) -> Claim:
    """A claim that is in doubt anyway also names the roles that the tensors cannot tell apart."""
    roles = () if claim.enum or claim.array else layout.roles_of(claim.home, claim.mask)
    rivals = (*claim.rivals, *roles) if claim.rivals and len(roles) > 1 else claim.rivals
    return replace(claim, roles=roles, rivals=tuple(dict.fromkeys(rivals)))
