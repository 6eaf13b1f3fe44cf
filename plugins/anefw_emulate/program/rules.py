"""Hold tasks against their spec's rules."""

from anefw import isa
from anefw.spec import Rule, Spec, Term

Met = list[tuple[Rule, str]]


class Rulebook:
    def __init__(self, spec: Spec) -> None:
        self._spec = spec
        self._widths = spec.roles.get("input.width", ())
        terms = [term for rule in spec.rules for term in (*rule.when, *rule.expect, *rule.shorter_than_row)]
        self._addresses = {term.address for term in terms if not term.in_header}
        self._addresses |= {field.address for field in self._widths}
        self._header_words = sorted({term.address // 4 for term in terms if term.in_header})
        self._positions: dict[isa.Layout, list[int]] = {}
        self._verdicts: dict[object, Met] = {}

    def met_by(self, task: isa.Task) -> Met:
        """The rules that a task meets, each with a sentence. Tasks that agree in what rules read share the work."""
        if task.layout not in self._positions:
            writes = task.layout.last_write
            self._positions[task.layout] = [writes[address] for address in self._addresses & writes.keys()]
        header = (task.header[word : word + 1] for word in self._header_words)
        key = (task.layout, *map(task.values.__getitem__, self._positions[task.layout]), *header)
        if key not in self._verdicts:
            causes = ((rule, self._causes(rule, task)) for rule in self._spec.rules)
            self._verdicts[key] = [(rule, self._sentence(rule, task, terms)) for rule, terms in causes if terms]
        return self._verdicts[key]

    def _causes(self, rule: Rule, task: isa.Task) -> list[Term]:
        if not all(self._read(term, task) in term.values for term in rule.when):
            return []
        if not all(self._is_shorter_than_row(term, task) for term in rule.shorter_than_row):
            return []
        if not rule.expect:
            return list(rule.when)
        return [
            term for term in rule.expect if (value := self._read(term, task)) is not None and value not in term.values
        ]

    def _read(self, term: Term, task: isa.Task) -> int | float | str | None:
        word = isa.register_value(self._spec, task, term.address, term.in_header)
        return None if word is None else isa.field_value(term.field, word) if term.field else word & term.mask

    def _is_shorter_than_row(self, term: Term, task: isa.Task) -> bool:
        stride = self._read(term, task)
        for field in self._widths:
            width = isa.field_value(field, isa.register_value(self._spec, task, field.address) or 0)
            if isinstance(stride, int) and isinstance(width, int):
                return stride < width * isa.ELEMENT_SIZES["fp16"]
        return False

    def _sentence(self, rule: Rule, task: isa.Task, causes: list[Term]) -> str:
        def spelled(terms: list[Term]) -> str:
            values = ((term, self._read(term, task)) for term in terms)
            return ", ".join(f"{term.name} = {value if term.field else format(value, '#x')}" for term, value in values)

        if rule.effect == "assumed":
            return f"assumed for {spelled(causes)}: {rule.doc}" if rule.expect else f"assumed: {rule.doc}"
        setting = spelled(causes) + (f" with {spelled(list(rule.when))}" if rule.expect and rule.when else "")
        verdict = (
            f"is a set-up that hangs the chip (evidence: {rule.evidence})"
            if rule.effect == "hangs"
            else "is not modelled"
        )
        return f"{setting} {verdict}" + (f". {rule.doc}" if rule.doc else "")
