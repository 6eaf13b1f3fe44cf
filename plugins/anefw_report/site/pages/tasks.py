"""A program's tasks and their dataflow. A long program gets an overview, and pages of its own for them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby

from anefw_report.site.blocks import (
    Block,
    Code,
    Link,
    Page,
    Paragraph,
    Quiet,
    Table,
    Tag,
    Text,
    chunks,
    joined,
    section,
)
from anefw_report.site.catalog import Catalog, Row, Sample
from anefw_report.site.figures.dataflow import Edge, Node, flow_overview, task_graph
from anefw_report.site.pages.layers import Layers
from anefw_report.site.pages.sample import synthetic_warning

_TASKS_PER_PAGE = 100
_FIRST_PAGES = 50
"""A page takes about 200 kB in its two forms. Past these, only the slowest tasks' pages and the last are written."""
_SLOWEST = 10
_COLUMNS = ("Task", "Layer", "µs", "Bound by", "Computes", "From", "To", "Multiply-adds", "Bytes moved")


class Tasks:
    """Only the tasks that have a page are held. The others are summed up as they are read."""

    def __init__(self, catalog: Catalog, sample: Sample, tensors: Sequence[Row], layers: Layers) -> None:
        self.layer = layers.of_task
        self._catalog, self._sample = catalog, sample
        self._work: dict[int, Counter[str]] = defaultdict(Counter)
        """By part: a run of tasks that fills one page."""
        self.functions: dict[str, None] = {}
        self.count = 0
        for row in catalog.stream_about(sample, "operations", "task, kind, function, activation", "ORDER BY task"):
            self._work[row["task"] // _TASKS_PER_PAGE][name_of_work(row)] += 1
            self.count += 1
            if row["function"]:
                self.functions[row["function"]] = None
        slowest = f"AND time_us > 0 ORDER BY time_us DESC, task LIMIT {_SLOWEST}"
        self._slowest = [row["task"] for row in catalog.stream_about(sample, "task_costs", "task", slowest)]
        chosen = {*range(_FIRST_PAGES), *(task // _TASKS_PER_PAGE for task in (*self._slowest, self.count - 1))}
        self._shown = [part for part in self._work if part in chosen]
        self._operations = {row["task"]: row for row in self._shown_rows("operations", "task")}
        self._costs = {row["task"]: row for row in self._shown_rows("task_costs", "task")}
        self._has_flows = bool(catalog.about(sample, "buffer_usage"))
        incomplete = "AND rule = 'memory-incomplete' AND location LIKE 'task%'"
        self._gaps: list[Text] = [
            [Tag("incomplete", "varies"), f" {row['location']}: {row['message']}"]
            for row in catalog.stream_about(sample, "lints", "location, message", incomplete)
        ]
        names = {row["slot"]: row["name"] for row in tensors}
        # A raw stream lists no tensors, so its slots stand for them.
        private = {row["slot"] for row in catalog.about(sample, "buffers")}
        self._tensors: dict[tuple[int, str], dict[str, None]] = defaultdict(dict)
        for row in self._shown_rows("operands", "task, operand"):
            is_plain = row["slot"] not in (None, *private) and row["operand"] not in ("weights", "table")
            if row["slot"] in names or is_plain:
                self._tensors[row["task"], row["direction"]][names.get(row["slot"], f"slot{row['slot']}")] = None

    def link(self, task: int) -> Text:
        if task not in self._operations:
            return f"t{task}"
        return Link(f"t{task}", self._page(task // _TASKS_PER_PAGE), f"t{task}")

    def sections(self) -> list[Block]:
        if len(self._work) <= 1:
            return self._details(list(self._operations.values()), list(self._edges()))
        overview = flow_overview(self.count, self._edges()) if self._has_flows else None
        intro = "An arc joins two groups of tasks that data passes between. A dot is for flows within a group."
        slowest = [self._row(self._operations[task], self.link(task)) for task in self._slowest]
        return [
            *section("Dataflow", overview, *map(Paragraph, self._gaps), intro=intro),
            *section("Slowest tasks", Table(_COLUMNS, slowest)),
        ]

    def directory(self) -> list[Block]:
        """A row for each page, and one for each run of tasks that has none."""
        if len(self._work) <= 1:
            return []
        columns = f"task / {_TASKS_PER_PAGE} AS part, total(time_us) AS time"
        sums = self._catalog.stream_about(self._sample, "task_costs", columns, "GROUP BY part")
        times = {row["part"]: row["time"] for row in sums}
        rows: list[tuple[Text, ...]] = []
        for shown, run in groupby(self._work, lambda part: part if part in self._shown else None):
            parts, work = list(run), Counter[str]()
            for part in parts:
                work.update(self._work[part])
            unshown: Text = [self._range(parts[0], parts[-1]), Quiet(" (no page)")]
            name = unshown if shown is None else self._part_link(shown)
            rows.append((name, _kinds_of_work(work), sum(times.get(part, 0) for part in parts) or None))
        return section("Tasks", Table(("Tasks", "Work", "µs"), rows), intro=self._left_out())

    def pages(self, parents: Sequence[Link]) -> Iterator[Page]:
        if len(self._work) <= 1:
            return
        edges: dict[int, list[Edge]] = {part: [] for part in self._shown}
        for edge in self._edges():
            for part in edges.keys() & {edge.producer // _TASKS_PER_PAGE, edge.consumer // _TASKS_PER_PAGE}:
                edges[part].append(edge)
        operations = list(self._operations.values())
        for position, (part, own) in enumerate(zip(self._shown, chunks(operations, _TASKS_PER_PAGE), strict=True)):
            near = (("Before: ", position - 1), ("After: ", position + 1))
            links: list[Text] = [
                [word, self._part_link(self._shown[at])] for word, at in near if 0 <= at < len(self._shown)
            ]
            pager = Paragraph(joined(links, " · "))
            blocks = [*synthetic_warning(self._sample), pager, *self._details(own, edges[part]), pager]
            yield Page(self._page(part), f"{self._sample.name}: {self._range(part, part)}", blocks, parents)

    def _left_out(self) -> Text:
        if self.count == len(self._operations):
            return None
        return [
            f"{self.count - len(self._operations):,} of the {self.count:,} tasks have no page. Pages are written for"
            f" the first {_FIRST_PAGES * _TASKS_PER_PAGE:,} tasks, for those near the slowest, and for the last."
            " The totals and pictures here count every task. ",
            *(Code("anefw explain"), " and the view ", Code("operations"), " list them all."),
        ]

    def _shown_rows(self, view: str, order: str) -> Iterator[Row]:
        rest = f"AND task / {_TASKS_PER_PAGE} IN ({', '.join(map(str, self._shown))}) ORDER BY {order}"
        return self._catalog.stream_about(self._sample, view, "*", rest)

    def _edges(self) -> Iterator[Edge]:
        return (Edge(**row) for row in self._catalog.stream_about(self._sample, "dataflow", ", ".join(Edge._fields)))

    def _page(self, part: int) -> str:
        return f"{self._sample.page}" + (f"-tasks-{part * _TASKS_PER_PAGE}" if len(self._work) > 1 else "")

    def _range(self, first_part: int, last_part: int) -> str:
        return f"t{first_part * _TASKS_PER_PAGE} to t{min((last_part + 1) * _TASKS_PER_PAGE, self.count) - 1}"

    def _part_link(self, part: int) -> Link:
        return Link(self._range(part, part), self._page(part))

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
        cost = self._costs.get(operation["task"], {})
        return (
            name,
            self.layer(operation["task"]),
            cost.get("time_us") or None,
            cost.get("bound"),
            Code(operation["expression"]),
            _shape(operation, "in"),
            _shape(operation, "out"),
            cost.get("macs") or None,
            cost.get("bytes_moved") or None,
        )


def _kinds_of_work(counts: Counter[str]) -> Text:
    return joined((name if count == 1 else f"{count:,} {name}" for name, count in counts.most_common()), most=5)


def name_of_work(operation: Row) -> str:
    """A copy is only the vehicle of its activation, or of a scale or an absolute value."""
    work: str = operation["function" if operation["kind"] == "elementwise" else "kind"]
    if operation["activation"] in (None, "none"):
        return {"copy": "elementwise", "add": "add or subtract"}.get(work, work)
    return f"{work} + {operation['activation']}".removeprefix("copy + ")


def _shape(operation: Row, side: str) -> str | None:
    sizes = [operation[f"{side}_{axis}"] for axis in "chw"]
    return None if None in sizes else "x".join(map(str, sizes))
