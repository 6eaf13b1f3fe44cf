"""A routine's blocks as one function in C."""

from collections import defaultdict
from collections.abc import Container, Iterator, Mapping

from anefw_symbolic.listing.recovery.plan import Plan
from anefw_symbolic.listing.source.branches import join_branches
from anefw_symbolic.listing.source.expressions import Expressions
from anefw_symbolic.listing.source.folding import simplify
from anefw_symbolic.listing.source.names import CNames, CParameter, function_name, integer_type
from anefw_symbolic.listing.source.statements import INDENT, CLine, Statements
from anefw_symbolic.listing.source.structure import structured
from anefw_symbolic.listing.source.tree import CBlock, Node, in_order, offset_from
from anefw_symbolic.listing.source.variables import without_phis

_NAMES_PER_LINE = 12


def c_function(
    plan: Plan,
    entry: CBlock,
    addresses: Container[int],
    declared: Mapping[int, CParameter],
    volatile: Container[int | None],
) -> list[CLine]:
    """`declared` has what is known of some parameters, by their position."""
    simplify(in_order(entry), volatile)
    given = _take_parameters(entry)
    parameters = {node.value: declared.get(position, CParameter(f"a{position}")) for position, node in given.items()}
    without_phis(entry, parameters, {identity for identity, one in parameters.items() if one.declaration})
    join_branches(entry)
    pointers = _pointers(entry)
    routine = plan.routine
    names = CNames(routine.program, addresses, parameters)
    typed = [(operand.bits, given.get(position)) for position, operand in enumerate(plan.parameters)]
    unplaced = []
    for load, position in plan.stack_parameters():
        if position is None:
            names.stack_parameters[load.offset] = names.on_stack(load.offset)
            unplaced.append(f"{integer_type(8 * load.width)} {names.on_stack(load.offset)}")
            continue
        names.stack_parameters[load.offset] = declared.get(position, CParameter(f"a{position}")).name
        typed += [(64, None)] * (position - len(typed))  # Those before it that are never read.
        typed.append((8 * load.width, None))

    def callee(call: Node) -> str | None:
        address = routine.callee(routine.steps[call.value])
        return None if address is None else function_name(routine.program, address)

    def declaration(position: int, bits: int, node: Node | None) -> str:
        parameter = declared.get(position, CParameter(f"a{position}"))
        is_pointer = node is not None and node.value in pointers
        return parameter.declaration or f"{'void *' if is_pointer else integer_type(bits) + ' '}{parameter.name}"

    body = list(Statements(Expressions(names, pointers, callee)).lines(structured(entry), 1))
    if body and body[-1].text == f"{INDENT}return;" and not (body[1:] and body[-2].text.endswith(":")):
        body.pop()
    listed = ", ".join([*(declaration(position, *one) for position, one in enumerate(typed)), *unplaced])
    name = function_name(routine.program, routine.function.address) + ("" if plan.is_whole else ".unreached")
    header = CLine(f"{_result_type(plan)} {name}({listed or 'void'})".replace("* ", "*", 1), [routine.function.address])
    variables = [CLine(f"{INDENT}{text}") for text in _declarations(names, pointers)]
    return [header, CLine("{"), *variables, *([CLine("")] if variables else []), *body, CLine("}")]


def _take_parameters(entry: CBlock) -> dict[int, Node]:
    """The variable of each that is used, by its position. The statements that stood for them go."""
    found = {one.source.value: one.target for one in entry.statements if one.source.op == "parameter" and one.target}
    entry.statements = [one for one in entry.statements if one.source.op != "parameter"]
    return found


def _pointers(entry: CBlock) -> set[int]:
    statements = (statement for block in in_order(entry) for statement in block.all_statements)
    accesses = (node for one in statements for node in one.source.effects() if node.op in ("load", "store"))
    bases = (offset_from(access.args[0])[0] for access in accesses)
    return {base.value for base in bases if base.op == "variable"}


def _result_type(plan: Plan) -> str:
    if plan.declared and plan.declared.prototype and plan.result:
        return str(plan.declared.prototype.returnty.c_repr(name="")).strip()
    return integer_type(plan.result.bits) if plan.result else "void"


def _declarations(names: CNames, pointers: Container[int]) -> Iterator[str]:
    by_type = defaultdict(list)
    for identity, (name, bits) in names.locals.items():
        by_type["void" if identity in pointers else integer_type(bits)].append(
            f"*{name}" if identity in pointers else name
        )
    for offset, width in sorted(names.stack.items()):
        if offset not in names.stack_parameters:
            name = names.on_stack(offset)
            by_type[integer_type(width) if width else "char"].append(name if width else f"{name}[]")
    for kind, own in sorted(by_type.items()):
        for start in range(0, len(own), _NAMES_PER_LINE):
            yield f"{kind} {', '.join(own[start : start + _NAMES_PER_LINE])};"
