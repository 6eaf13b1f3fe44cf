"""What a model's author could change. Each change is tried in the cost model, and given only if it saves time there."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from anefw.isa import Operation
from anefw_perf.cost import CostModel, in_memory, rows_of
from anefw_perf.findings import Advice, ProgramCost, TaskCost

_POOR_SHARE = 0.75
_LEAST_SAVING = 0.02
"""Of the whole program's time."""
_MOST_FOR_A_RULE = 3


def advise(
    model: CostModel, operations: Sequence[Operation], costs: Sequence[TaskCost], total: ProgramCost
) -> Iterator[Advice]:
    """For each rule, its few messages that save most."""
    if total.bound == "launch" and total.launch_us and total.time_us:
        share = total.launch_us / total.time_us
        message = f"the launch takes {share:.0%} of the time; put more layers or a larger batch in one program"
        yield Advice(rule="launch", task=None, tasks=total.tasks, message=message, saving_us=total.launch_us / 2)
    found: dict[str, dict[str, dict[int, float]]] = defaultdict(lambda: defaultdict(lambda: defaultdict(float)))
    for operation, cost in zip(operations, costs, strict=True):
        for rule, message, saving in _remarks(model, operation, cost):
            found[rule][message][cost.task] += saving
    for rule, messages in found.items():
        for message, savings in sorted(messages.items(), key=lambda item: -sum(item[1].values()))[:_MOST_FOR_A_RULE]:
            saving = sum(savings.values())
            if rule == "unknown" or (total.time_us and saving >= _LEAST_SAVING * total.time_us):
                yield Advice(
                    rule=rule, task=min(savings), tasks=len(savings), message=message, saving_us=saving or None
                )


def _remarks(model: CostModel, operation: Operation, cost: TaskCost) -> Iterator[tuple[str, str, float]]:
    if operation.kind == "unknown" or operation.output is None:
        yield "unknown", f"it is not understood, so it is not counted: {operation.reason}", 0
        return
    if cost.time_us is None:
        return
    busy = model.busy_share(operation)
    weights = cost.weight_bytes or 0
    now = cost.time_us
    flops, tensors = (cost.flops or 0) / busy, (cost.bytes_moved or 0) - weights

    def saving(flops: float = flops, tensors: int = tensors, weights: int = weights) -> float:
        return float(now - model.times(flops, tensors, weights)["time_us"])

    for view in in_memory(operation):
        rows, used, moved = rows_of(view, model.row_bytes)
        if used < _POOR_SHARE * moved:
            remedy = f"make a longer axis the last one, or the width a multiple of {view.shape.width * moved // used}"
            message = f"width {view.shape.width} uses {used} of each {moved} bytes; {remedy}"
            yield "padding", message, saving(tensors=tensors - rows * (moved - used))
    if busy < _POOR_SHARE:
        problem = f"{operation.output.channels} output channels keep {model.cores} cores {busy:.0%} busy"
        yield "cores", f"{problem}; a multiple of {model.cores} costs no more compute", saving(flops=flops * busy)
    if cost.bound == "weights" and operation.kind == "convolve":
        uses = operation.output.depth * operation.output.height * operation.output.width
        problem = f"fetching the weights takes longest, and each is used {f'{uses} times' if uses > 1 else 'once'}"
        stored = operation.neural.weights if operation.neural else None
        remedy = "give it more rows at once"
        if not (stored and stored.quantised_form):
            remedy += ", or halve them by compression"
        yield "weights", f"{problem}; {remedy}", saving(weights=weights // 2)
