"""Keep an inferred spec from being wrong in silence: it vouches only for what its probes have shown.

Bits without a role block a task where they have a value that no probe had. A role with such a value marks the task as
assumed, and so do two roles that differ for the first time.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from anefw import isa
from anefw.spec import Field, Harmless, Spec, array_name
from anefw_infer.bits import bits_text, ones, runs
from anefw_infer.checking import Checker, Verdict
from anefw_infer.layout import framing_bits
from anefw_infer.probes import Home, Probe, words_of
from anefw_infer.writer import CITED, Hex, Table

_WIDEST_SETTING = 6
"""A wider number is a size or an address. Once two of its values are right, its place and its unit are."""
_PLACES = (
    ".slot",
    ".base",
    "_base",
    "_stride",
    ".offset",
    ".size",
    "tile_height",
    "_log2",
    "task.id",
    "task.last",
    "_id",
)
"""A wrong one breaks the flow of data, which the probes show. Many are of no use to a given task, too."""


def refuted_rules(spec: Spec, probes: Sequence[Probe], checker: Checker) -> set[str]:
    """The known generation's rules that would refuse a probe which is right without them."""
    verdicts = checker.verdicts(replace(spec, rules=()), probes)
    right = [probe for probe, verdict in zip(probes, verdicts, strict=True) if verdict == "right"]
    suspects = [p for p, verdict in zip(right, checker.verdicts(spec, right), strict=True) if verdict == "refused"]
    return {rule.name for rule in spec.rules if "refused" in checker.verdicts(replace(spec, rules=(rule,)), suspects)}


def guard_tables(spec: Spec, probes: Sequence[Probe], verdicts: Sequence[Verdict]) -> tuple[Table, Table]:
    """The spec's further `rules`, and its `checked`."""

    def chosen(*wanted: Verdict) -> list[Probe]:
        return [probe for probe, verdict in zip(probes, verdicts, strict=True) if verdict in wanted]

    def tasks(*wanted: Verdict) -> list[isa.Task]:
        return [task for p in chosen(*wanted) for task in isa.with_kept_values(isa.Stream(spec, p.tasks)).tasks]

    right = tasks("right")
    rules = [
        *_unexplained_rules(spec, tasks("right", "unchecked") or tasks("refused", "wrong")),
        *_unchecked_rules(spec, right),
        *_reset_rules(spec, right),
        *_failure_rules(spec, tasks("wrong"), right),
    ]
    passed = set(map(_operation, chosen("right"))) - set(map(_operation, chosen("refused", "wrong")))
    checked = {"operations": sorted(passed), "alike": _alike(spec, right)}
    return {name: rule for name, rule in rules if rule}, CITED | checked


def _unexplained_rules(spec: Spec, tasks: Sequence[isa.Task]) -> Iterator[tuple[str, Table | None]]:
    doc = "It has no role, and no probe that was found right has this value"
    for kind, group in _by_type(spec, tasks).items():
        yield f"unexplained_{kind}", _rule("unknown", kind, _unexplained(spec, group, in_header=False), doc)
        # A header is mostly the task's bookkeeping, such as an estimate of its time.
        yield f"header_{kind}", _rule("assumed", kind, _unexplained(spec, group, in_header=True), doc.lower())


def _unchecked_rules(spec: Spec, right: Sequence[isa.Task]) -> Iterator[tuple[str, Table | None]]:
    doc, by_type = "no probe that was found right has this value", _by_type(spec, right)
    for kind, group in by_type.items():
        yield f"unchecked_{kind}", _rule("assumed", kind, _settings(spec, group), doc)
    if "task.type" in spec.roles:
        yield "unchecked_type", _rule("assumed", None, {"task.type": list(by_type)}, doc)


def _reset_rules(spec: Spec, right: Sequence[isa.Task]) -> Iterator[tuple[str, Table]]:
    """A reset value is only a guess if every probe writes the register, and none with that value."""
    written = {write for task in right for write in task.writes}
    for address, register in spec.registers.items():
        if register.reset is None or "[" in register.name or (address, register.reset) in written:
            continue
        if all(address in task.layout.last_write for task in right):
            when = {f"{register.name}@31:0": Hex(register.reset)}
            doc = f"no probe that was found right leaves {register.name} at its reset value"
            yield f"reset_{address:x}", {"effect": "assumed", "when": when, "doc": doc, **CITED}


def _failure_rules(spec: Spec, wrong: Sequence[isa.Task], right: Sequence[isa.Task]) -> Iterator[tuple[str, Table]]:
    doc = "A probe with these values does not compute what its parameters say"
    seen = [{}, *(_settings(spec, [task]) for task in right if wrong)]
    for task in wrong:
        if (when := _settings(spec, [task])) not in seen:
            seen.append(when)
            yield f"failed_{len(seen)}", {"effect": "unknown", "when": when, "doc": doc, **CITED}


def _operation(probe: Probe) -> str:
    return str(probe.parameters.get("op", "unnamed"))


def _rule(effect: str, kind: object, expect: Table, doc: str) -> Table | None:
    when = {} if kind is None else {"when": {"task.type": kind}}
    return {"effect": effect, **when, "expect": expect, "doc": doc, **CITED} if expect else None


def _value(spec: Spec, task: isa.Task, field: Field) -> Any:
    word = isa.register_value(spec, task, field.address, field.in_header)
    return None if word is None else isa.field_value(field, word)


def _by_type(spec: Spec, tasks: Iterable[isa.Task]) -> Mapping[Any, list[isa.Task]]:
    """Bits that are idle in one type of task may matter in another."""
    groups = defaultdict(list)
    for task in tasks:
        groups[_value(spec, task, spec.roles["task.type"][0]) if "task.type" in spec.roles else None].append(task)
    return groups


def _idle_bits(spec: Spec, tasks: Sequence[isa.Task]) -> Mapping[Home, int]:
    def holds(entry: Harmless, task: isa.Task) -> bool:
        return all(term.field and _value(spec, task, term.field) in term.values for term in entry.when)

    masks: dict[Home, int] = defaultdict(int)
    for entry in spec.harmless:
        for term in entry.fields if any(holds(entry, task) for task in tasks) else ():
            masks[Home(term.address, term.in_header)] |= term.mask
    return masks


def _unexplained(spec: Spec, tasks: Sequence[isa.Task], in_header: bool) -> Table:
    """The values that the bits without a role have in these tasks. A register that none writes must stay at rest."""
    idle, framing, words = _idle_bits(spec, tasks), framing_bits(spec.grammar), list(map(words_of, tasks))
    expected: dict[str, set[int]] = defaultdict(set)
    for register in (spec.header if in_header else spec.registers).values():
        home = Home(register.address, in_header)
        explained = sum(field.mask for field in register.fields if field.role) | idle[home] | framing.get(home, 0)
        seen = {one.get(home, register.reset) for one in words} - {None} or {0}
        for lsb, width in runs(ones(0, 32) & ~explained):
            name = f"{array_name(register.name)}@{bits_text(lsb, width)}"
            expected[name] |= {(word or 0) & ones(lsb, width) for word in seen}
    return {name: sorted(map(Hex, values)) for name, values in expected.items()}


def _settings(spec: Spec, tasks: Sequence[isa.Task]) -> Table:
    """The values of each flag, code and small number, and of each size that has had only one."""
    idle, expected = _idle_bits(spec, tasks), {}
    for role, (field, *others) in spec.roles.items():
        if others or role.endswith(_PLACES) or field.mask & idle[Home(field.address, field.in_header)]:
            continue
        values = {_value(spec, task, field) for task in tasks} - {None}
        if values and (field.width <= _WIDEST_SETTING or len(values) == 1):
            if field.type.startswith("fp"):  # A rule has no floats, so it names the bits.
                words = (isa.register_value(spec, task, field.address, field.in_header) for task in tasks)
                bits = {Hex(word & field.mask) for word in words if word is not None}
                expected[f"{field.register}@{bits_text(field.lsb, field.width)}"] = sorted(bits)
            else:
                expected[role] = sorted(values, key=str)
    return expected


def _alike(spec: Spec, tasks: Sequence[isa.Task]) -> Table:
    """Roles that change together. Those that never change are marked one by one."""
    groups = defaultdict(list)
    for role, (field, *others) in spec.roles.items():
        column = tuple(_value(spec, task, field) for task in tasks)
        if not others and len(set(column) - {None}) > 1:
            groups[column].append(role)
    return {first: rest for first, *rest in groups.values() if rest}
