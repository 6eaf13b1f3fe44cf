"""The microbenchmarks that tell launch cost, peak rate, bandwidth, cliffs and skipped zeros apart."""

import csv
import io
from collections.abc import Iterator
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

from anefw import UsageError, probe_plan_text, write_file, writing_together
from anefw.graph import probe_graph, zero_weights
from anefw_perf.timings.workloads import Workload, layers

_DEPTHS = (2, 4, 8, 16, 32, 64)
_SPARSITIES = (0.25, 0.5, 0.75, 0.9)


class Probe(NamedTuple):
    name: str
    parameters: dict[str, Any]

    @property
    def work(self) -> Workload:
        layer = (graph := probe_graph(self.parameters, zero_weights)).outputs["y"]
        (outputs, inputs, *window), depth = layer.inputs[1].shape, sum(bool(node.inputs) for node in graph.nodes)
        return layers(inputs, outputs, prod(layer.shape) // outputs, prod(window), depth)


def _matmul(rows: int, size: int, **more: float) -> Probe:
    return Probe(
        f"matmul_m{rows}_k{size}_n{size}{_suffix(more)}", {"op": "matmul", "m": rows, "k": size, "n": size, **more}
    )


def _conv(channels: int, side: int, kernel: int, **more: float) -> Probe:
    sizes = {"c": channels, "h": side, "w": side, "cout": channels, "kh": kernel, "kw": kernel}
    parameters = {"op": "conv", **sizes, "stride": 1, "pad": "same", "bias": False, **more}
    return Probe(f"conv{kernel}x{kernel}_c{channels}_{side}x{side}{_suffix(more)}", parameters)


def _suffix(more: dict[str, float]) -> str:
    return "".join(f"_{name}{round(100 * value) if name == 'sparsity' else value}" for name, value in more.items())


def probes() -> Iterator[Probe]:
    # Powers of two and their neighbours alike, since one slow size is no cliff. Few rows make weights the bound.
    for size in (64, 256, 512, 768, 1024, 1280, 1536, 2048, 2560, 3072, 3584, 3840, 4096, 4352, 4608, 5120, 6144):
        yield _matmul(64, size)
    for size in (128, 256, 512, 768, 1024, 1536, 2048, 2304, 2560, 3072, 4096):
        yield _matmul(size, size)
    # With few weights, the tensors alone cross each size.
    for side in (32, 64, 96, 128, 160, 192, 256, 320, 352, 384, 448, 512):
        yield _conv(64, side, 1)
    for channels in (16, 64, 128, 256, 512):
        yield _conv(channels, 32, 3)
    # Depth adds compute and nothing else that counts.
    for depth in _DEPTHS:
        yield from (_conv(256, 32, 3, depth=depth), _matmul(512, 512, depth=depth))
    # The first is bound by compute and the second by its weights. Each has a dense twin above.
    for sparsity in _SPARSITIES:
        yield from (_conv(256, 32, 3, depth=16, sparsity=sparsity), _matmul(64, 3072, sparsity=sparsity))


def write_plan(plan: Path, sheet: Path) -> int:
    if plan.resolve() == sheet.resolve():
        raise UsageError(f"{plan}: the plan and its sheet need two names; call the plan .yaml")
    found = list(probes())
    table = io.StringIO()
    writer = csv.writer(table, lineterminator="\n")
    writer.writerow(["name", "chip", *Workload._fields, "sparsity", "time_ms"])
    writer.writerows([probe.name, "", *probe.work, probe.parameters.get("sparsity", 0), ""] for probe in found)
    with writing_together():
        write_file(plan, probe_plan_text({probe.name: probe.parameters for probe in found}))
        write_file(sheet, table.getvalue())
    return len(found)
