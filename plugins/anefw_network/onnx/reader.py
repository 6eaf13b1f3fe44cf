"""Walk a model's nodes. Those that depend on no input are computed here, which also does the arithmetic of shapes."""

from collections import ChainMap
from collections.abc import Container, Iterator, Mapping, MutableMapping, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from onnx import SparseTensorProto, TensorProto, defs, inliner

from anefw import AnefwError, UnsupportedError, UsageError
from anefw.graph import Fault, Graph, Node, ancestors, evaluate_from, make_node, refusal, reshaped
from anefw_network.onnx.call import OWN_DOMAINS, Call
from anefw_network.onnx.files import initializers, read_tensor
from anefw_network.onnx.folding import can_fold, folded
from anefw_network.onnx.inputs import Shapes, placeholders
from anefw_network.onnx.operators import OPERATORS, result_type
from anefw_network.onnx.quantised_products import check_not_on_codes, with_plain_products
from anefw_network.onnx.state import find_state
from anefw_network.translating import (
    MISFITS,
    NO_SUCH_OPERATOR,
    VARYING_SIZE,
    DamagedModelError,
    Value,
    as_node,
    labelled,
)

_UNLIKE_BRANCHES = (
    "its condition depends on the inputs, and its branches give different shapes; "
    "of a merged decoder, take the export with or without a cache"
)
_OF_VARYING_SIZE = ("Compress", "NonMaxSuppression", "NonZero", "Unique")
_RANDOM = ("Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike")
_OF_SHAPES = ("Shape", "Size")


@dataclass(frozen=True)
class _Lost:
    """A result of a node that was refused, or of one that follows it."""

    varies: bool
    """Whether it is sure to be no constant. An operator that reads only constants would have been folded."""


def read_model(
    model: Any, shapes: Shapes, inputs: Sequence[str] = (), outputs: Sequence[str] = (), path: Path = Path("model")
) -> Graph:
    """The arguments are those of `anefw.load_model`. External weights lie beside `path`."""
    model = _inlined(model) if model.functions else model
    graph = model.graph
    outputs = outputs or [one.name for one in model.graph.output]
    weights = initializers(graph)
    graph = with_plain_products(graph, weights, path)
    own_inputs = [one.name for one in graph.input if one.name not in weights]
    known = {*weights, *own_inputs, *(name for node in graph.node for name in node.output)}
    by_layer = {node.name: node.output[0] for node in graph.node if node.output and node.name not in known}
    inputs, outputs = ([by_layer.get(name, name) for name in names] for names in (inputs, outputs))
    for name in (name for name in (*inputs, *outputs) if name not in known):
        raise UsageError(f"the model has no tensor {name!r}")
    nodes = _needed(graph, {*inputs, *own_inputs, *weights}, outputs)
    read = {*outputs, *(name for node in nodes for name in _reads(node))}
    given = placeholders(model, [name for name in dict.fromkeys((*inputs, *own_inputs)) if name in read], shapes)
    if both := [name for name in outputs if name in given]:
        raise UsageError(f"the output {both[0]!r} is an input too")
    reader = _Reader(_opset(model), path)
    values = reader.walk(nodes, weights | given, outputs)
    if reader.faults:
        raise refusal(reader.faults)
    results = dict(zip(outputs, map(as_node, values), strict=True))
    used = set(ancestors(results.values()))
    sources = [one for one in given.values() if one in used]
    return Graph.of(sources, results, state=find_state(sources, results))


def _inlined(model: Any) -> Any:
    try:
        return inliner.inline_local_functions(model)
    except Exception as error:  # From C++, under several types.
        raise DamagedModelError(f"its functions cannot be inlined: {str(error).partition(chr(10))[0]}") from None


def _opset(model: Any) -> int:
    opset = next((one.version for one in model.opset_import if one.domain in OWN_DOMAINS), 1)
    if not 1 <= opset <= (newest := defs.onnx_opset_version()):
        raise UnsupportedError(f"its opset is {opset}, and the installed package onnx knows 1 to {newest}")
    return int(opset)


def _name(node: Any) -> str:
    return str(node.name or next(filter(None, node.output)))


def _reads(node: Any) -> Iterator[str]:
    """Its inputs, and what its branches take from outside."""
    yield from filter(None, node.input)
    for graph in (attribute.g for attribute in node.attribute if attribute.HasField("g")):
        own = {*initializers(graph), *(one.name for one in graph.input), *(y for one in graph.node for y in one.output)}
        names = (*(name for inner in graph.node for name in _reads(inner)), *(one.name for one in graph.output))
        yield from (name for name in names if name not in own)


def _needed(graph: Any, given: Container[str], outputs: Sequence[str]) -> list[Any]:
    """The nodes that the outputs need, each after those that it reads."""
    nodes = list(graph.node)
    makers = {name: index for index, node in enumerate(nodes) for name in node.output if name not in given}
    sources: dict[int, list[int]] = {}
    waiting = [makers[name] for name in outputs if name in makers]
    while waiting:
        if (index := waiting.pop()) in sources:
            continue
        names = [name for name in _reads(nodes[index]) if name not in given]
        if missing := [name for name in names if name not in makers]:
            raise DamagedModelError(f"the node {_name(nodes[index])} reads {missing[0]!r}, which nothing makes")
        sources[index] = [makers[name] for name in names]
        waiting += sources[index]
    if all(source < index for index in sources for source in sources[index]):
        return [nodes[index] for index in sorted(sources)]
    try:
        return [nodes[index] for index in TopologicalSorter(sources).static_order()]
    except CycleError as error:
        raise DamagedModelError(f"the node {_name(nodes[error.args[1][0]])} depends on itself") from None


class _Reader:
    def __init__(self, opset: int, path: Path) -> None:
        self.faults: list[Fault] = []
        self._opset, self._path = opset, path

    def walk(self, nodes: Sequence[Any], scope: MutableMapping[str, Any], outputs: Sequence[str]) -> list[Any]:
        """`scope` has values, and weights that are not decoded yet."""
        wanted = {*outputs, *(name for node in nodes for name in _reads(node))}
        for node in nodes:
            inputs = [self._value(scope, name) if name else None for name in node.input]
            try:
                results = self._results(node, inputs, scope)
                if wanted.intersection(node.output[len(results) :]):
                    raise UnsupportedError(
                        f"only its first {len(results)} of {len(node.output)} outputs can be computed"
                    )
            except DamagedModelError:
                raise
            except AnefwError as error:
                self.faults.append(Fault(node=_name(node), operator=node.op_type, cause=error.message))
                results = [_Lost(varies=node.op_type in _RANDOM or any(map(_varies, inputs)))] * len(node.output)
            for name, result in zip(node.output, results, strict=False):
                if name not in scope:  # Otherwise the model is cut here.
                    scope[name] = result
        return [self._value(scope, name) for name in outputs]

    def _value(self, scope: MutableMapping[str, Any], name: str) -> Any:
        if name not in scope:
            raise DamagedModelError(f"nothing makes the tensor {name!r}")
        if isinstance(scope[name], TensorProto | SparseTensorProto):
            scope[name] = read_tensor(scope[name], name, self._path)
        return scope[name]

    def _results(self, node: Any, inputs: list[Any], scope: MutableMapping[str, Any]) -> Sequence[Any]:
        operator = node.op_type
        varies = any(map(_varies, inputs)) and operator not in _OF_SHAPES
        if varies:
            check_not_on_codes(operator)
        if node.domain not in OWN_DOMAINS:
            raise UnsupportedError(f"{NO_SUCH_OPERATOR}, from {node.domain}")
        if operator in _RANDOM:
            raise UnsupportedError("it draws random numbers, and a program always gives the same result")
        has_body = any(attribute.HasField("g") for attribute in node.attribute)
        if operator not in OPERATORS and operator != "If" and (varies or has_body):
            raise UnsupportedError(VARYING_SIZE if operator in _OF_VARYING_SIZE else NO_SUCH_OPERATOR)
        if any(isinstance(value, _Lost) for value in inputs):
            stays_constant = operator == "CastLike" and not _varies(inputs[0])
            return [_Lost(varies=varies and not stays_constant)] * len(node.output)
        try:
            call = Call(node, inputs, self._opset)
            results = self._translated(call, varies, scope)
        except MISFITS as error:
            raise UsageError(f"its inputs or attributes do not fit together ({error})") from None
        call.check_used()
        return results

    def _translated(self, call: Call, varies: bool, scope: MutableMapping[str, Any]) -> Sequence[Any]:
        match call.node.op_type:
            case "Constant":
                return [self._constant(call)]
            case "Shape":
                return [np.array(call.value(0).shape[call.setting("start") : call.setting("end")], np.int64)]
            case "Size":
                return [np.array(prod(call.value(0).shape), np.int64)]
            case "Identity":
                return [call.value(0)]
            case "If":
                return self._if(call, scope)
        if varies:
            return _labelled(call, _made(call))
        return folded(call) if can_fold(call) else _computed(call)

    def _constant(self, call: Call) -> Value:
        ((kind, value),) = call.settings().items()
        if kind in ("value", "sparse_value"):
            return read_tensor(value, call.node.output[0], self._path)
        if "float" in kind:
            return np.array(value, np.float32)
        return np.array(value, np.int64 if "int" in kind else object)

    def _if(self, call: Call, scope: Mapping[str, Any]) -> list[Any]:
        """A program has no jumps. So if the condition depends on the inputs, both branches are computed."""
        then_branch, else_branch = call.setting("then_branch"), call.setting("else_branch")
        if not isinstance(condition := call.value(0), Node):
            return self._branch(then_branch if condition.item() else else_branch, scope)
        pairs = zip(self._branch(then_branch, scope), self._branch(else_branch, scope), strict=True)
        return [_chosen(condition, *pair, name=_name(call.node)) for pair in pairs]

    def _branch(self, graph: Any, scope: Mapping[str, Any]) -> list[Any]:
        inner = ChainMap(initializers(graph), scope)  # type: ignore[arg-type]  # Only the first is written to.
        outputs = [one.name for one in graph.output]
        return self.walk(_needed(graph, inner, outputs), inner, outputs)


def _varies(value: Value | _Lost | None) -> bool:
    return isinstance(value, Node) or (isinstance(value, _Lost) and value.varies)


def _chosen(condition: Node, if_true: Value | _Lost, if_false: Value | _Lost, *, name: str) -> Value | _Lost:
    if isinstance(if_true, _Lost) or isinstance(if_false, _Lost):
        return _Lost(varies=True)
    first, second = as_node(if_true), as_node(if_false)
    if first.shape != second.shape:
        raise UnsupportedError(_UNLIKE_BRANCHES)
    choice = make_node("select", reshaped(condition, ()), first, second)
    dtype = first.dtype if first.is_whole else "fp16"
    return labelled([choice], name=name, operator="If", dtype=dtype)[0]


def _made(call: Call) -> Sequence[Value]:
    made = OPERATORS[call.node.op_type](call)
    return made if isinstance(made, list) else [made]


def _computed(call: Call) -> list[Value]:
    """Fold a node by its translation."""
    if call.node.op_type not in OPERATORS:
        raise UnsupportedError(f"{NO_SUCH_OPERATOR} in opset {call.opset}, even for constants")
    dtype = call.array(0).dtype
    with np.errstate(all="ignore"):
        return [evaluate_from(as_node(result), {}).astype(dtype) for result in _made(call)]


def _labelled(call: Call, results: Sequence[Value]) -> list[Value]:
    operator = call.node.op_type
    return labelled(results, name=_name(call.node), operator=operator, dtype=result_type(call))
