"""Account for every bit of a task, so that none is dropped in silence.

A set bit is in the operation, because the lifter read its role; or the spec calls it harmless; or it has a value that
one of the spec's rules expects. Any other becomes a `Doubt` of the operation, as does each rule that the task meets.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import lru_cache, partial
from operator import and_

from anefw.isa.memory import ELEMENT_SIZES
from anefw.isa.operations import Doubt
from anefw.isa.records import Layout
from anefw.isa.registers import field_value, register_value
from anefw.isa.stream import Task
from anefw.spec.model import Checked, Field, Harmless, Rule, Spec, Term

_Masks = dict[tuple[bool, int], int]
"""Bits, by whether their word is in the header, and its address."""

_WORD = 0xFFFFFFFF
_SIZE_ROLES = ("put.width", "put.height", "put.channels", "tile_height", "channel_stride", "row_stride")
"""The endings of roles that differ from task to task, and decide nothing about which other roles are read."""
_MOST_VERDICTS = 10_000


class Auditor:
    """Tasks that differ only in sizes, addresses and harmless bits share one verdict, which keeps lifting fast."""

    def __init__(self, spec: Spec) -> None:
        self._spec = spec
        self._size_rules = [rule for rule in spec.rules if any(_is_size(term.field) for term in _terms(rule))]
        self._rules = [rule for rule in spec.rules if rule not in self._size_rules]
        grammar = spec.grammar
        framing = (grammar.task_size, grammar.next_offset, grammar.next_size, grammar.extra_header_word)
        self._harmless = _masks(term for entry in spec.harmless if not entry.when for term in entry.fields)
        for bits in filter(None, framing):
            self._harmless[True, 4 * bits.word] |= bits.mask
        sizes = _masks(field for fields in spec.roles.values() for field in fields if _is_size(field))
        watched = _masks(term for rule in self._rules for term in _terms(rule))
        conditions = _masks(term for entry in spec.harmless for term in entry.when)
        self._deciding: _Masks = defaultdict(lambda: _WORD)
        for place in self._harmless.keys() | sizes.keys():
            self._deciding[place] = ~(self._harmless[place] | sizes[place]) | watched[place] | conditions[place]
        self._layout_masks: dict[tuple[Layout, int], list[int]] = {}
        self._verdicts: dict[object, tuple[Doubt, ...]] = {}

    def doubts(self, task: Task, roles_read: Callable[[], Collection[str] | None]) -> tuple[Doubt, ...]:
        """`roles_read` gives the roles that made the task's operation, or None if it has none."""
        shape = task.layout, len(task.header)
        if shape not in self._layout_masks:
            places = [(True, 4 * word) for word in range(len(task.header))] + [
                (False, a) for a in task.layout.addresses
            ]
            self._layout_masks[shape] = [self._deciding[place] for place in places]
        key = (task.layout, *map(and_, (*task.header, *task.values), self._layout_masks[shape]))
        if (verdict := self._verdicts.get(key)) is None:
            met = tuple(self._met(self._rules, task))
            read = roles_read()
            verdict = met if read is None else (*met, *self._assumed(read), *self._unaccounted(task, read))
            if read is not None and len(self._verdicts) < _MOST_VERDICTS:
                self._verdicts[key] = verdict
        return (*self._met(self._size_rules, task), *verdict)

    def _met(self, rules: Iterable[Rule], task: Task) -> Iterator[Doubt]:
        for rule in rules:
            if (causes := self._causes(rule, task)) is not None:
                yield self._doubt(rule, task, causes)

    def setting_that_meets(self, rule: Rule, task: Task) -> str | None:
        """The values by which the task meets the rule's terms, or None if it does not."""
        causes = self._causes(rule, task)
        if causes is None:
            return None
        return " with ".join(self._spelled(terms, task) for terms in (causes, rule.when) if terms)

    def _causes(self, rule: Rule, task: Task) -> list[Term] | None:
        if not self._holds(rule, task) or not all(self._is_short(term, task) for term in rule.shorter_than_row):
            return None
        causes = [term for term in rule.expect if self._read(term, task) not in (None, *term.values)]
        return causes if causes or not rule.expect else None

    def _holds(self, rule: Rule | Harmless, task: Task) -> bool:
        return all(self._read(term, task) in term.values for term in rule.when)

    def _read(self, term: Term, task: Task) -> int | float | str | None:
        word = register_value(self._spec, task, term.address, term.in_header)
        if word is None:
            return None
        return field_value(term.field, word) if term.field else word & term.mask

    def _is_short(self, term: Term, task: Task) -> bool:
        stride = self._read(term, task)
        for field in self._spec.roles.get("input.width", ()):
            width = field_value(field, register_value(self._spec, task, field.address) or 0)
            if isinstance(stride, int) and isinstance(width, int):
                return stride < width * ELEMENT_SIZES["fp16"]
        return False

    def _spelled(self, terms: Iterable[Term], task: Task) -> str:
        values = ((term, self._read(term, task)) for term in terms)
        return ", ".join(f"{term.name} = {value if term.field else format(value, '#x')}" for term, value in values)

    def _doubt(self, rule: Rule, task: Task, causes: list[Term]) -> Doubt:
        assert rule.effect != "fails"
        spelled = partial(self._spelled, task=task)
        if rule.effect == "assumed":
            setting = spelled(causes)
            message = f"assumed{f' for {setting}' if setting else ''}: {rule.doc}"
            # An inferred spec's doubts may change the whole operation, so a listing must show each.
            return Doubt("assumed", setting or (rule.doc if self._spec.checked else ""), message)
        setting = spelled(causes or rule.when)
        message = f"{setting} with {spelled(rule.when)}" if causes and rule.when else setting
        if rule.effect == "hangs":
            message += f" is a set-up that hangs the chip (evidence: {rule.evidence})"
        else:
            message += " is not modelled"
        return Doubt(rule.effect, setting, f"{message}. {rule.doc}" if rule.doc else message)

    def _assumed(self, read: Collection[str]) -> Iterator[Doubt]:
        assumed = [(role, value) for role, value in self._spec.assumed if role in read and role not in self._spec.roles]
        if setting := ", ".join(f"{role} = {value}" for role, value in assumed):
            yield Doubt("assumed", setting, f"assumed, since the spec has found no field for them: {setting}")

    def _unaccounted(self, task: Task, read: Collection[str]) -> Iterator[Doubt]:
        spec = self._spec
        in_operation = (field for role in read for field in spec.roles.get(role, ()))
        harmless = (term for entry in spec.harmless if self._holds(entry, task) for term in entry.fields)
        expected = (term for rule in spec.rules if self._holds(rule, task) for term in rule.expect)
        accounted = _masks([*in_operation, *harmless, *expected])
        words = {(True, 4 * position): word for position, word in enumerate(task.header)}
        words |= {(False, address): task.values[position] for address, position in task.layout.last_write.items()}
        for place, word in words.items():
            if left := word & ~accounted[place] & ~self._harmless[place]:
                yield from map(_ignored, self._settings(*place, word, left))
        for record in task.layout.records:
            if record.leftover:
                yield _ignored(f"the bits {record.leftover:#x} of the record at {record.addresses[0]:#x}")

    def _settings(self, in_header: bool, address: int, word: int, bits: int) -> Iterator[str]:
        register = (self._spec.header if in_header else self._spec.registers).get(address)
        if register is None:
            yield f"{f'header[{address // 4}]' if in_header else hex(address)} = {bits:#x}"
            return
        yield from (f"{register.name}.{f.name} = {field_value(f, word)}" for f in register.fields if f.mask & bits)
        if unnamed := bits & ~register.named_bits:
            yield f"{register.name}.other = {unnamed:#x}"


auditor_for = lru_cache(maxsize=16)(Auditor)


def told_apart(checked: Checked, roles: Mapping[str, object]) -> Iterator[Doubt]:
    """Roles that differ here and in no probe that the spec was checked on."""
    for group in checked.alike:
        if len({roles[role] for role in group if role in roles}) > 1:
            setting = ", ".join(f"{role} = {roles[role]}" for role in group if role in roles)
            yield Doubt("assumed", setting, f"assumed, since no probe tells their fields apart: {setting}")


def _ignored(setting: str) -> Doubt:
    return Doubt("ignored", setting, f"{setting} is not modelled, and is taken to change nothing")


def _terms(rule: Rule) -> tuple[Term, ...]:
    return (*rule.when, *rule.expect, *rule.shorter_than_row)


def _is_size(field: Field | None) -> bool:
    return bool(field and field.role and field.role.endswith(_SIZE_ROLES))


def _masks(parts: Iterable[Term | Field]) -> _Masks:
    masks: _Masks = defaultdict(int)
    for part in parts:
        masks[part.in_header, part.address] |= part.mask
    return masks
