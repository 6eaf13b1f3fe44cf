"""Count what an operation computes and moves, and set that against a chip's rates."""

from collections import defaultdict
from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

from anefw.isa import ELEMENT_SIZES, Operation, View
from anefw_perf.chips import Chip
from anefw_perf.findings import ProgramCost, TaskCost

_MOST = (1 << 63) - 1
"""A damaged task may ask for more than SQLite can count."""


class Rows(NamedTuple):
    """A view in main memory, as DMA sees it."""

    rows: int
    used: int
    moved: int
    """Bytes of each row, as is `used`."""


def rows_of(view: View, row_bytes: int | None) -> Rows:
    """A row's padding moves with it, as far as the next row or the next multiple of `row_bytes`."""
    *counts, width = view.counts
    used = width * view.interleave * ELEMENT_SIZES[view.dtype]
    steps = [stride for count, stride in zip(counts, view.strides, strict=False) if count > 1 and stride]
    # Without the chip's figure, padding is what leaves no room for another row.
    pitch = min(steps, default=used)
    padded = used + -used % row_bytes if row_bytes else pitch
    return Rows(prod(counts), used, max(used, min(pitch, padded)))


def in_memory(operation: Operation) -> list[View]:
    return [view for view in operation.operands.values() if view.space == "slot"]


class CostModel:
    def __init__(self, chip: Chip) -> None:
        self.chip = chip
        self.cores, self.row_bytes = (int(chip.figure(name) or 0) for name in ("cores", "row_bytes"))
        self._peak, self._bandwidth = chip.figure("peak_tflops"), chip.figure("bandwidth_gb_s")
        self._weight_bandwidth = chip.figure("weight_bandwidth_gb_s") or self._bandwidth
        self._setup = chip.figure("task_us") or 0.0
        self._adds_up = bool(chip.figures and chip.figures.overlap == "none")

    def task(self, operation: Operation) -> TaskCost:
        named: dict[str, Any] = {"task": operation.task, "kind": operation.kind, "chip": self.chip.name}
        named["system"] = self.chip.system
        named["not_modelled"] = ", ".join(operation.not_modelled) or None
        if operation.kind == "unknown":
            return TaskCost(**named)
        weights = operation.neural.weights if operation.neural else None
        table = operation.neural.table if operation.neural else None
        if weights:
            weight_bytes = sum(run.size for run in operation.weight_runs)
        elif table:
            weight_bytes = table.size
        else:
            weight_bytes = 0
        views = [rows_of(view, self.row_bytes) for view in in_memory(operation)]
        tensor_bytes = sum(view.rows * view.moved for view in views)
        macs, flops = _arithmetic(operation)
        return TaskCost(
            **named,
            macs=min(macs, _MOST),
            flops=min(flops, _MOST),
            bytes_moved=min(tensor_bytes + weight_bytes, _MOST),
            weight_bytes=weight_bytes,
            padding_bytes=min(sum(view.rows * (view.moved - view.used) for view in views), _MOST),
            cores=len(weights.streams) * weights.cores_per_group if weights else None,
            lanes=weights.lanes if weights else None,
            **self.times(flops / self.busy_share(operation), tensor_bytes, weight_bytes),
        )

    def busy_share(self, operation: Operation) -> float:
        """A convolution's output channels are dealt out to the cores, and the last round may leave some idle."""
        if operation.kind != "convolve" or not self.cores or not operation.output:
            return 1.0
        channels = operation.output.channels
        return channels / (channels + -channels % self.cores) if channels else 1.0

    def times(self, flops: float, tensor_bytes: int, weight_bytes: int) -> dict[str, Any]:
        if not (self._peak and self._bandwidth and self._weight_bandwidth):
            return {}
        compute = flops / self._peak / 1e6
        tensors, weights = tensor_bytes / self._bandwidth / 1e3, weight_bytes / self._weight_bandwidth / 1e3
        memory = tensors + weights
        work = compute + memory if self._adds_up else max(compute, memory)
        if compute >= memory:
            bound = "compute"
        elif weights > tensors:
            bound = "weights"
        else:
            bound = "memory"
        return {
            "compute_us": compute,
            "memory_us": memory,
            "setup_us": self._setup,
            "time_us": self._setup + work,
            "bound": "setup" if self._setup > work else bound,
        }

    def program(self, tasks: Sequence[TaskCost]) -> ProgramCost:
        def total(name: str) -> int:
            return min(sum(getattr(task, name) or 0 for task in tasks), _MOST)

        launch = self.chip.figure("launch_us")
        spent: dict[str | None, float] = defaultdict(float)
        if launch and all(task.time_us is not None for task in tasks):
            spent["launch"] = launch
            for task in tasks:
                spent[task.bound] += task.time_us or 0
        return ProgramCost(
            chip=self.chip.name,
            system=self.chip.system,
            tasks=len(tasks),
            unknown_tasks=sum(task.kind == "unknown" for task in tasks),
            macs=total("macs"),
            bytes_moved=total("bytes_moved"),
            padding_bytes=total("padding_bytes"),
            launch_us=launch,
            time_us=sum(spent.values()) if spent else None,
            bound=max(spent, key=spent.__getitem__, default=None),
            peak_tflops=self._peak,
            bandwidth_gb_s=self._bandwidth,
            weight_bandwidth_gb_s=self._weight_bandwidth,
        )


def _arithmetic(operation: Operation) -> tuple[int, int]:
    """Multiply-adds and flops."""
    if operation.input is None or operation.output is None:
        return 0, 0
    if operation.kind == "convolve":
        return operation.multiply_adds, 2 * operation.multiply_adds
    if operation.kind == "pool":
        return 0, prod(operation.output) * operation.taps
    return 0, max(prod(operation.input), prod(operation.output))
