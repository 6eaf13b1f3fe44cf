"""Keep an inferred spec from being wrong in silence: it vouches only for what tasks that were found right have shown.

Bits without a role block a task where they have a value that no program had. A task is marked as assumed if such bits,
or a role, have a value that no right task had, and if two roles differ for the first time.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from anefw import isa
from anefw.spec import Field, Harmless, Rule, Spec, array_name
from anefw_infer.bits import bits_text, ones, runs
from anefw_infer.checking import Verdict
from anefw_infer.layout import framing_bits
from anefw_infer.like.expectations import TaskId
from anefw_infer.like.keys import is_address
from anefw_infer.probes import Location, Probe, words_of
from anefw_infer.writer import CITED, Hex, Table

_NOT_SHOWN = "no task that was found right has this value"
_WIDEST_SETTING = 6
"""A wider number is a size or an address. Once two of its values are right, its place and its unit are."""


class SortedTasks(NamedTuple):
    """The programs' tasks, by how far they can be trusted."""

    right: Sequence[isa.Task]
    """Their program computes what its parameters say, or they compute what a twin does."""
    unchecked: Sequence[isa.Task]
    wrong: Sequence[isa.Task]
    """Their program lifts, and does not compute what it should."""


def sort_tasks(spec: Spec, verdicts: Mapping[Probe, Verdict], confirmed: Collection[TaskId]) -> SortedTasks:
    right, unchecked, wrong = [], [], []
    for probe, verdict in verdicts.items():
        for position, task in enumerate(isa.with_kept_values(isa.Stream(spec, probe.tasks)).tasks):
            if verdict == "wrong":
                wrong.append(task)
            elif verdict == "right" or (probe, position) in confirmed:
                right.append(task)
            else:
                unchecked.append(task)
    return SortedTasks(right, unchecked, wrong)


def refuted_rules(spec: Spec, tasks: SortedTasks) -> set[str]:
    """The known generation's rules that would refuse a right task, or that say that a compiler's task hangs."""

    def is_met(rule: Rule, some: Sequence[isa.Task]) -> bool:
        operations = isa.lift(isa.Stream(replace(spec, rules=(rule,)), tuple(some)))
        return any(doubt.effect == rule.effect for operation in operations for doubt in operation.doubts)

    operations = isa.lift(isa.Stream(spec, (*tasks.right, *tasks.unchecked)))
    met = [{doubt.effect for doubt in operation.doubts} for operation in operations]
    suspects = {
        "unknown": [task for task, effects in zip(tasks.right, met, strict=False) if "unknown" in effects],
        "hangs": [
            task for task, effects in zip((*tasks.right, *tasks.unchecked), met, strict=True) if "hangs" in effects
        ],
    }
    return {rule.name for rule in spec.rules if is_met(rule, suspects.get(rule.effect, ()))}


def guard_rules(spec: Spec, tasks: SortedTasks, guessed: Collection[str]) -> Table:
    """`guessed` are the roles that are placed by their neighbours alone."""
    rules = [
        *_unexplained_rules(spec, tasks),
        *_unchecked_rules(spec, tasks.right, guessed),
        *_reset_rules(spec, tasks.right),
        *_failure_rules(spec, tasks.wrong, tasks.right),
    ]
    return {name: rule for name, rule in rules if rule}


def _unexplained_rules(spec: Spec, tasks: SortedTasks) -> Iterator[tuple[str, Table | None]]:
    right = _by_type(spec, tasks.right)
    for kind, group in _by_type(spec, [*tasks.right, *tasks.unchecked] or tasks.wrong).items():
        seen = _unexplained(spec, group, in_header=False, with_resets=True)
        yield f"unexplained_{kind}", _rule("unknown", kind, seen, "It has no role, and no program had this value")
        vouched = _unexplained(spec, right.get(kind, ()), in_header=False)
        unconfirmed = {bits: values for bits, values in vouched.items() if bits in seen and values != seen[bits]}
        yield f"unconfirmed_{kind}", _rule("assumed", kind, unconfirmed, f"it has no role, and {_NOT_SHOWN}")
        # A header is mostly the task's bookkeeping, such as an estimate of its time.
        header = _unexplained(spec, group, in_header=True)
        yield f"header_{kind}", _rule("assumed", kind, header, "it has no role, and no program had this value")


def _unchecked_rules(
    spec: Spec, right: Sequence[isa.Task], guessed: Collection[str]
) -> Iterator[tuple[str, Table | None]]:
    by_type = _by_type(spec, right)
    for kind, group in by_type.items():
        yield f"unchecked_{kind}", _rule("assumed", kind, _settings(spec, group, guessed), _NOT_SHOWN)
    if not right:
        anywhere = next(iter((spec.header or spec.registers).values()))
        always = {f"{array_name(anywhere.name)}@0": [0, 1]}
        yield (
            "unchecked",
            {"effect": "assumed", "when": always, "doc": "no task was found right under this spec", **CITED},
        )
    elif "task.type" in spec.roles:
        yield "unchecked_type", _rule("assumed", None, {"task.type": list(by_type)}, _NOT_SHOWN)


def _reset_rules(spec: Spec, right: Sequence[isa.Task]) -> Iterator[tuple[str, Table]]:
    """A reset value is only a guess if every probe writes the register, and none with that value."""
    written = {write for task in right for write in task.writes}
    used = _used_roles(spec, right)
    for address, register in spec.registers.items():
        if register.reset is None or "[" in register.name or (address, register.reset) in written:
            continue
        is_used = any(field.role in used for field in register.fields)
        if is_used and all(address in task.layout.last_write for task in right):
            when = {f"{register.name}@31:0": Hex(register.reset)}
            doc = f"no task that was found right leaves {register.name} at its reset value"
            yield f"reset_{address:x}", {"effect": "assumed", "when": when, "doc": doc, **CITED}


def _failure_rules(spec: Spec, wrong: Sequence[isa.Task], right: Sequence[isa.Task]) -> Iterator[tuple[str, Table]]:
    doc = "A probe with these values does not compute what its parameters say"
    seen = [{}, *(_settings(spec, [task]) for task in right if wrong)]
    for task in wrong:
        if (when := _settings(spec, [task])) not in seen:
            seen.append(when)
            yield f"failed_{len(seen)}", {"effect": "unknown", "when": when, "doc": doc, **CITED}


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
    # A task of unknown type is refused anyway, and a rule without a type would hold for all.
    return {kind: group for kind, group in groups.items() if kind is not None or "task.type" not in spec.roles}


def _idle_bits(spec: Spec, tasks: Sequence[isa.Task]) -> Mapping[Location, int]:
    """Those that can be harmless in tasks of this type. Where one is set and is not, the lifter says so itself."""

    def holds(entry: Harmless, task: isa.Task) -> bool:
        types = (term for term in entry.when if term.field and term.field.role == "task.type")
        return all(term.field and _value(spec, task, term.field) in term.values for term in types)

    masks: dict[Location, int] = defaultdict(int)
    for entry in spec.harmless:
        if tasks and holds(entry, tasks[0]):
            for term in entry.fields:
                masks[Location(term.address, term.in_header)] |= term.mask
    return masks


def _unexplained(spec: Spec, tasks: Sequence[isa.Task], in_header: bool, with_resets: bool = False) -> Table:
    """The values that the bits without a role have in these tasks. A register that none writes must stay at rest."""
    idle = _idle_bits(spec, tasks)
    framing = framing_bits(spec.grammar)
    words = list(map(words_of, tasks))
    expected: dict[str, set[int]] = defaultdict(set)
    for register in (spec.header if in_header else spec.registers).values():
        location = Location(register.address, in_header)
        explained = (
            sum(field.mask for field in register.fields if field.role) | idle[location] | framing.get(location, 0)
        )
        seen = {one.get(location, register.reset) for one in words} - {None} or {0}
        if with_resets and register.reset is not None:
            seen.add(register.reset)
        for lsb, width in runs(ones(0, 32) & ~explained):
            name = f"{array_name(register.name)}@{bits_text(lsb, width)}"
            expected[name] |= {(word or 0) & ones(lsb, width) for word in seen}
    return {name: sorted(map(Hex, values)) for name, values in expected.items()}


def _used_roles(spec: Spec, tasks: Sequence[isa.Task]) -> frozenset[str]:
    return frozenset().union(*isa.roles_used(isa.Stream(spec, tuple(tasks))))


def _settings(spec: Spec, tasks: Sequence[isa.Task], guessed: Collection[str] = ()) -> Table:
    """The values of each flag, code and small number, and of each size that has had only one."""
    used = _used_roles(spec, tasks)
    expected: Table = {}
    for role, (field, *others) in spec.roles.items():
        held = {_value(spec, task, field) for task in tasks}
        values = held - {None}
        if is_address(role):
            # A wrong one breaks the flow of data, which the checks show. So only one that was never tried is in doubt.
            is_watched = role in guessed and not others and len(held) < 2
        else:
            is_watched = role in used and not others and (field.width <= _WIDEST_SETTING or len(values) < 2)
        if is_watched and field.type.startswith("fp"):  # A rule has no floats, so it names the bits.
            words = (isa.register_value(spec, task, field.address, field.in_header) or 0 for task in tasks)
            bits = {Hex(word & field.mask) for word in words}
            expected[f"{field.register}@{bits_text(field.lsb, field.width)}"] = sorted(bits)
        elif is_watched:
            expected[role] = sorted(values, key=str) or [0]
    return expected


def alike_roles(spec: Spec, tasks: Sequence[isa.Task]) -> list[list[str]]:
    """Roles that change together. Those that never change are marked one by one."""
    used = _used_roles(spec, tasks)
    groups = defaultdict(list)
    for role, (field, *others) in spec.roles.items():
        column = tuple(_value(spec, task, field) for task in tasks)
        if role in used and not others and len(set(column) - {None}) > 1:
            groups[column].append(role)
    return [group for group in groups.values() if len(group) > 1]
