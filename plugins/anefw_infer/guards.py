"""Keep an inferred spec from being wrong in silence: it vouches only for what its probes have shown.

Bits without a role block a task where they have a value that no probe had. A role with such a value marks the task as
assumed, and so do two roles that differ for the first time.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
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

    def tasks(*wanted: Verdict) -> list[isa.Task]:
        chosen = (probe for probe, verdict in zip(probes, verdicts, strict=True) if verdict in wanted)
        return [task for probe in chosen for task in isa.with_kept_values(isa.Stream(spec, probe.tasks)).tasks]

    right, rules = tasks("right"), {}
    for kind, group in _by_type(spec, tasks("right", "unchecked") or tasks("refused", "wrong")).items():
        doc = "It has no role, and no probe that was found right has this value"
        rules[f"unexplained_{kind}"] = _rule("unknown", kind, _unexplained(spec, group, False), doc)
        # A header is mostly the task's bookkeeping, such as an estimate of its time.
        rules[f"header_{kind}"] = _rule("assumed", kind, _unexplained(spec, group, True), doc.lower())
    doc, written = "no probe that was found right has this value", {write for task in right for write in task.writes}
    by_type = _by_type(spec, right)
    for kind, group in by_type.items():
        rules[f"unchecked_{kind}"] = _rule("assumed", kind, _settings(spec, group), doc)
    if "task.type" in spec.roles:
        rules["unchecked_type"] = _rule("assumed", None, {"task.type": list(by_type)}, doc)
    for register in spec.registers.values():
        is_unproven = register.reset is not None and all(register.address in task.layout.last_write for task in right)
        if is_unproven and "[" not in register.name and (register.address, register.reset) not in written:
            when = {f"{register.name}@31:0": Hex(register.reset or 0)}
            doc = f"no probe that was found right leaves {register.name} at its reset value"
            rules[f"reset_{register.address:x}"] = {"effect": "assumed", "when": when, "doc": doc, **CITED}
    for number, task in enumerate(tasks("wrong")):
        when = _settings(spec, [task])
        if not any(_settings(spec, [other]) == when for other in right) and when not in (
            r and r.get("when") for r in rules.values()
        ):
            doc = "A probe with these values does not compute what its parameters say"
            rules[f"failed_{number}"] = {"effect": "unknown", "when": when, "doc": doc, **CITED} if when else None
    failed = {_operation(p) for p, verdict in zip(probes, verdicts, strict=True) if verdict in ("refused", "wrong")}
    passed = {_operation(p) for p, verdict in zip(probes, verdicts, strict=True) if verdict == "right"}
    checked = {"operations": sorted(passed - failed), "alike": _alike(spec, right)}
    return {name: rule for name, rule in rules.items() if rule}, CITED | checked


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
