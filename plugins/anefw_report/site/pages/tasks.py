"""A program's tasks and their dataflow. A long program gets an overview, and pages of its own for them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from anefw_report.site.blocks import Block, Code, Link, Page, Paragraph, Table, Tag, Text, chunks, joined, section
from anefw_report.site.catalog import Catalog, Row, Sample
from anefw_report.site.figures.dataflow import Edge, Node, flow_overview, task_graph
from anefw_report.site.pages.sample import synthetic_warning

_TASKS_PER_PAGE = 100
_SLOWEST = 10
_COLUMNS = ("Task", "Computes", "From", "To", "Multiply-adds", "Bytes moved", "µs", "Bound by")


class Tasks:
    def __init__(self, catalog: Catalog, sample: Sample, tensors: Sequence[Row]) -> None:
        self._sample = sample
        self.operations = catalog.about(sample, "operations", "task")
        self.costs = {row["task"]: row for row in catalog.about(sample, "task_costs", "task")}
        self._edges = [Edge(r["producer"], r["consumer"], r["buffer"]) for r in catalog.about(sample, "dataflow")]
        self._has_flows = bool(catalog.about(sample, "buffer_usage"))
        self._gaps: list[Text] = [
            [Tag("incomplete", "varies"), f" {row['location']}: {row['message']}"]
            for row in catalog.about(sample, "lints")
            if row["rule"] == "memory-incomplete" and row["location"].startswith("task")
        ]
        self._parts = list(chunks(self.operations, _TASKS_PER_PAGE))
        names = {row["slot"]: row["name"] for row in tensors}
        # A raw stream lists no tensors, so its slots stand for them.
        private = {row["slot"] for row in catalog.about(sample, "buffers")}
        self._tensors: dict[tuple[int, str], dict[str, None]] = defaultdict(dict)
        for row in catalog.about(sample, "operands", "task, operand"):
            is_plain = row["slot"] not in (None, *private) and row["operand"] not in ("weights", "table")
            if row["slot"] in names or is_plain:
                self._tensors[row["task"], row["direction"]][names.get(row["slot"], f"slot{row['slot']}")] = None

    def link(self, task: int) -> Link:
        return Link(f"t{task}", self._page(task // _TASKS_PER_PAGE), f"t{task}")

    def sections(self) -> list[Block]:
        if len(self._parts) <= 1:
            return self._details(self.operations, self._edges)
        slowest = sorted(self.operations, key=lambda row: -self._time(row))[:_SLOWEST]
        slowest = [row for row in slowest if self._time(row)]
        overview = flow_overview(len(self.operations), self._edges) if self._has_flows else None
        intro = "An arc joins two groups of tasks that data passes between. A dot is for flows within a group."
        return [
            *section("Dataflow", overview, *map(Paragraph, self._gaps), intro=intro),
            *section("Slowest tasks", Table(_COLUMNS, [self._row(row, self.link(row["task"])) for row in slowest])),
        ]

    def directory(self) -> list[Block]:
        rows = [
            (self._part_link(number), _kinds_of_work(part), sum(map(self._time, part)) or None)
            for number, part in enumerate(self._parts)
        ]
        return section("Tasks", Table(("Tasks", "Work", "µs"), rows)) if len(rows) > 1 else []

    def pages(self, parents: Sequence[Link]) -> Iterator[Page]:
        edges = defaultdict(list)
        for edge in self._edges:
            for number in {edge.producer // _TASKS_PER_PAGE, edge.consumer // _TASKS_PER_PAGE}:
                edges[number].append(edge)
        for number, part in enumerate(self._parts if len(self._parts) > 1 else ()):
            near = (("Before: ", number - 1), ("After: ", number + 1))
            pager = Paragraph(
                joined(([word, self._part_link(n)] for word, n in near if 0 <= n < len(self._parts)), " · ")
            )
            blocks = [*synthetic_warning(self._sample), pager, *self._details(part, edges[number]), pager]
            yield Page(self._page(number), f"{self._sample.name}: {self._part_link(number).text}", blocks, parents)

    def _page(self, number: int) -> str:
        return f"{self._sample.page}" + (f"-tasks-{number * _TASKS_PER_PAGE}" if len(self._parts) > 1 else "")

    def _part_link(self, number: int) -> Link:
        return Link(f"t{self._parts[number][0]['task']} to t{self._parts[number][-1]['task']}", self._page(number))

    def _time(self, operation: Row) -> float:
        return self.costs.get(operation["task"], {}).get("time_us") or 0

    def _details(self, operations: Sequence[Row], edges: Sequence[Edge]) -> list[Block]:
        nodes = {
            row["task"]: Node(
                row["expression"],
                *(list(self._tensors.get((row["task"], direction), ())) for direction in ("read", "write")),
            )
            for row in operations
        }
        table = Table(_COLUMNS, [self._row(row, f"t{row['task']}") for row in operations], [f"t{n}" for n in nodes])
        graph = task_graph(nodes, edges) if nodes and self._has_flows else None
        return [*section("Tasks", table), *section("Dataflow", *map(Paragraph, self._gaps), graph)]

    def _row(self, operation: Row, name: Text) -> tuple[Text, ...]:
        cost = self.costs.get(operation["task"], {})
        figures = (cost.get(column) or None for column in ("macs", "bytes_moved", "time_us", "bound"))
        return name, Code(operation["expression"]), _shape(operation, "in"), _shape(operation, "out"), *figures


def _kinds_of_work(operations: Sequence[Row]) -> Text:
    counts = Counter(map(name_of_work, operations)).most_common()
    return joined((name if count == 1 else f"{count:,} {name}" for name, count in counts), most=5)


def name_of_work(operation: Row) -> str:
    """A copy is only the vehicle of its activation, or of a scale or an absolute value."""
    work: str = operation["function" if operation["kind"] == "elementwise" else "kind"]
    if operation["activation"] in (None, "none"):
        return {"copy": "elementwise", "add": "add or subtract"}.get(work, work)
    return f"{work} + {operation['activation']}".removeprefix("copy + ")


def _shape(operation: Row, side: str) -> str | None:
    sizes = [operation[f"{side}_{axis}"] for axis in "chw"]
    return None if None in sizes else "x".join(map(str, sizes))
