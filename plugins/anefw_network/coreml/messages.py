"""Parse a model's protobuf, as in a .mlmodel."""

import re
from dataclasses import replace
from typing import Any

from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from anefw import UnsupportedError
from anefw_network.coreml.elements import ELEMENTS
from anefw_network.coreml.program import (
    OLDER_KIND,
    Blob,
    Block,
    Flexibility,
    Literal,
    MilFunction,
    MilProgram,
    MilType,
    Statement,
)
from anefw_network.coreml.schema import model_class
from anefw_network.translating import DamagedModelError

# A model has one field for its kind. These are the numbers of some.
_NEURAL_NETWORKS = {303, 403, 500}
_PIPELINES = {200, 201, 202}
_FIRST_KIND = 200

_ELEMENT_NAMES = {element.in_protobuf: name for name, element in ELEMENTS.items()} | {40: "fp8e4m3fn", 41: "fp8e5m2"}
_IOS_AHEAD = 10
"""Core ML 8 came with iOS 18."""


def parse_model(data: bytes) -> MilProgram:
    try:
        model = model_class().FromString(data)
    except (DecodeError, UnicodeDecodeError):
        raise DamagedModelError("it is no Core ML model, or it is damaged or cut short") from None
    if not model.program.functions:
        raise _other_kind({field.field_number for field in UnknownFieldSet(model)})
    features = {one.name: one.inputs for one in model.interface.functions}
    functions = {
        entry.key: _function(entry.key, entry.value, features.get(entry.key, model.interface.inputs))
        for entry in sorted(model.program.functions, key=lambda entry: entry.key)
    }
    return MilProgram(functions, model.interface.default or "main")


def _other_kind(numbers: set[int]) -> Exception:
    if numbers & _NEURAL_NETWORKS:
        return UnsupportedError(OLDER_KIND)
    if numbers & _PIPELINES:
        return UnsupportedError("it is a pipeline of models; save each part as a model of its own")
    if max(numbers, default=0) >= _FIRST_KIND:
        return UnsupportedError("it is no neural network, but a model such as a tree or a regression")
    return DamagedModelError("it is no Core ML model, or one without a program")


def _function(name: str, function: Any, features: Any) -> MilFunction:
    if not (version := re.fullmatch(r"CoreML(\d{1,3})", function.opset)):
        raise UnsupportedError(
            f"the function {name} has the opset {function.opset!r}, which the compiler does not know"
        )
    body = next((entry.value for entry in function.bodies if entry.key == function.opset), None)
    if body is None:
        raise DamagedModelError(f"the function {name} has no body for its opset")
    inputs = _variables(function.inputs)
    return MilFunction(
        release=int(version[1]) + _IOS_AHEAD,
        inputs=inputs,
        statements=list(map(_statement, body.statements)),
        outputs=list(body.outputs),
        flexible={one.name: _flexibility(one.kind, inputs[one.name]) for one in features if one.name in inputs},
        unknown_attributes=[entry.key for entry in (*function.more, *body.more)],
    )


def _statement(statement: Any) -> Statement:
    arguments = {
        entry.key: tuple(_literal(one.value) if one.HasField("value") else one.name for one in entry.value.each)
        for entry in statement.arguments
    }
    attributes = {entry.key: (_literal(entry.value),) for entry in statement.more}
    return Statement(
        operator=statement.operator,
        arguments=attributes | arguments,
        results=_variables(statement.results),
        blocks=list(map(_block, statement.blocks)),
    )


def _block(body: Any) -> Block:
    statements = list(map(_statement, body.statements))
    return Block(inputs=_variables(body.inputs), statements=statements, outputs=list(body.outputs))


def _variables(variables: Any) -> dict[str, MilType]:
    return {one.name: _type(one.type) for one in variables}


def _type(kind: Any) -> MilType:
    if kind.HasField("state"):
        return replace(_type(kind.state.type), is_state=True)
    if not kind.HasField("tensor"):
        return MilType("list, tuple or dict")
    tensor = kind.tensor
    element = _ELEMENT_NAMES.get(tensor.element, f"numbered {tensor.element}")
    if tensor.rank < 0 or any(axis.free.is_several for axis in tensor.axes):
        return MilType(element, None)
    return MilType(element, tuple(axis.fixed.size if axis.HasField("fixed") else None for axis in tensor.axes))


def _literal(value: Any) -> Literal:
    if value.HasField("blob"):
        return Literal(_type(value.type), Blob(value.blob.path, value.blob.offset))
    content = next((listed.each for _, listed in value.inline.tensor.ListFields()), ())
    return Literal(_type(value.type), content if isinstance(content, bytes) else list(content))


def _flexibility(kind: Any, declared: MilType) -> Flexibility:
    if not kind.HasField("image"):
        return Flexibility(
            default=tuple(kind.array.sizes),
            choices=[tuple(one.each) for one in kind.array.choices.each],
            ranges=[(one.least, one.largest) for one in kind.array.ranges.each],
        )
    # An image is described by its plane alone, and the program takes it as N, C, H, W.
    image = kind.image
    leading = tuple(size or 1 for size in (declared.shape or ())[:-2])
    plane = [(one.least, one.largest) for one in (image.ranges.height, image.ranges.width)]
    return Flexibility(
        default=(*leading, image.height, image.width),
        choices=[(*leading, one.height, one.width) for one in image.choices.each],
        ranges=[*((size, size) for size in leading), *plane] if image.HasField("ranges") else (),
    )
