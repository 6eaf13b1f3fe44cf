"""Turn a YAML tree into dataclasses, gathering every mistake on the way."""

import dataclasses
from collections.abc import Callable
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, cast, get_args, get_origin, get_type_hints

from anefw.document.tree import DocumentError, Items, Place, Problem, Table, Text
from anefw.text import parse_boolean, parse_integer, unknown_name

T = TypeVar("T")
_Converter = Callable[[Any, list[Problem]], Any]


def convert(tree: Table, schema: type[T]) -> T:
    """Build `schema` from a tree.

    Fields may be dataclasses, `dict`, `tuple[X, ...]`, `Literal`, `str`, `int`, `float`, `bool`, `X | None`, or
    `Annotated[X, parse]`, where `parse` takes the tree's node and may raise `ValueError`. A `str` is a `Text`,
    and a field named `place` gets the line of its mapping. A dataclass with `short_form = "KEY"` takes a single
    value for `{KEY: value}`.
    """
    problems: list[Problem] = []
    result = _converter(cast(Any, schema))(tree, problems)
    if problems:
        raise DocumentError(problems)
    return cast(T, result)


@cache
def _converter(hint: Any) -> _Converter:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        (present,) = (argument for argument in arguments if argument is not NoneType)
        return _converter(present)
    if origin is Annotated:
        return _parsed(arguments[1])
    if origin is Literal:
        return _parsed(lambda node: _choice(_scalar(node), arguments))
    if origin is tuple:
        return _sequence(_converter(arguments[0]))
    if origin is dict:
        return _mapping(_converter(arguments[0]), _converter(arguments[1]))
    if dataclasses.is_dataclass(hint):
        return _record(cast(type, hint))
    parsers: dict[Any, Callable[[Text], Any]] = {
        str: lambda text: text,
        int: parse_integer,
        float: float,
        bool: parse_boolean,
    }
    parse = parsers[hint]
    return _parsed(lambda node: parse(_scalar(node)))


def _scalar(node: Any) -> Text:
    if not isinstance(node, Text):
        raise ValueError("expected a single value, not a list or a mapping")
    return node


def _choice(text: str, choices: tuple[str, ...]) -> str:
    if text.lower() not in choices:
        raise ValueError(unknown_name("value", text, choices))
    return text.lower()


def _parsed(parse: Callable[[Any], Any]) -> _Converter:
    def run(node: Any, problems: list[Problem]) -> Any:
        try:
            return parse(node)
        except ValueError as error:
            problems.append(Problem(node.place, str(error)))
            return None

    return run


def _sequence(convert_item: _Converter) -> _Converter:
    def run(node: Any, problems: list[Problem]) -> Any:
        items = node if isinstance(node, Items) else [node]
        if None in items:
            problems.append(Problem(node.place, "the list has an empty item"))
        return tuple(convert_item(item, problems) for item in items if item is not None)

    return run


def _entries(node: Any, problems: list[Problem]) -> list[tuple[Text, Any]]:
    if not isinstance(node, Table):
        problems.append(Problem(node.place, "expected a mapping of keys to values"))
        return []
    return list(node.items())


def _mapping(convert_key: _Converter, convert_value: _Converter) -> _Converter:
    def run(node: Any, problems: list[Problem]) -> Any:
        result = {}
        for text, value in _entries(node, problems):
            key = convert_key(text, problems)
            if key is not None and key in result:
                problems.append(Problem(text.place, f"duplicate key {text!r}"))
            if value is not None:
                result[key] = convert_value(value, problems)
        return result

    return run


def _as_table(key: str, value: Text) -> Table:
    table = Table({Text(key): value})
    table.place = value.place
    return table


def _record(schema: type) -> _Converter:
    hints = get_type_hints(schema, include_extras=True)
    has_place = hints.pop("place", None) is Place
    short_form = getattr(schema, "short_form", None)
    converters = {name: _converter(hint) for name, hint in hints.items()}
    required = [
        field.name
        for field in dataclasses.fields(schema)
        if field.name in hints and field.default is field.default_factory is dataclasses.MISSING
    ]

    def run(node: Any, problems: list[Problem]) -> Any:
        if isinstance(node, Text) and short_form:
            node = _as_table(short_form, node)
        known_problems = len(problems)
        values = {"place": node.place} if has_place else {}
        misspelt = not isinstance(node, Table)
        for key, value in _entries(node, problems):
            name = key.lower()
            if name not in converters:
                problems.append(Problem(key.place, unknown_name("key", key, converters)))
                misspelt = True
            elif name in values:
                problems.append(Problem(key.place, f"duplicate key {key!r}"))
            elif value is not None:
                values[name] = converters[name](value, problems)
        if not misspelt:
            problems.extend(Problem(node.place, f"{name!r} is missing") for name in required if name not in values)
        return schema(**values) if len(problems) == known_problems else None

    return run
