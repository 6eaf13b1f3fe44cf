"""What a model's author could change."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from anefw.isa import Operation
from anefw_perf.cost import CostModel, in_memory, rows_of
from anefw_perf.findings import Advice, ProgramCost, TaskCost

_POOR_SHARE = 0.75
_MOST_FOR_A_RULE = 3


def advise(
    model: CostModel, operations: Sequence[Operation], costs: Sequence[TaskCost], total: ProgramCost
) -> Iterator[Advice]:
    """For each rule, its few messages about the costliest tasks."""
    if total.bound == "launch" and total.launch_us and total.time_us:
        share = total.launch_us / total.time_us
        message = f"the launch takes {share:.0%} of the time; put more layers or a larger batch in one program"
        yield Advice(rule="launch", task=None, tasks=total.tasks, message=message)
    found: dict[str, dict[str, list[TaskCost]]] = defaultdict(lambda: defaultdict(list))
    for operation, cost in zip(operations, costs, strict=True):
        for rule, message in dict.fromkeys(_remarks(model, operation, cost)):
            found[rule][message].append(cost)
    for rule, messages in found.items():
        ranked = sorted(messages.items(), key=lambda item: -sum(c.time_us or c.bytes_moved or 0 for c in item[1]))
        for message, tasks in ranked[:_MOST_FOR_A_RULE]:
            yield Advice(rule=rule, task=tasks[0].task, tasks=len(tasks), message=message)


def _remarks(model: CostModel, operation: Operation, cost: TaskCost) -> Iterator[tuple[str, str]]:
    if operation.kind == "unknown" or operation.output is None:
        yield "unknown", f"it is not understood, so it is not counted: {operation.reason}"
        return
    on_chip = model.chip.figure("on_chip_mib")
    for view in in_memory(operation):
        rows, used, moved = rows_of(view, model.row_bytes)
        if used < _POOR_SHARE * moved:
            filling = view.shape.width * moved // used
            remedy = f"make a longer axis the last one, or the width a multiple of {filling}"
            yield "padding", f"width {view.shape.width} uses {used} of each {moved} bytes; {remedy}"
        if on_chip and rows * moved > on_chip * 2**20:
            problem = f"a tensor of {rows * moved / 2**20:.3g} MiB does not fit the {on_chip:g} MiB on the chip"
            yield "on-chip", f"{problem}; work on a part of the batch or the image at a time"
    if (busy := model.busy_share(operation)) < _POOR_SHARE:
        problem = f"{operation.output.channels} output channels keep {model.cores} cores {busy:.0%} busy"
        yield "cores", f"{problem}; a multiple of {model.cores} costs no more compute"
    if cost.bound == "weights" and operation.kind == "convolve":
        uses = operation.output.depth * operation.output.height * operation.output.width
        problem = f"fetching the weights takes longest, and each is used {f'{uses} times' if uses > 1 else 'once'}"
        yield "weights", f"{problem}; give it more rows or positions at once, or compress the weights"
