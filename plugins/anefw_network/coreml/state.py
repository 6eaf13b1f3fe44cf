"""Turn the reads and writes of a function's state into plain values, and one more output for each state."""

from dataclasses import replace

from anefw_network.coreml.program import Argument, MilFunction, Names, Statement
from anefw_network.translating import DamagedModelError

_WRITES = {"write_state": ("input", "data"), "coreml_update_state": ("state", "value")}
"""The parameters for the state, and for its new value. coremltools' own form also returns that value."""


def without_state(function: MilFunction) -> tuple[MilFunction, dict[str, str]]:
    """Also the name of the tensor that is each state's next value."""
    current: dict[str, Argument] = {name: (name,) for name, kind in function.inputs.items() if kind.is_state}

    def state_of(statement: Statement, key: str) -> str:
        match statement.arguments.get(key):
            case [str(name)] if name in current:
                return name
        raise DamagedModelError(f"the {key} of {statement.name} is no state")

    def copy(statement: Statement, state: str, *used: str) -> Statement:
        """Any other parameter stays, and so is refused."""
        others = {key: argument for key, argument in statement.arguments.items() if key not in used}
        return replace(statement, operator="identity", arguments={**others, "x": current[state]})

    names = Names([*function.inputs, *(name for statement in function.statements for name in statement.results)])
    statements = []
    for statement in function.statements:
        if statement.operator == "read_state":
            statement = copy(statement, state_of(statement, "input"), "input")
        elif statement.operator in _WRITES:
            target, value = _WRITES[statement.operator]
            state = state_of(statement, target)
            current[state] = statement.arguments.get(value, ())
            results = statement.results or {names.new(f"{state}_written"): function.inputs[state]}
            statement = replace(copy(statement, state, target, value), results=results)
            current[state] = (statement.name,)
        statements.append(statement)
    following = {state: names.new(f"{state}_next") for state in current}
    for state, name in following.items():
        arguments = {"x": current[state]}
        statements.append(Statement(operator="identity", arguments=arguments, results={name: function.inputs[state]}))
    return replace(function, statements=statements), following
