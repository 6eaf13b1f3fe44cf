"""The few fields of Core ML's protobuf messages that are read, as classes that the protobuf library builds."""

from functools import cache
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_FIELDS: dict[str, dict[str, tuple[int, str]]] = {
    "Model": {"interface": (2, "Interface"), "program": (502, "Program")},
    "Interface": {"inputs": (1, "*Feature"), "functions": (20, "*Signature"), "default": (21, "string")},
    "Signature": {"name": (1, "string"), "inputs": (2, "*Feature")},
    "Feature": {"name": (1, "string"), "kind": (3, "FeatureKind")},
    "FeatureKind": {"image": (4, "Image"), "array": (5, "Array")},
    "Image": {"width": (1, "int64"), "height": (2, "int64"), "choices": (21, "Extents"), "ranges": (31, "ImageRanges")},
    "Extents": {"each": (1, "*Extent")},
    "Extent": {"width": (1, "int64"), "height": (2, "int64")},
    "ImageRanges": {"width": (1, "Range"), "height": (2, "Range")},
    "Array": {"sizes": (1, "*int64"), "choices": (21, "Shapes"), "ranges": (31, "Ranges")},
    "Shapes": {"each": (1, "*Longs")},
    "Ranges": {"each": (1, "*Range")},
    "Range": {"least": (1, "int64"), "largest": (2, "int64")},
    "Program": {"functions": (2, "{Function}")},
    "Function": {"inputs": (1, "*Variable"), "opset": (2, "string"), "bodies": (3, "{Body}"), "more": (4, "{Value}")},
    "Body": {
        "inputs": (1, "*Variable"),
        "outputs": (2, "*string"),
        "statements": (3, "*Statement"),
        "more": (4, "{Value}"),
    },
    "Statement": {
        "operator": (1, "string"),
        "arguments": (2, "{Operands}"),
        "results": (3, "*Variable"),
        "blocks": (4, "*Body"),
        "more": (5, "{Value}"),
    },
    "Operands": {"each": (1, "*Operand")},
    "Operand": {"name": (1, "string"), "value": (2, "Value")},
    "Variable": {"name": (1, "string"), "type": (2, "Type")},
    "Type": {"tensor": (1, "Tensor"), "state": (5, "State")},
    "State": {"type": (1, "Type")},
    "Tensor": {"element": (1, "int32"), "rank": (2, "int64"), "axes": (3, "*Axis")},
    "Axis": {"fixed": (1, "Size"), "free": (2, "Free")},
    "Size": {"size": (1, "uint64")},
    "Free": {"is_several": (1, "bool")},
    "Value": {"type": (2, "Type"), "inline": (3, "Inline"), "blob": (5, "Blob")},
    "Blob": {"path": (1, "string"), "offset": (2, "uint64")},
    "Inline": {"tensor": (1, "Content")},
    "Content": {
        kind.lower(): (number, kind)
        for number, kind in enumerate(("Floats", "Ints", "Bools", "Strings", "Longs", "Doubles", "Packed"), 1)
    },
    "Floats": {"each": (1, "*float")},
    "Ints": {"each": (1, "*int32")},
    "Bools": {"each": (1, "*bool")},
    "Strings": {"each": (1, "*string")},
    "Longs": {"each": (1, "*int64")},
    "Doubles": {"each": (1, "*double")},
    "Packed": {"each": (1, "bytes")},
}
"""For each message, the number and the type of each field. `*T` is a list, and `{T}` a list of keys with values."""


@cache
def model_class() -> Any:
    entries = {f"{kind}Entry": {"key": (1, "string"), "value": (2, kind)} for kind in _FIELDS}
    file = descriptor_pb2.FileDescriptorProto(name="coreml", syntax="proto3")
    for message, fields in (_FIELDS | entries).items():
        described = file.message_type.add(name=message)
        for name, (number, spelling) in fields.items():
            field = described.field.add(name=name, number=number)
            field.label = field.LABEL_REPEATED if spelling[0] in "*{" else field.LABEL_OPTIONAL
            kind = spelling.lstrip("*{").replace("}", "Entry")
            if kind.islower():
                field.type = field.Type.Value(f"TYPE_{kind.upper()}")
            else:
                field.type = field.TYPE_MESSAGE
                field.type_name = f".{kind}"
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Model"))
