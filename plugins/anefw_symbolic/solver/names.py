"""What conditions call the fields of a message and the firmware's state."""

import re
from collections.abc import Iterable, Iterator, Mapping

from anefw_symbolic.solver.conditions import MessageCondition
from anefw_symbolic.solver.explorer import Explorer
from anefw_symbolic.solver.unknowns import Unknown, ValuePath

_CALL = re.compile(r"\w+\s*\([^()]*\)")
_VARIABLE = re.compile(r"(?<![\w>.])(?:[A-Za-z_]\w*(?:->|\.))*([A-Za-z_]\w*)(?:\[(\d+)\])?")
_IS_C = re.compile(r"[=!<>&|]|^[\w>.-]+$")
_RESERVED = ("id", "status", "length")


def asserted_names(run: Explorer, conditions: Iterable[MessageCondition]) -> dict[str, str]:
    """An assertion on one field that mentions one variable names that field."""
    names: dict[str, str] = {}
    for condition in conditions:
        if condition.is_error or condition.tally:
            continue
        unknowns = run.unknowns.of(condition.alternatives[-1])
        variables = set(_variables(condition.message or ""))
        is_one_field = [unknown.kind for unknown in unknowns] == ["field"] and len(variables) == 1
        if is_one_field and (name := variables.pop()) not in (*names.values(), *_RESERVED):
            names.setdefault(unknowns[0].name, name)
    return names


def _variables(text: str) -> Iterator[str]:
    """`cmd->priority <= MAX` has `priority`, and `msg->words[1]` has `words_1`. Calls and macros have none."""
    if "%" not in text and _IS_C.search(text):
        for name, index in _VARIABLE.findall(_CALL.sub("", text)):
            if not name.isupper():
                yield f"{name}_{index}" if index else name


def texts(run: Explorer, given: Mapping[str, str], *, is_portable: bool = False) -> dict[str, str]:
    """For each unknown. `given` has better names for some.

    Where the firmware keeps its state changes with each build. A portable text has `state` for it, or its symbol.
    """

    def text_of(unknown: Unknown) -> str:
        label = given.get(unknown.name, unknown.label)
        if isinstance(label, str):
            return label
        text = place(label, is_hidden=is_portable and unknown.kind == "state")
        return f"{text}[{', '.join(map(text_of, label.indices))}]" if label.indices else text

    def place(origin: ValuePath, *, is_hidden: bool) -> str:
        path = origin.path
        steps = [str(step) for step in path.steps]
        symbol = run.snapshot.variable_at(path.steps[0].offset) if path.root == "address" and steps else None
        offset = path.steps[0].offset - symbol.address if symbol else None
        if is_hidden and steps and (offset != 0 or len(steps) > 1):
            return "state"
        if symbol:
            return "->".join([f"*({symbol.name}+{offset:#x})" if offset else symbol.name, *steps[1:]])
        if isinstance(origin.root, ValuePath):
            return "->".join([f"{place(origin.root, is_hidden=is_hidden)}()", *steps])
        if origin.root:
            return "->".join([text_of(origin.root), *steps])
        return str(path)

    return {name: text_of(unknown) for name, unknown in run.unknowns.by_name.items()}
