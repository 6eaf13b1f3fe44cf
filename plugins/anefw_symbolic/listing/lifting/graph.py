"""A routine's blocks in AIL. Its steps are given addresses of their own, since one instruction may make several."""

from collections import Counter
from collections.abc import Iterator
from itertools import count
from typing import Any

import networkx
from angr import ailment

from anefw.arm64 import NOP
from anefw_symbolic.listing.lifting import conditions
from anefw_symbolic.listing.lifting.ail import Ail, Statement
from anefw_symbolic.listing.lifting.plain import LONGEST_RUN, lifted
from anefw_symbolic.listing.lifting.steps import SWITCH_INDEX, StepLifter
from anefw_symbolic.listing.recovery.operands import Operand
from anefw_symbolic.listing.recovery.plan import Plan
from anefw_symbolic.listing.recovery.routine import Kind, Step

ENTRY = 0x7A00_0000_0000
_CALLEES = 0x7B00_0000_0000
_TABLES = 0x7C00_0000_0000


class Lifted:
    """With `keeps_tables`, a switch is left for angr to find. Otherwise it becomes a chain of comparisons."""

    def __init__(self, plan: Plan, *, keeps_tables: bool) -> None:
        self.plan = plan
        steps = plan.routine.steps
        self.address_of = {step: ENTRY + 4 * position for position, step in enumerate(steps)}
        self.step_at = {address: step for step, address in self.address_of.items()}
        self.targets = {call: _CALLEES + 4 * position for position, call in enumerate(plan.calls)}
        """Each call has a callee of its own, so that each can have its own arguments and types.

        The pointer of an indirect call is passed as a first argument.
        """
        self.tables: dict[int, list[int]] = {}
        """The entries of each switch, by the address of its block."""
        self.call_blocks: dict[Step, int] = {}
        self._keeps_tables = keeps_tables
        self._ail = Ail()
        self._lifter = StepLifter(self._ail, plan, self.targets)
        self._spare_addresses = count(ENTRY + 4 * len(steps), 4)
        self._blocks: dict[int, Any] = {}
        self._edges: list[tuple[int, int]] = []
        for run in _runs(steps):
            self._add_run(run)
        self.addresses = self._lifter.addresses
        self.graph = networkx.DiGraph()
        self.graph.add_nodes_from(self._blocks.values())
        self.graph.add_edges_from((self._blocks[source], self._blocks[target]) for source, target in self._edges)

    def _add_run(self, run: list[Step]) -> None:
        ail, start, last = self._ail, self.address_of[run[0]], run[-1]
        own = {}
        for step in run:
            ail.address = self.address_of[step]
            own[step] = self._lifter.own(step)
        from_vex = lifted(ail, [word if isinstance(word, int) else NOP for word in own.values()], start)
        statements = []
        for step, made in own.items():
            ail.address = self.address_of[step]
            statements += self._lifter.before(step)
            statements += [*from_vex[ail.address], *conditions.after_arithmetic(ail, step)] if isinstance(made, int) else made
        successors = [self.address_of[successor] for successor in last.successors]
        if last.kind is Kind.CALL:
            self.call_blocks[last] = start
        if last.kind is Kind.SWITCH and not (self._keeps_tables and last in self.plan.switch_indexes):
            successors = [self._add_comparisons(last)]
            statements.append(ail.jump(successors[0]))
        else:
            statements += self._ending(last, start, successors)
        self._add_block(start, 4 * len(run), statements, successors)

    def _add_block(self, address: int, size: int, statements: list[Statement], successors: list[int]) -> None:
        self._blocks[address] = ailment.Block(address, size, statements=statements)
        self._edges += [(address, successor) for successor in successors]

    def _ending(self, step: Step, block: int, successors: list[int]) -> Iterator[Statement]:
        ail = self._ail
        if step.kind is Kind.RETURN:
            yield ail.leave([ail.get(self.plan.result)] if self.plan.result else [])
        elif step.kind is Kind.EXIT:
            target = ail.whole(step.instruction.rn) if step.target is None else ail.number(step.target)
            yield ail.call("goto", [target], None)
        elif step.kind is Kind.SWITCH:
            self.tables[block] = successors
            offset = ail.binary("Mul", ail.whole(SWITCH_INDEX), 8)
            yield ail.jump(ail.load(ail.binary("Add", offset, _TABLES), 8))
        elif len(set(successors)) == 2:
            if step.kind is Kind.BRANCH:
                condition = conditions.branch_condition(ail, step.instruction)
            else:
                condition = ail.binary("CmpNE", ail.pure(step.test, [ail.number(step.place.address)], 32), 0)
            yield ail.branch(condition, *successors)
        elif successors and step.kind is not Kind.CALL:
            yield ail.jump(successors[0])

    def _add_comparisons(self, switch: Step) -> int:
        """The address of the first. The most frequent case is what remains after the last."""
        ail = self._ail
        has_index = switch in self.plan.switch_indexes
        selector = Operand(SWITCH_INDEX, 32) if has_index else Operand(switch.instruction.rn)
        cases = {index if has_index else case.place.address: case for index, case in enumerate(switch.successors)}
        ((usual, _),) = Counter(switch.successors).most_common(1)
        others = {value: case for value, case in cases.items() if case is not usual}
        addresses = [*(next(self._spare_addresses) for _ in others), self.address_of[usual]]
        for position, (value, case) in enumerate(others.items()):
            ail.address = addresses[position]
            successors = [self.address_of[case], addresses[position + 1]]
            branch = ail.branch(ail.binary("CmpEQ", ail.get(selector), value), *successors)
            self._add_block(ail.address, 4, [branch], successors)
        ail.address = self.address_of[switch]
        return addresses[0]


def _runs(steps: list[Step]) -> Iterator[list[Step]]:
    """The basic blocks. A call ends one."""
    run = [steps[0]]
    for step in steps[1:]:
        last = run[-1]
        goes_on = last.kind is Kind.PLAIN and last.successors == [step] and step.predecessors == [last]
        if not goes_on or len(run) == LONGEST_RUN:
            yield run
            run = []
        run.append(step)
    yield run
