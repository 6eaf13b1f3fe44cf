"""Walk a function's statements. Those that depend on no input are computed here, and so is arithmetic on shapes."""

import warnings
from collections.abc import Container, Mapping, Sequence

import numpy as np

from anefw import AnefwError, ShapeError, UnsupportedError, UsageError
from anefw.graph import LAYOUT, Fault, Graph, Node, ancestors, evaluate_from, is_known, refusal
from anefw_network.coreml.call import MilCall
from anefw_network.coreml.elements import find_element
from anefw_network.coreml.inputs import OTHER_SIZES, graph_type, make_input, narrowed, spelled
from anefw_network.coreml.operators import OPERATORS
from anefw_network.coreml.program import Block, MilFunction, MilType, Statement
from anefw_network.coreml.state import without_state
from anefw_network.coreml.weights import ModelFolder
from anefw_network.translating import MISFITS, NO_SUCH_OPERATOR, DamagedModelError, Value, as_node, labelled

_LABELS = ("name", "milId")
"""Attributes that only identify a statement."""
_LOOP = "while_loop"
_MOST_ROUNDS = 1024
"""A round of a GRU is some twenty tasks."""


def read_function(
    function: MilFunction,
    folder: ModelFolder,
    *,
    shapes: Mapping[str, Sequence[int]],
    inputs: Sequence[str],
    outputs: Sequence[str],
) -> Graph:
    """The options are those of `anefw.load_model`."""
    if function.unknown_attributes:
        raise UnsupportedError(f"the compiler does not know what its attribute {function.unknown_attributes[0]} does")
    _check_order(function)
    function, state = without_state(function)
    types = {**function.inputs, **{name: kind for one in function.statements for name, kind in one.results.items()}}
    if unknown := [name for name in (*inputs, *outputs) if name not in types]:
        raise UsageError(f"the model has no tensor {unknown[0]!r}")
    outputs = outputs or [*_without_labels(function), *state.values()]
    statements, read = _needed(function.statements, set(inputs), outputs)
    names = [name for name in dict.fromkeys((*inputs, *function.inputs)) if name in read]
    if unknown := [name for name in shapes if name not in (*inputs, *function.inputs, OTHER_SIZES)]:
        cause = f"--shape names {unknown[0]!r}, which is none of its inputs ({', '.join(names)})"
        raise ShapeError(cause, unknown=unknown[0])
    if both := [name for name in outputs if name in inputs]:
        raise UsageError(f"the output {both[0]!r} is an input too")
    types |= {name: narrowed(name, types[name], statements, outputs) for name in names}
    given = {name: make_input(name, types[name], function.flexible.get(name), shapes) for name in names}
    values = _Walk(function.release, types, folder).values(statements, given)
    results = {name: as_node(values[name]) for name in outputs}
    kept = {name: output for name, output in state.items() if name in given and output in results}
    used = {*ancestors(results.values()), *(given[name] for name in kept)}
    return Graph.of([one for one in given.values() if one in used], results, state=kept)


def _check_order(function: MilFunction) -> None:
    made = set(function.inputs)
    for statement in function.statements:
        if missing := [name for name in statement.reads if name not in made]:
            raise DamagedModelError(f"{statement.name} reads {missing[0]!r}, which nothing makes before it")
        if again := made.intersection(statement.results):
            raise DamagedModelError(f"it makes {min(again)!r} twice")
        made.update(statement.results)
    if missing := [name for name in function.outputs if name not in made]:
        raise DamagedModelError(f"nothing makes its output {missing[0]!r}")


def _without_labels(function: MilFunction) -> list[str]:
    """The outputs, with a classifier's probabilities in place of its label and its dictionary."""
    replaced: dict[str, str] = {}
    for statement in (one for one in function.statements if one.operator == "classify"):
        match statement.arguments.get("probabilities"):
            case [str(probabilities)]:
                warnings.warn(f"it is a classifier, and is ended at its probabilities, {probabilities}", stacklevel=2)
                replaced |= dict.fromkeys(statement.results, probabilities)
    return [replaced.get(name, name) for name in function.outputs]


def _needed(
    statements: Sequence[Statement], cuts: Container[str], outputs: Sequence[str]
) -> tuple[list[Statement], set[str]]:
    """The statements that the outputs need, and all the names that are read."""
    if not outputs:
        raise DamagedModelError("its function has no outputs")
    needed = []
    read = set(outputs)
    for statement in reversed(statements):
        if any(name in read and name not in cuts for name in statement.results):
            needed.append(statement)
            read.update(statement.reads)
    return needed[::-1], read


class _Walk:
    def __init__(self, release: int, types: Mapping[str, MilType], folder: ModelFolder) -> None:
        self._release = release
        self._types = types
        self._folder = folder
        self._scope: dict[str, Value] = {}

    def values(self, statements: Sequence[Statement], given: Mapping[str, Value]) -> dict[str, Value]:
        """Raise one error for all that cannot be translated. What follows such a statement is judged by name only."""
        self._scope.update(given)
        faults = []
        for statement in statements:
            try:
                if statement.operator not in OPERATORS and statement.operator != _LOOP:
                    raise UnsupportedError(NO_SUCH_OPERATOR)
                if all(name in self._scope for name in statement.reads):
                    for name, value in zip(statement.results, self._results(statement), strict=True):
                        self._scope.setdefault(name, value)  # If it has one, the model is cut here.
            except DamagedModelError:
                raise
            except AnefwError as error:
                faults.append(Fault(node=statement.name, operator=statement.operator, cause=error.message))
        if faults:
            raise refusal(faults)
        return self._scope

    def _results(self, statement: Statement) -> list[Value]:
        arguments = {key: argument for key, argument in statement.arguments.items() if key not in _LABELS}
        operands = {
            key: [
                self._scope[one] if isinstance(one, str) else self._folder.array(one, statement.name) for one in given
            ]
            for key, given in arguments.items()
        }
        if statement.operator == _LOOP:
            return self._unrolled(statement, operands)
        elements = {
            key: (self._types[first] if isinstance(first, str) else first.type).element
            for key, given in arguments.items()
            for first in given[:1]
        }
        kinds = list(statement.results.values())
        call = MilCall(operands, elements, kinds, self._release)
        nodes = [one for values in operands.values() for one in values if isinstance(one, Node)]
        try:
            with np.errstate(all="ignore"):
                results = translated(statement.operator, call)
                _check_shapes(results, kinds)
                if all(map(is_known, nodes)):
                    return [_computed(result, kind) for result, kind in zip(results, kinds, strict=True)]
        except MISFITS as error:
            raise UsageError(f"its operands do not fit together ({error})") from None
        return labelled(results, name=statement.name, operator=statement.operator, dtype=graph_type(kinds[0]))

    def _unrolled(self, loop: Statement, operands: Mapping[str, Sequence[Value]]) -> list[Value]:
        """coremltools spells PyTorch's GRU as such a loop over its steps."""
        if len(loop.blocks) != 2 or operands.keys() != {"loop_vars"}:
            raise UsageError("a loop takes its loop_vars, a condition and a body")
        condition, body = loop.blocks
        values = list(operands["loop_vars"])
        counts = map(len, (condition.inputs, body.inputs, body.outputs, loop.results))
        if set(counts) != {len(values)} or len(condition.outputs) != 1:
            raise UsageError("its blocks do not fit its loop_vars")
        for _ in range(_MOST_ROUNDS + 1):
            (goes_on,) = self._of_block(condition, values)
            if isinstance(goes_on, Node):
                raise UnsupportedError("the number of its rounds depends on the inputs' values")
            if not goes_on.all():
                return values
            values = self._of_block(body, values)
        raise UnsupportedError(f"it has over {_MOST_ROUNDS} rounds, which are too many to unroll")

    def _of_block(self, block: Block, inputs: Sequence[Value]) -> list[Value]:
        given = {name: self._scope[name] for name in block.reads} | dict(zip(block.inputs, inputs, strict=True))
        types = {name: self._types[name] for name in block.reads} | block.types
        values = _Walk(self._release, types, self._folder).values(block.statements, given)
        return [values[name] for name in block.outputs]


def translated(operator: str, call: MilCall) -> list[Value]:
    made = OPERATORS[operator](call)
    call.check_used()
    return list(made) if isinstance(made, Sequence) else [made]


def _check_shapes(results: Sequence[Value], kinds: Sequence[MilType]) -> None:
    """A model states the shape of every result, which shows whether its operator was understood."""
    if len(results) != len(kinds):
        raise UsageError(f"it names {len(kinds)} results, and its operator gives {len(results)}")
    for result, kind in zip(results, kinds, strict=True):
        if not kind.admits(result.shape):
            raise UsageError(
                f"its result is said to be {spelled(kind.shape)}, and comes out as {spelled(result.shape)}"
            )


def _computed(result: Value, kind: MilType) -> Value:
    """Quantised weights stay so, if they are only moved."""
    if isinstance(result, Node):
        nodes = ancestors([result])
        sources = [node for node in nodes if node.op not in LAYOUT]
        if len(sources) == 1 and sources[0].quantisation and graph_type(kind) == "fp16":
            return sources[0].with_value(evaluate_from(result, {}).astype(np.float32, copy=False))
        result = evaluate_from(result, {})
    return result.astype(find_element(kind.element).dtype, copy=False)
