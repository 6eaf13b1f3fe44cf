"""A routine's blocks in AIL. Its steps are given addresses of their own, since one instruction may make several."""

from collections.abc import Iterator

import networkx
from angr import ailment

from anefw_symbolic.listing.lifting import conditions
from anefw_symbolic.listing.lifting.ail import SWITCH_INDEX, Ail, Statement
from anefw_symbolic.listing.lifting.steps import StepLifter
from anefw_symbolic.listing.recovery.plan import Plan
from anefw_symbolic.listing.recovery.routine import Kind, Step

ENTRY = 0x7A00_0000_0000


class Lifted:
    """A block ends in a `test` or a `return`, never in a jump, so that angr leaves the graph's shape alone."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        steps = plan.routine.steps
        self.address_of = {step: ENTRY + 4 * position for position, step in enumerate(steps)}
        self.step_at = {address: step for step, address in self.address_of.items()}
        self.runs = {self.address_of[run[0]]: run for run in _runs(steps)}
        self.ail = Ail()
        self._lifter = StepLifter(self.ail, plan)
        blocks = {
            start: ailment.Block(start, 4 * len(run), statements=self._lift(run)) for start, run in self.runs.items()
        }
        self.addresses = self._lifter.addresses
        self.graph = networkx.DiGraph()
        self.graph.add_nodes_from(blocks.values())
        for start, run in self.runs.items():
            self.graph.add_edges_from((blocks[start], blocks[self.address_of[step]]) for step in run[-1].successors)

    def _lift(self, run: list[Step]) -> list[Statement]:
        ail = self.ail
        ail.address = self.address_of[run[0]]
        statements = [ail.label()]
        if ail.address == ENTRY:
            statements += [ail.effect(f"parameter {at}", [], one) for at, one in enumerate(self.plan.parameters)]
        for step in run:
            ail.address = self.address_of[step]
            statements += self._lifter.statements(step)
        return [*statements, *self._ending(run[-1])]

    def _ending(self, step: Step) -> Iterator[Statement]:
        ail = self.ail
        if step.kind is Kind.RETURN:
            for position, result in enumerate(self.plan.further_results, start=1):
                yield ail.effect("__set_result", [ail.number(position, 32), ail.get(result)])
            yield ail.effect("return", [ail.get(self.plan.result)] if self.plan.result else [])
        elif step.kind is Kind.EXIT:
            yield ail.effect(
                "__goto", [ail.whole(step.instruction.rn) if step.target is None else ail.number(step.target)]
            )
        elif step.kind is Kind.SWITCH:
            yield ail.effect(
                "test", [ail.whole(SWITCH_INDEX if step in self.plan.switch_indexes else step.instruction.rn)]
            )
        elif step.kind is Kind.BRANCH:
            yield ail.effect("test", [conditions.branch_condition(ail, step.instruction)])
        elif step.kind is Kind.OUTSIDE_TEST:
            yield ail.effect(
                "test", [ail.binary("CmpNE", ail.pure(step.test, [ail.number(step.place.address)], 32), 0)]
            )


def _runs(steps: list[Step]) -> Iterator[list[Step]]:
    """The basic blocks. A call does not end one."""
    run = [steps[0]]
    for step in steps[1:]:
        last = run[-1]
        goes_on = last.kind in (Kind.PLAIN, Kind.CALL) and last.successors == [step] and step.predecessors == [last]
        if not goes_on:
            yield run
            run = []
        run.append(step)
    yield run
