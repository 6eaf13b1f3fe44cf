"""Say in JSON Schema what `convert` takes, from the same dataclasses."""

import dataclasses
from collections.abc import Mapping
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

Schema = dict[str, Any]

# An editor's YAML parser guesses types, which `convert` never does: to it `off` may be false and `0b11` text.
_WHOLE_NUMBER = "^[+-]?(0[xX][0-9a-fA-F_]+|0[bB][01_]+|0|[1-9][0-9_]*)$"
_SCALARS: dict[Any, Schema] = {
    str: {"type": ["string", "number", "boolean"]},
    bool: {"type": ["boolean", "string"]},
    int: {"type": ["integer", "string"], "pattern": _WHOLE_NUMBER},
}


class Definitions:
    """Gathers a definition of each dataclass that it meets. `by_key` describes the keys that a type does not."""

    def __init__(self, by_key: Mapping[str, Schema]) -> None:
        self._by_key = by_key
        self.schemas: dict[str, Schema] = {}

    def record(self, kind: type, *, partial: bool) -> Schema:
        """In a `partial` one, which is laid over another, any key may be missing or null."""
        hints = get_type_hints(kind, include_extras=True)
        properties = {}
        required = []
        for field in dataclasses.fields(kind):
            if field.name == "place":
                continue
            schema = self._by_key.get(field.name) or self._describe(hints[field.name], partial)
            if not partial and field.default is field.default_factory is dataclasses.MISSING:
                required.append(field.name)
            properties[field.name] = schema if field.name in required else _or_null(schema)
        return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}

    def _describe(self, hint: Any, partial: bool) -> Schema:
        origin, arguments = get_origin(hint), get_args(hint)
        if origin in (Union, UnionType):
            return self._describe(next(argument for argument in arguments if argument is not NoneType), partial)
        if origin is Literal:
            return {"enum": list(arguments)}
        if origin is tuple:
            item = self._describe(arguments[0], partial)
            return {"anyOf": [item, {"type": "array", "items": item}]}
        if origin is dict:
            keys = {"propertyNames": {"pattern": _WHOLE_NUMBER}} if arguments[0] is int else {}
            return {"type": "object", **keys, "additionalProperties": _or_null(self._describe(arguments[1], partial))}
        if isinstance(hint, type) and dataclasses.is_dataclass(hint):
            name = hint.__name__.lstrip("_")
            if partial:
                name += "Patch"
            if name not in self.schemas:
                self.schemas[name] = self.record(hint, partial=partial)
            return {"$ref": f"#/definitions/{name}"}
        return _SCALARS[hint]


def _or_null(schema: Schema) -> Schema:
    """Not with `anyOf` where that can be helped: it would report a mistake deep inside as one of the whole."""
    if "enum" in schema:
        return schema | {"enum": [*schema["enum"], None]}
    if "type" in schema:
        return schema | {"type": [*([schema["type"]] if isinstance(schema["type"], str) else schema["type"]), "null"]}
    return {"if": {"type": "null"}, "else": schema}
