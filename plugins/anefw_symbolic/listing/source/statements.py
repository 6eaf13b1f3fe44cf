"""Structured statements as lines of C."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from anefw_symbolic.listing.source.expressions import UNARY, Expressions
from anefw_symbolic.listing.source.structure import CLabel, CSwitch, If, Item, Leave, Loop
from anefw_symbolic.listing.source.tree import Node, Statement

INDENT = "    "
_COMPOUND = ("+", "-", "&", "|", "^")


@dataclass(eq=False)
class CLine:
    text: str
    sites: list[int] = field(default_factory=list)
    """The instructions that it came from."""
    calls: list[Node] = field(default_factory=list)


class Statements:
    def __init__(self, expressions: Expressions) -> None:
        self._expressions = expressions

    def lines(self, items: Sequence[Item], depth: int) -> Iterator[CLine]:
        indent = INDENT * depth
        for item in items:
            if isinstance(item, Statement):
                yield _line(f"{indent}{self._statement(item)};", item)
            elif isinstance(item, CLabel):
                yield CLine(f"label_{item.block.label}:")
            elif isinstance(item, Leave):
                if item.word:
                    yield CLine(f"{indent}goto label_{item.block.label};" if item.block else f"{indent}{item.word};")
            elif isinstance(item, If):
                yield from self._if(item, depth)
            elif isinstance(item, Loop):
                yield from self._loop(item, depth)
            else:
                yield from self._switch(item, depth)

    def _statement(self, statement: Statement) -> str:
        target, source, _ = statement
        expressions = self._expressions
        if source.op == "return":
            return " ".join(["return", *map(expressions.value, source.args)])
        if source.op == "store":
            address, source = source.args
            name = expressions.place(address, source.bits).text
        elif target:
            name = expressions.text(target).text
        else:
            text = expressions.text(source)
            return text.text if source.op in ("call", "intrinsic") else f"(void){text.within(UNARY)}"
        if source.op in _COMPOUND and expressions.text(source.args[0]).text == name and "(" not in name:
            operator, _, rest = expressions.text(source).text.removeprefix(f"{name} ").partition(" ")
            if operator in _COMPOUND:
                return f"{name} {operator}= {rest}"
        return f"{name} = {self._assigned(source)}"

    def _assigned(self, source: Node) -> str:
        """An assignment cuts a value by itself."""
        return self._expressions.value(source.args[0] if source.op == "truncate" and source.bits > 1 else source)

    def _test(self, test: Statement) -> str:
        return self._expressions.condition(test.source).text

    def _if(self, item: If, depth: int) -> Iterator[CLine]:
        indent = INDENT * depth
        shown = [one for one in item.then if one != Leave("")]
        if not item.otherwise and len(shown) == 1 and isinstance(shown[0], Statement | Leave):
            yield _line(f"{indent}if ({self._test(item.test)})", item.test)
            yield from self.lines(shown, depth + 1)
            return
        opening = "if"
        while True:
            yield _line(f"{indent}{opening} ({self._test(item.test)}) {{", item.test)
            yield from self.lines(item.then, depth + 1)
            if len(item.otherwise) != 1 or not isinstance(item.otherwise[0], If):
                break
            item, opening = item.otherwise[0], "} else if"
        if item.otherwise:
            yield CLine(f"{indent}}} else {{")
            yield from self.lines(item.otherwise, depth + 1)
        yield CLine(f"{indent}}}")

    def _loop(self, item: Loop, depth: int) -> Iterator[CLine]:
        indent = INDENT * depth
        if item.test and not item.tests_last:
            yield _line(f"{indent}while ({self._test(item.test)}) {{", item.test)
        else:
            yield CLine(f"{indent}do {{" if item.test else f"{indent}while (true) {{")
        yield from self.lines(item.body, depth + 1)
        if item.test and item.tests_last:
            yield _line(f"{indent}}} while ({self._test(item.test)});", item.test)
        else:
            yield CLine(f"{indent}}}")

    def _switch(self, item: CSwitch, depth: int) -> Iterator[CLine]:
        indent, subject = INDENT * depth, item.test.source
        yield _line(
            f"{indent}switch ({self._expressions.text(Node('zero_extend', 64, (subject,))).text}) {{", item.test
        )
        for values, body in item.cases:
            if values or body != [Leave("break")]:
                labels = [f"case {value if value < 10 else hex(value)}:" for value in values] or ["default:"]
                yield from (CLine(f"{indent}{label}") for label in labels)
                yield from self.lines(body, depth + 1)
        yield CLine(f"{indent}}}")


def _line(text: str, statement: Statement) -> CLine:
    nodes = list(statement.source.walk())
    sites = [statement.site, *(node.site for node in nodes)]
    return CLine(text, [site for site in sites if site is not None], [node for node in nodes if node.op == "call"])
