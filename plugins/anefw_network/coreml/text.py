"""Parse MIL text, as in the model.mil of a compiled model."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Any

from lark import Lark, Token, Transformer, UnexpectedInput, UnexpectedToken, v_args

from anefw import UnsupportedError
from anefw_network.coreml.program import (
    Argument,
    Blob,
    Block,
    Flexibility,
    Literal,
    MilFunction,
    MilProgram,
    MilType,
    Statement,
)
from anefw_network.translating import DamagedModelError

_GRAMMAR = r"""
program: "program" "(" NUMBER ")" [attributes] "{" function+ "}"
function: "func" NAME "<" NAME ">" "(" [variables] ")" [attributes] body ";"
body: "{" statements "}" "->" "(" _list{NAME}? ")"
statements: statement*
statement: [results "="] NAME "(" bindings ")" [attributes] block* ";"
block: ["(" variables ")"] body
?results: variables | "(" variables ")"
variables: _list{variable}
variable: type NAME

?attributes: "[" bindings "]"
bindings: _list{binding}?
binding: NAME "=" (operand | "(" _list{operand}? ")")
?operand: NAME -> name | literal
literal: type "(" [content] ")"
?content: NUMBER -> number | STRING -> string | "true" -> true | "false" -> false
    | "BLOBFILE" "(" bindings ")" -> blob
    | "[" _list{content}? "]" -> listed | "(" _list{content}? ")" -> listed | "{" _list{content}? "}" -> listed

type: NAME ("<" _list{parameter} ">")?
?parameter: type | size | "[" _list{size}? "]" -> listed
?size: NUMBER -> number | "?" -> unknown

_list{item}: item ("," item)*
NAME: /[A-Za-z_][\w@]*/
NUMBER: /[-+]?(0[xX][0-9a-fA-F.]+([pP][-+]?\d+)?|(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|inf|nan)/
STRING: /"(?:[^"\\\n]|\\.)*+"/
%ignore /\s+/
%ignore /\/\/[^\n]*/
"""
_FLEXIBLE = "FlexibleShapeInformation"
_DESCRIPTIVE = ("UserMetadata", "CoreML_InputDefaultValues")
"""Attributes of a function that change no value. An input that has a default must still be given."""


def parse_text(text: str) -> MilProgram:
    try:
        program: Any = _parser().parse(text)
    except UnexpectedInput as error:
        if isinstance(error, UnexpectedToken) and error.token.type == "$END":
            raise DamagedModelError("its MIL text is empty or cut short") from None
        raise DamagedModelError(f"it is no MIL text, from line {error.line}, column {error.column} on") from None
    except (ValueError, TypeError, OverflowError, AttributeError) as error:
        raise DamagedModelError(f"its MIL text is damaged: {error}") from None
    return MilProgram(program)


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, start="program", parser="lalr", transformer=_Builder())


def _distinct(pairs: Any) -> dict[str, Any]:
    found = {}
    for name, value in pairs:
        if name in found:
            raise ValueError(f"it has {name} twice in one list")
        found[name] = value
    return found


@v_args(inline=True)
class _Builder(Transformer[Token, Any]):
    """A method for each rule of the grammar."""

    def program(self, version: Token, build_info: Any, *functions: tuple[str, MilFunction]) -> dict[str, MilFunction]:
        return _distinct(functions)

    def function(self, name: Token, opset: Token, inputs: Any, attributes: Any, body: Any) -> tuple[str, MilFunction]:
        if not (release := re.fullmatch(r"ios(\d+)", opset)):
            raise UnsupportedError(f"the function {name} has the opset {opset}, which the compiler does not know")
        attributes = attributes or {}
        return str(name), MilFunction(
            release=int(release[1]),
            inputs=inputs or {},
            statements=body[0],
            outputs=body[1],
            flexible=_flexibilities(attributes[_FLEXIBLE]) if _FLEXIBLE in attributes else {},
            unknown_attributes=[key for key in attributes if key not in (_FLEXIBLE, *_DESCRIPTIVE)],
        )

    def body(self, statements: list[Statement], *outputs: Token) -> tuple[list[Statement], list[str]]:
        return statements, list(map(str, outputs))

    def statement(self, results: Any, operator: Token, arguments: Any, attributes: Any, *blocks: Block) -> Statement:
        arguments = _distinct([*arguments.items(), *(attributes or {}).items()])
        return Statement(operator=str(operator), arguments=arguments, results=results or {}, blocks=blocks)

    def block(self, inputs: Any, body: Any) -> Block:
        return Block(inputs=inputs or {}, statements=body[0], outputs=body[1])

    def variables(self, *pairs: tuple[str, Any]) -> dict[str, Any]:
        return _distinct(pairs)

    def variable(self, kind: MilType, name: Token) -> tuple[str, MilType]:
        return str(name), kind

    def binding(self, name: Token, *operands: str | Literal) -> tuple[str, Argument]:
        return str(name), operands

    def literal(self, kind: MilType, content: Any) -> Literal:
        return Literal(kind, [] if content is None else content)

    def blob(self, bindings: Mapping[str, Argument]) -> Blob:
        match bindings:
            case {"path": [Literal(content=str(path))], "offset": [Literal(content=int(offset))], **rest} if not rest:
                return Blob(path, offset)
        raise ValueError("a BLOBFILE takes a path and an offset")

    def type(self, name: Token, *parameters: Any) -> MilType:
        match name, parameters:
            case "tensor", [MilType(element), list(sizes)] if all(map(_is_size, sizes)):
                return MilType(element, tuple(sizes))
            case "state", [MilType() as wrapped]:
                return replace(wrapped, is_state=True)
            case "tensor" | "state", _:
                raise ValueError(f"the type of a {name} on line {name.line} has the wrong parameters")
        return MilType(str(name))

    def number(self, token: Token) -> int | float:
        if token.lstrip("+-").isdecimal():
            return int(token)
        return float.fromhex(token) if "x" in token.lower() else float(token)

    def string(self, token: Token) -> str:
        return re.sub(r"\\(.)", r"\1", token[1:-1])

    def name(self, token: Token) -> str:
        return str(token)

    def listed(self, *items: Any) -> list[Any]:
        return list(items)

    def true(self) -> bool:
        return True

    def false(self) -> bool:
        return False

    def unknown(self) -> None:
        return None

    bindings = variables
    statements = listed


def _is_size(size: object) -> bool:
    return size is None or (isinstance(size, int) and size >= 0)


def _flexibilities(argument: Any) -> dict[str, Flexibility]:
    """The value lists defaults and ranges by input, and enumerated shapes as named sets with one for each input."""
    (literal,) = argument
    parts = {key: dict(pairs) for key, pairs in literal.content}
    sets = [dict(one) for one in parts.pop("EnumeratedShapes", {}).values()]
    defaults, ranges = parts.pop("DefaultShapes", {}), parts.pop("RangeDims", {})
    if parts:
        raise UnsupportedError(f"the compiler does not know what {min(parts)} in its {_FLEXIBLE} does")
    return {
        name: Flexibility(
            default=tuple(map(int, default)),
            choices=list(dict.fromkeys(tuple(map(int, one[name])) for one in sets if name in one)),
            ranges=[(int(least), int(largest)) for least, largest in ranges.get(name, ())],
        )
        for name, default in defaults.items()
    }
