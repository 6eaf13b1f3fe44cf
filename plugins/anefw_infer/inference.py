"""From probes to a grammar, claims about fields, and the text of a spec."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import NamedTuple, get_args

from anefw.spec import Spec
from anefw_infer.checking import Checker, Verdict, program_of
from anefw_infer.fields.claims import COINCIDENCE, Claim
from anefw_infer.fields.search import find_claims
from anefw_infer.fixed.instructions import Instructions
from anefw_infer.fixed.labelled import from_labels
from anefw_infer.fixed.unlabelled import from_bytes
from anefw_infer.grammar.choice import Decoded, choose_grammar
from anefw_infer.grammar.search import Found
from anefw_infer.guards import alike_roles, guard_rules, refuted_rules, sort_tasks
from anefw_infer.layout import Layout, framing_bits
from anefw_infer.like.known import read_tasks
from anefw_infer.like.rounds import Carried, carry_over
from anefw_infer.open_roles import OpenRoles
from anefw_infer.probes import Probe
from anefw_infer.reading import Models
from anefw_infer.writer import CITED, Table, differences, grammar_table, layout_tables, loaded, spec_text


class Report(NamedTuple):
    """How the programs fare under a spec that has roles."""

    verdicts: Sequence[Verdict]
    failures: Mapping[str, str]
    """For each program that is refused, the cause."""
    twins: Collection[tuple[str, str]]
    right_tasks: int
    passed: Sequence[str]
    """The operations whose probes are all right."""
    open_roles: OpenRoles


@dataclass(frozen=True)
class Tasks:
    """An inferred format of tasks."""

    found: Found
    probes: Sequence[Probe]
    misfits: Sequence[tuple[str, str]]
    """The name of each stream that the grammar does not decode, and the cause."""
    claims: Sequence[Claim]
    layout: Layout
    tables: Table
    report: Report | None
    """None without a known generation, since nothing then lifts."""

    @property
    def rivals(self) -> tuple[str, ...]:
        return _rival_grammars(self.found)

    @property
    def summary(self) -> str:
        grammar = self.found.grammar
        framing = "linked" if grammar.next_offset else "sized"
        kinds = " and ".join(kind.name for kind in grammar.records)
        if grammar.triggers:
            kept = ", and registers that keep their values" if grammar.persistent else ""
            return f"{kinds} records, with {len(grammar.triggers)} triggers that end a task{kept}"
        return f"{framing} tasks with {grammar.header_words} header words, then {kinds} records"

    def remarks(self) -> Iterator[str]:
        yield from (f"rival grammar: {rival}" for rival in self.rivals)
        yield from (f"warning: {name} does not fit, and is left out: {cause}" for name, cause in self.misfits)
        if self.report is None:
            yield "no known generation has such records, so none gave names; to try one anyway, use --like"
            return
        verdicts, failures, twins, right_tasks, passed, open_roles = self.report
        roles = {entry.role for entries in self.layout.entries.values() for entry in entries} - {None}
        yield f"roles from {open_roles.nearest.generation}: {len(roles)} placed, {len(self.layout.assumed)} assumed"
        counts = ", ".join(f"{verdicts.count(verdict)} {verdict}" for verdict in get_args(Verdict))
        yield f"programs with a known generation's twin: {len(dict(twins))} of {len(self.probes)}"
        for name, twin in twins:
            if PurePath(name).stem != PurePath(twin).stem:
                yield f"  {name} is taken to compute what {twin} does"
        yield f"checked against the probes: {counts}"
        yield from (f"  {name}: {cause}" for name, cause in failures.items())
        yield f"tasks found right, by their probe or by a twin: {right_tasks} of {self.layout.tasks}"
        yield f"operations that passed: {', '.join(passed) or 'none'}"
        if self.layout.lost:
            yield f"warning: no place found for {', '.join(sorted(self.layout.lost))}"

    def reset(self, claim: Claim) -> int | None:
        return self.layout.resets.get(claim.location)

    def spec(self, generation: str) -> str:
        source = f"anefw infer, on {len(self.probes)} probes"
        if self.report:
            source += f", with names and roles mostly from {self.report.open_roles.nearest.generation}"
        return spec_text(generation, source, self.tables)


def infer(probes: Sequence[Probe], models: Models | None = None) -> Tasks | Instructions | None:
    """`None` if no format is found."""
    # Labels for each instruction settle the matter. Otherwise tasks come first: equal tasks also have a period.
    filled = [probe for probe in probes if probe.data]
    if labelled := from_labels(filled):
        return labelled
    chosen = choose_grammar(probes, [known.spec.grammar for known in models.knowns] if models else ())
    if chosen is None:
        return from_bytes(filled)
    if models and not models.are_related:
        has_known_records = any(known.spec.grammar.records == chosen.found.grammar.records for known in models.knowns)
        models = models if has_known_records else None
    return describe(chosen, models)


def describe(chosen: Decoded, models: Models | None) -> Tasks:
    found, probes, misfits = chosen
    checker = Checker()
    carried = carry_over(found.grammar, probes, models.knowns, models.stand_ins, checker) if models else None
    layout = carried.layout if carried else Layout(probes)
    claims = find_claims(probes, framing_bits(found.grammar))
    claims = [_with_roles(claim, layout) for claim in claims if not _is_outweighed(claim, layout)]
    layout.add_claims(claims)
    layout.name_by_tensors()
    if not found.grammar.persistent:
        layout.settle_resets()
    tables = {"grammar": CITED | {"doc": _grammar_doc(found)} | grammar_table(found.grammar)}
    if carried is None:
        return Tasks(found, probes, misfits, claims, layout, tables | layout_tables(layout, None, None), None)
    tables |= layout_tables(layout, carried.nearest, carried.datapath)
    guards, report = _checked(tables, probes, carried, checker)
    return Tasks(found, probes, misfits, claims, layout, tables | guards, report)


def _checked(tables: Table, probes: Sequence[Probe], carried: Carried, checker: Checker) -> tuple[Table, Report]:
    """The spec's `rules` and `checked`, and how the programs fare with them."""
    draft = loaded(tables)
    verdicts = dict(zip(probes, checker.verdicts(replace(draft, rules=()), probes), strict=True))
    tasks = sort_tasks(draft, verdicts, carried.confirmed)
    refuted = refuted_rules(draft, tasks)
    rules = {name: rule for name, rule in tables["rules"].items() if name not in refuted}
    guessed = {
        entry.role for entries in carried.layout.entries.values() for entry in entries if entry.is_guess and entry.role
    }
    rules |= guard_rules(draft, tasks, guessed)
    operations = {verdict: set[str]() for verdict in get_args(Verdict)}
    for probe, verdict in verdicts.items():
        operations[verdict].add(str(probe.parameters.get("op", "unnamed")))
    passed = sorted(operations["right"] - operations["refused"] - operations["wrong"])
    alike = alike_roles(draft, tasks.right)
    checked = CITED | {"operations": passed, "alike": {first: rest for first, *rest in alike}}
    guards = {"rules": rules, "checked": checked}
    open_roles = OpenRoles.of(carried.nearest, read_tasks(draft, tasks.right), alike)
    spec = loaded(tables | guards)
    final = checker.verdicts(spec, probes)
    failures = {probe.name: cause for probe in probes if (cause := _failure(spec, probe, verdicts[probe]))}
    return guards, Report(final, failures, carried.twins, len(tasks.right), passed, open_roles)


def _failure(spec: Spec, probe: Probe, verdict: Verdict) -> str | None:
    if verdict == "wrong":
        return "it lifts, and does not compute what it should"
    operations = program_of(spec, probe).operations
    return next((f"task {one.task}: {one.refusal}" for one in operations if one.refusal), None)


def _rival_grammars(found: Found) -> tuple[str, ...]:
    texts = list(dict.fromkeys(differences(found.grammar, rival) for rival in found.rivals))
    # Kinds that keep their counts in different places are how values pass for records.
    is_untidy = len({kind.length and kind.length.lsb for kind in found.grammar.records} - {None}) > 1
    if not found.overlaps:
        texts.append("addresses in another unit")
    if is_untidy:
        texts.append("fewer kinds of record")
    return tuple(texts)


def _grammar_doc(found: Found) -> str:
    if not found.bits:
        return "A known generation's, which decodes every probe"
    doc = f"{found.bits:.0f} bits describe the tasks searched, against {found.bits_without:.0f} with no grammar"
    rivals = _rival_grammars(found)
    return f"{doc}. Rivals: {'; '.join(rivals)}" if rivals else doc


def _is_outweighed(claim: Claim, layout: Layout) -> bool:
    """Whether it may be a coincidence, in bits for which a known field has better evidence."""
    entries = layout.entries.get(claim.location, ())
    return COINCIDENCE in claim.rivals and any(entry.mask & claim.mask and not entry.is_guess for entry in entries)


def _with_roles(claim: Claim, layout: Layout) -> Claim:
    """A claim that is in doubt anyway also names the roles that the tensors cannot tell apart."""
    roles = () if claim.enum or claim.array else layout.roles_of(claim.location, claim.mask)
    rivals = (*claim.rivals, *roles) if claim.rivals and len(roles) > 1 else claim.rivals
    return replace(claim, roles=roles, rivals=tuple(dict.fromkeys(rivals)))
