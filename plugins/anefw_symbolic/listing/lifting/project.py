"""An angr project that holds one lifted routine and nothing else, and the run of angr's decompiler on it."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import angr
from angr import calling_conventions, sim_type
from angr.analyses.decompiler.presets import DECOMPILATION_PRESETS
from angr.codenode import BlockNode
from angr.knowledge_plugins.cfg import IndirectJump, IndirectJumpType
from angr.knowledge_plugins.functions.function import PrototypeSource

from anefw_symbolic.listing.lifting.ail import ARCH, register_name
from anefw_symbolic.listing.lifting.graph import ENTRY, Lifted
from anefw_symbolic.listing.recovery.operands import Operand
from anefw_symbolic.listing.recovery.plan import Plan
from anefw_symbolic.listing.recovery.routine import Step

_RET = bytes.fromhex("c0035fd6")
_NEEDED_PASSES = ("CallStatementRewriter", "SwitchReusedEntryRewriter", "PostStructuringPeepholeOptimizationPass")
_TIDYING_PASSES = ("LoweredSwitchSimplifier", "FlipBooleanCmp", "ReturnDuplicatorHigh", "ReturnDuplicatorLow")
"""angr's other passes invent calls such as `memset`, or undo what was never lifted."""
_OPTIONS = {"rewrite_ites_to_diamonds": False, "semvar_naming": False, "show_disambiguated_name": False}
_DEEPEST_EXPRESSION = 1000
"""angr prints `...` for what lies deeper."""


def generated(lifted: Lifted, typed: Mapping[int, tuple[str, Any]], *, tidies: bool) -> Any:
    """angr's code generator. `typed` has a name and a type for some parameters, by their position."""
    options = {"backend": "blob", "arch": ARCH, "base_addr": ENTRY, "entry_point": ENTRY}
    project = angr.Project(io.BytesIO(_RET), main_opts=options, auto_load_libs=False)
    function = project.kb.functions.function(ENTRY, name="routine", create=True)
    project.kb.functions._add_node(ENTRY, BlockNode(ENTRY, len(_RET)))
    function.normalized = True
    _declare(function, lifted.plan, typed)
    for call in lifted.plan.calls:
        _declare_call(project, lifted, call)
    graph = project.kb.cfgs.new_model("CFGFast")
    for block, entries in lifted.tables.items():
        graph.jump_tables[block] = _jump_table(block, entries)
    wanted = _NEEDED_PASSES + (_TIDYING_PASSES if tidies else ())
    passes = DECOMPILATION_PRESETS["default"].get_optimization_passes(ARCH, "linux")
    decompiler = project.analyses[angr.analyses.Decompiler].prep(fail_fast=True)(
        function,
        cfg=graph,
        clinic_graph=lifted.graph,
        optimization_passes=[one for one in passes if one.__name__ in wanted],
        options=list(_OPTIONS.items()),
        expr_collapse_depth=_DEEPEST_EXPRESSION,
        update_memory_data=False,
        use_cache=False,
    )
    return decompiler.codegen


def _declare(function: Any, plan: Plan, typed: Mapping[int, tuple[str, Any]]) -> None:
    places = [*map(_place, plan.parameters)]
    places += [calling_conventions.SimStackArg(load.offset, load.width) for load in plan.frame.incoming]
    kinds = [_integer(8 * place.size) for place in places]
    names = [f"a{position}" for position in range(len(kinds))]
    result = _integer(plan.result.bits) if plan.result else sim_type.SimTypeBottom(label="void")
    if plan.declared and (prototype := plan.declared.prototype):
        given = [*prototype.arg_names, *[None] * len(prototype.args)]
        typed = {**typed, **dict(enumerate(zip(given, prototype.args, strict=False)))}
        result = prototype.returnty or result
    for position, (name, kind) in typed.items():
        if position < len(kinds) and not isinstance(kind, sim_type.SimStruct):
            names[position], kinds[position] = name or names[position], kind
    function.calling_convention = _convention(places, plan.result)
    function.prototype = sim_type.SimTypeFunction(kinds, result, arg_names=names).with_arch(ARCH)
    function.prototype_source = PrototypeSource.USER if typed else PrototypeSource.CCA_LOW


def _declare_call(project: Any, lifted: Lifted, call: Step) -> None:
    """The call has its arguments already. angr keeps as many of them as the prototype has."""
    plan = lifted.plan
    arguments, results = plan.calls[call], plan.results(call)
    registers = [*arguments.registers, *(Operand(0, min(store.register.bits, 64)) for store in arguments.stack)]
    if plan.routine.callee(call) is None:
        registers.insert(0, Operand(call.instruction.rn))
    kinds = [sim_type.SimTypeBottom() for _ in registers]
    result = _integer(results[0].bits) if results else sim_type.SimTypeBottom(label="void")
    declared = plan.signatures.declared(plan.routine.callee(call))
    if declared and declared.prototype and not declared.doubtful:
        kinds[: len(declared.prototype.args)] = declared.prototype.args[: len(kinds)]
        if results and isinstance(declared.prototype.returnty, sim_type.SimTypePointer | sim_type.SimTypeInt):
            result = declared.prototype.returnty
    prototype = sim_type.SimTypeFunction(kinds, result).with_arch(ARCH)
    convention = _convention([*map(_place, registers)], results[0] if results else None)
    project.kb.callsite_prototypes.set_prototype(lifted.call_blocks[call], convention, prototype, manual=True)
    callee = project.kb.functions.function(lifted.targets[call], create=True)
    callee.calling_convention, callee.prototype = convention, prototype
    callee.returning = bool(call.successors)


def _convention(places: Sequence[Any], result: Operand | None) -> Any:
    return calling_conventions.SimCCUsercall(ARCH, list(places), _place(result or Operand(0)))


def _place(register: Operand) -> Any:
    return calling_conventions.SimRegArg(register_name(register.number), register.bits // 8)


def _integer(bits: int) -> Any:
    kinds = {8: sim_type.SimTypeChar, 16: sim_type.SimTypeShort, 32: sim_type.SimTypeInt, 128: sim_type.SimTypeInt128}
    return kinds.get(bits, sim_type.SimTypeLongLong)(signed=False)


def _jump_table(block: int, entries: list[int]) -> Any:
    return IndirectJump(
        block,
        block,
        ENTRY,
        "Ijk_Boring",
        -1,
        resolved_targets=entries,
        jumptable=True,
        jumptable_addr=block,
        jumptable_size=8 * len(entries),
        jumptable_entry_size=8,
        jumptable_entries=entries,
        type_=IndirectJumpType.Jumptable_AddressLoadedFromMemory,
    )
