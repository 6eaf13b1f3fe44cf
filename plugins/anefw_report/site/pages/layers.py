"""A network's layers: which cost most, all of them as a table, and their graph."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from anefw_report.site.blocks import Block, Code, Hit, Link, Paragraph, Share, Table, Text, joined, section
from anefw_report.site.catalog import Catalog, Row, Sample
from anefw_report.site.figures.dataflow import Edge, Node, task_graph
from anefw_report.site.pages.sample import first_rows

MOST_LAYERS = 2000
_MOST_DRAWN = 300
_COSTLIEST = 10
_COSTS = "As the cost model estimates them. A share is of the time of all tasks, without the launch."

TaskLink = Callable[[int], Text]


class Layers:
    """Those of a program."""

    def __init__(self, catalog: Catalog, sample: Sample) -> None:
        self._sample = sample
        rows = catalog.about(sample, "layers", "position")
        self._why_unknown = rows[0]["expression"] if rows and rows[0]["kind"] == "unknown" else None
        self._rows = [] if self._why_unknown else [row | {"tasks": json.loads(row["tasks"])} for row in rows]
        self._of_task = {task: row for row in self._rows for task in row["tasks"]}
        self._times: dict[int, float] = defaultdict(float)
        """By position."""
        self._total_time = 0.0
        for cost in catalog.stream_about(sample, "task_costs", "task, time_us", "AND time_us IS NOT NULL"):
            self._total_time += cost["time_us"]
            if layer := self._of_task.get(cost["task"]):
                self._times[layer["position"]] += cost["time_us"]

    def of_task(self, task: int) -> Text:
        return self._link(self._of_task[task]) if task in self._of_task else None

    def costliest(self, task_link: TaskLink) -> list[Block]:
        """Nothing, if the table of all layers is no longer."""
        if len(self._rows) <= _COSTLIEST or not self._total_time:
            return []
        ranked = sorted(self._rows, key=lambda row: -self._times[row["position"]])[:_COSTLIEST]
        return section("Costliest layers", self._table(ranked, task_link, self._link), intro=_COSTS)

    def sections(self, task_link: TaskLink) -> list[Block]:
        if self._why_unknown:
            return section("Layers", Paragraph(f"They are not known: {self._why_unknown}."))
        table = self._table(self._rows, task_link, lambda row: Code(row["name"]))
        table = table._replace(anchors=list(map(layer_anchor, self._rows)))
        return [
            *section("Layers", *first_rows(table, MOST_LAYERS, "layers")),
            *section("Network", *network_graph(self._rows)),
        ]

    def hits(self) -> list[Hit]:
        where = f"in {self._sample.name} {self._sample.generation.upper()}"
        return [Hit(row["name"], f"{row['kind']} layer {where}", layer_anchor(row)) for row in self._rows[:MOST_LAYERS]]

    def _link(self, row: Row) -> Text:
        if row["position"] >= MOST_LAYERS:
            return Code(row["name"])
        return Link(row["name"], self._sample.page or "", layer_anchor(row))

    def _table(self, layers: Sequence[Row], task_link: TaskLink, name: Callable[[Row], Text]) -> Table:
        longest = max(self._times.values(), default=0)
        rows = []
        for row in layers:
            time = self._times.get(row["position"])
            rows.append(
                (
                    name(row),
                    time,
                    Share(time / self._total_time, longest / self._total_time) if time else None,
                    Code(row["expression"].partition(" = ")[2]),
                    shape_text(row["output_shape"]),
                    joined(map(task_link, row["tasks"]), most=6),
                )
            )
        return Table(("Layer", "µs", "Share", "Computes", "N, C, H, W", "Tasks"), rows)


def layer_anchor(layer: Row) -> str:
    return f"layer-{layer['position']}"


def shape_text(shape: str | None) -> str:
    return "x".join(map(str, json.loads(shape or "[]")))


def network_graph(layers: Sequence[Row]) -> Iterator[Block]:
    """Of the rows of `layers` or of `model_layers`."""
    drawn = layers[:_MOST_DRAWN]
    positions = {row["name"]: row["position"] for row in drawn}
    nodes: dict[int, Node] = {}
    edges: list[Edge] = []
    for row in drawn:
        inputs = json.loads(row["inputs"])
        edges += [Edge(positions[name], row["position"], "layer") for name in inputs if name in positions]
        label = f"{row['name']}: {' + '.join(filter(None, (row['kind'], row.get('activation'))))}"
        nodes[row["position"]] = Node(label, [name for name in inputs if name not in positions], ())
    if len(layers) > len(drawn):
        yield Paragraph(f"The first {len(drawn)} of its {len(layers):,} layers.")
    if len(nodes) > 1:
        yield task_graph(nodes, edges, of_layers=True)
