"""Rules as a pattern and its result.

    @rewrites("x * reciprocal(z)")
    def _quotient(x: Node, z: Node) -> Node:
        return make_node("div", x, z)

| In a pattern | Matches |
|---|---|
| `x` | Any node, and the same one wherever the name recurs |
| `1` | A constant that is this one number |
| `exp(p)`, `any(p)`, `concat(*parts)` | That operation, or any, with these inputs |
| `p + q`, `-`, `*`, `/` | The same. `add`, `mul`, `min` and `max` are tried in both orders |
| `(name := p)` | `p`, and names its node |
| `p or q` | Either |

The function gets the names that it asks for, `node` for the whole match, and that node's attributes. A parameter of
the type `float` matches only a constant of one number, and one of the type `Array` any known constant. The function
returns what takes the node's place, or None if the rule does not apply after all.
"""

import ast
import inspect
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from math import prod
from typing import Any

from anefw.graph.nodes import Node, is_known, make_node, scalar_of
from anefw.graph.table import Array

Bindings = dict[str, Any]

_OPERATORS: dict[type, str] = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "div"}
_COMMUTATIVE = ("add", "mul", "min", "max")


class PatternRule:
    def __init__(self, pattern: str, result: Callable[..., Node | None], sole: Sequence[str]) -> None:
        self._tree = ast.parse(pattern, mode="eval").body
        self._roots = _roots(self._tree)
        self._result = result
        self._parameters = inspect.signature(result).parameters
        self._sole = sole

    def __call__(self, node: Node, uses: Counter[Node]) -> Node:
        if node.op not in self._roots and "any" not in self._roots:
            return node
        for names in _matches(self._tree, node, {"node": node}):
            if any(uses[names[name]] > 1 for name in self._sole if name in names):
                continue
            arguments = self._arguments(node, names)
            result = None if arguments is None else self._result(**arguments)
            # A constant of one number may have had axes, which gave the node more axes too.
            if result is not None and prod(result.shape) == prod(node.shape):
                return result if result.shape == node.shape else make_node("reshape", result, shape=node.shape)
        return node

    def _arguments(self, node: Node, names: Bindings) -> Bindings | None:
        arguments = {name: value for name, value in node.attributes.items() if name in self._parameters}
        for name in names.keys() & self._parameters.keys():
            value, kind = names[name], self._parameters[name].annotation
            if kind is float:
                value = scalar_of(value)
            elif kind is Array:
                value = value.value if is_known(value) else None
            if value is None:
                return None
            arguments[name] = value
        return arguments


def rewrites(pattern: str, *, sole: Sequence[str] = ()) -> Callable[[Callable[..., Node | None]], PatternRule]:
    """`sole` names the nodes that nothing else may read, because their work would be done twice."""
    return lambda result: PatternRule(pattern, result, sole)


def _roots(tree: ast.expr) -> set[str]:
    """The operations that a match can end in."""
    if isinstance(tree, ast.BoolOp):
        return {op for option in tree.values for op in _roots(option)}
    return {_operation(tree)[0]}


def _operation(tree: ast.expr) -> tuple[str, list[ast.expr]]:
    if isinstance(tree, ast.BinOp):
        return _OPERATORS[type(tree.op)], [tree.left, tree.right]
    assert isinstance(tree, ast.Call) and isinstance(tree.func, ast.Name), ast.unparse(tree)
    return tree.func.id, tree.args


def _matches(tree: ast.expr, node: Node, names: Bindings) -> Iterator[Bindings]:
    match tree:
        case ast.Name(name):
            if names.get(name, node) is node:
                yield names | {name: node}
        case ast.Constant(number):
            if scalar_of(node) == number:
                yield names
        case ast.NamedExpr(name, inner):
            for found in _matches(inner, node, names):
                yield from _matches(name, node, found)
        case ast.BoolOp(ast.Or(), options):
            for option in options:
                yield from _matches(option, node, names)
        case _:
            op, operands = _operation(tree)
            if op in (node.op, "any"):
                yield from _all_match(operands, node.inputs, names)
                if node.op in _COMMUTATIVE:
                    yield from _all_match(operands, node.inputs[::-1], names)


def _all_match(trees: Sequence[ast.expr], nodes: Sequence[Node], names: Bindings) -> Iterator[Bindings]:
    match trees:
        case [ast.Starred(ast.Name(name))]:
            yield names | {name: tuple(nodes)}
        case [first, *others] if nodes:
            for found in _matches(first, nodes[0], names):
                yield from _all_match(others, nodes[1:], found)
        case [] if not nodes:
            yield names
