"""Have angr's decompiler put a lifted routine in SSA form, and read back the result."""

import io
from collections import defaultdict
from itertools import count
from typing import Any

import angr
from angr.ailment import expression, statement
from angr.analyses.decompiler.ssailification import Ssailification

from anefw_symbolic.listing.lifting.ail import ARCH, STACK_BASE
from anefw_symbolic.listing.lifting.graph import ENTRY, Lifted
from anefw_symbolic.listing.recovery.routine import Kind, Step
from anefw_symbolic.listing.source.algebra import resized, simplest
from anefw_symbolic.listing.source.tree import CBlock, Node, Statement, number, variable

_RET = bytes.fromhex("c0035fd6")
_LARGEST_FRAME = 1 << 32
_FIRST_TEMPORARY = 1 << 32
_OPERATORS = {"Add": "+", "Sub": "-", "Mul": "*", "And": "&", "Or": "|", "Xor": "^", "Shl": "<<", "Shr": ">>"}
_OPERATORS |= {"Sar": "s>>", "CmpEQ": "==", "CmpNE": "!=", "LogicalAnd": "&&", "LogicalOr": "||"}
_WITH_SIGN = {"Div": "/", "Mod": "%", "CmpLT": "<", "CmpLE": "<=", "CmpGT": ">", "CmpGE": ">="}


def in_ssa_form(lifted: Lifted) -> CBlock:
    """The entry block. angr needs a project, but nothing of the image in it."""
    options = {"backend": "blob", "arch": ARCH, "base_addr": ENTRY, "entry_point": ENTRY}
    project = angr.Project(io.BytesIO(_RET), main_opts=options, auto_load_libs=False)
    function = project.kb.functions.function(ENTRY, create=True)
    entry = next(block for block in lifted.graph if block.addr == ENTRY)
    result = project.analyses[Ssailification].prep(fail_fast=True)(
        function, lifted.graph, entry=entry, ail_manager=lifted.ail.manager, ssa_stackvars=False, func_args=set()
    )
    return _SsaReader(lifted).entry(result.out_graph)


class _SsaReader:
    def __init__(self, lifted: Lifted) -> None:
        self._lifted = lifted
        self._blocks = {address: CBlock(_label(run[0])) for address, run in lifted.runs.items()}
        self._temporaries: dict[int, int] = defaultdict(count(_FIRST_TEMPORARY).__next__)
        """The variable for each of VEX's temporaries. Every instruction numbers them anew."""

    def entry(self, graph: Any) -> CBlock:
        for made in graph:
            block, last = self._blocks[made.addr], self._lifted.runs[made.addr][-1]
            block.successors = [self._blocks[self._lifted.address_of[step]] for step in last.successors]
            if last.kind is Kind.SWITCH:
                block.cases = dict(zip(self._lifted.plan.case_values(last), block.successors, strict=True))
                block.successors = list(dict.fromkeys(block.successors))
            for one in made.statements:
                self._add(block, one)
        return self._blocks[ENTRY]

    def _add(self, block: CBlock, made: Any) -> None:
        if isinstance(made, statement.Assignment) and isinstance(made.src, expression.Phi):
            sources = ((self._blocks[before[0]], value) for before, value in made.src.src_and_vvars)
            target = self._node(made.dst)
            known = {before: resized(self._node(value), target.bits) for before, value in sources if value is not None}
            block.phis.append((target, known))
        elif isinstance(made, statement.Assignment):
            source = self._node(made.src)
            if isinstance(made.dst, expression.Tmp):
                self._temporaries.pop(made.dst.tmp_idx, None)
            target = self._node(made.dst)
            block.statements.append(Statement(target, resized(source, target.bits), self._site(made)))
        elif isinstance(made, statement.SideEffectStatement):
            node = self._node(made.expr)
            if node.op in ("test", "return"):
                block.ending = Statement(None, node.args[0] if node.op == "test" else node, node.site)
            else:
                block.statements.append(Statement(None, node, node.site))

    def _site(self, made: Any) -> int | None:
        step = self._lifted.step_at.get(made.tags.get("ins_addr"))
        return step.place.site if step else None

    def _node(self, made: Any) -> Node:
        bits = made.bits
        if isinstance(made, expression.Const):
            is_on_stack = bits == 64 and abs(made.value - STACK_BASE) < _LARGEST_FRAME
            return Node("stack", 64, value=made.value - STACK_BASE) if is_on_stack else number(made.value, bits)
        if isinstance(made, expression.VirtualVariable):
            return variable(made.varid, bits)
        if isinstance(made, expression.Tmp):
            return variable(self._temporaries[made.tmp_idx], bits)
        if isinstance(made, expression.Call):
            return self._effect(made)
        if isinstance(made, expression.VEXCCallExpression):
            return Node("pure", bits, tuple(map(self._node, made.operands)), name=made.callee)
        if isinstance(made, expression.Convert):
            inner = self._node(made.operand)
            return (
                simplest(Node("sign_extend", bits, (inner,)))
                if made.is_signed and bits > inner.bits
                else resized(inner, bits)
            )
        if isinstance(made, expression.Reinterpret):
            return resized(self._node(made.operand), bits)
        if isinstance(made, expression.Extract):
            whole = self._node(made.base)
            shift = 8 * made.offset.value
            return resized(Node(">>", whole.bits, (whole, number(shift, 8))) if shift else whole, bits)
        if isinstance(made, expression.ITE):
            return simplest(Node("choice", bits, tuple(map(self._node, (made.cond, made.iftrue, made.iffalse)))))
        if isinstance(made, expression.UnaryOp):
            return _unary(made.op, self._node(made.operand), bits)
        if isinstance(made, expression.BinaryOp):
            left, right = map(self._node, made.operands)
            return _binary(made.op, left, right, bits, is_signed=made.signed)
        raise NotImplementedError(f"the expression {made}")

    def _effect(self, made: Any) -> Node:
        """Its target is a word, perhaps with a number as in `call 12`, or else an intrinsic's name."""
        word, _, value = made.target.partition(" ")
        args = tuple(map(self._node, made.args))
        site = self._site(made)
        if word.startswith("__"):
            return Node("intrinsic", made.bits, args, name=word, site=site)
        return Node(word, made.bits, args, int(value or 0), site=site)


def _unary(name: str, inner: Node, bits: int) -> Node:
    if name in ("Not", "BitwiseNeg"):
        return simplest(Node("!" if inner.bits == 1 else "~", bits, (inner,)))
    return (
        simplest(Node("negate", bits, (inner,)))
        if name == "Neg"
        else Node("pure", bits, (inner,), name=f"__{name.lower()}")
    )


def _binary(name: str, left: Node, right: Node, bits: int, *, is_signed: bool) -> Node:
    if name == "Mull":
        sides = (Node("sign_extend", bits, (side,)) if is_signed else resized(side, bits) for side in (left, right))
        return Node("*", bits, tuple(sides))
    op = f"{'s' if is_signed else ''}{_WITH_SIGN[name]}" if name in _WITH_SIGN else _OPERATORS.get(name)
    if op is None:
        return Node("pure", bits, (left, right), name=f"__{name.lower()}{left.bits}")
    return simplest(Node(op, bits, (left, right)))


def _label(step: Step) -> str:
    return "_".join(f"{part:x}" for part in (step.place.site, step.place.inner, abs(step.place.part)) if part) or "0"
