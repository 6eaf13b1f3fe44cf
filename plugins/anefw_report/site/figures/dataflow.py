"""Which task feeds which."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from anefw_report.site.blocks import Figure, counted
from anefw_report.site.figures.canvas import CHARACTER_WIDTH, PHONE_WIDTH, Canvas, at_two_widths, clipped

_ROW, _BOX_HEIGHT, _TOP = 46, 26, 26
_MOST_LANES = 12
_MOST_ENDS = 3
_COLOURS = {"through L2": "blue", "chained": "green", "through memory": "amber"}


class Edge(NamedTuple):
    producer: int
    consumer: int
    buffer: str

    @property
    def colour(self) -> str:
        return {"l2": "blue", "chain": "green", "layer": "quiet"}.get(self.buffer, "amber")


class Node(NamedTuple):
    label: str
    inputs: Sequence[str]
    outputs: Sequence[str]


class GraphSizes(NamedTuple):
    lane: int
    """Pixels between two edges that run side by side."""
    arrow: int
    """The length of an arrow to a name on the right."""
    ends: int
    """The most characters to the right of one."""
    width: float
    """Labels are cut further to stay within this."""


_DESK = GraphSizes(lane=14, arrow=34, ends=80, width=1000)
_PHONE = GraphSizes(lane=6, arrow=16, ends=9, width=PHONE_WIDTH)
_BOX_PADDING = 9
_LEAST_LABEL, _MOST_LABEL = 32, 72
"""In characters."""


def task_graph(nodes: Mapping[int, Node], edges: Sequence[Edge], *, of_layers: bool = False) -> Figure:
    """Tasks or layers run downwards. Tensors, and the tasks that are not drawn, are named on the right."""
    wide, narrow = (_task_graph(nodes, edges, sizes, of_layers) for sizes in (_DESK, _PHONE))
    return wide._replace(narrow=narrow)


def _task_graph(nodes: Mapping[int, Node], edges: Sequence[Edge], sizes: GraphSizes, of_layers: bool) -> Figure:
    canvas, rows = Canvas(), {task: _TOP + row * _ROW for row, task in enumerate(nodes)}
    inside = sorted({edge for edge in edges if edge.producer in rows and edge.consumer in rows})
    lanes = _lanes(edge for edge in inside if edge.consumer != edge.producer + 1)
    left = 2 + sizes.lane * (max(lanes.values(), default=-1) + 1) + 14 * bool(lanes)
    ends = _names_beside(nodes, edges, sizes.ends)
    longest_end = max(len(names) for both in ends.values() for names in both)
    margin = 2 + (sizes.arrow + 6 + longest_end * CHARACTER_WIDTH if longest_end else 0)
    room = min(_MOST_LABEL, int((sizes.width - left - margin - 2 * _BOX_PADDING) / CHARACTER_WIDTH))
    labels = {
        task: clipped(node.label if of_layers else f"t{task}: {node.label}", room) for task, node in nodes.items()
    }
    box_width = int(max(min(_LEAST_LABEL, room), *map(len, labels.values())) * CHARACTER_WIDTH) + 2 * _BOX_PADDING
    right, beside = left + box_width, Counter[int]()
    for edge in inside:
        start, end, tip = rows[edge.producer], rows[edge.consumer], f"t{edge.producer} to t{edge.consumer}"
        if edge in lanes:
            x, out, into = left - 14 - sizes.lane * lanes[edge], start + 18, end + 8
            steps = f"M{left} {out}H{x + 5}q-5 0-5 5V{into - 5}q0 5 5 5H{left - 6}"
            head = f"M{left} {into}l-7-4v8z"
        else:
            x = left + box_width // 2 + 16 * beside[edge.consumer]
            beside[edge.consumer] += 1
            steps, head = f"M{x} {start + _BOX_HEIGHT}V{end - 6}", f"M{x} {end}l-4-7h8z"
        canvas.path(steps, f"line {edge.colour}", "" if of_layers else f"{tip}, through {edge.buffer}")
        canvas.path(head, f"solid {edge.colour}")
    for task, node in nodes.items():
        y = rows[task]
        canvas.rect(left, y, box_width, _BOX_HEIGHT, "box", node.label, rx=5)
        canvas.text(left + _BOX_PADDING, y + _BOX_HEIGHT / 2, labels[task])
        inputs, outputs = ends[task]
        inward = f"{right} {y + 6}l7"
        outward = f"{right + sizes.arrow} {y + 20}l-7"
        for names, at, head in ((inputs, y + 6, inward), (outputs, y + 20, outward)):
            if names:
                canvas.path(f"M{right + 1} {at}h{sizes.arrow - 4}", "line quiet")
                canvas.path(f"M{head} -4v8z", "solid quiet")
                canvas.text(right + sizes.arrow + 6, at, names)
    used = {edge.colour for edge in inside}
    canvas.legend(2, 9, {label: colour for label, colour in _COLOURS.items() if colour in used})
    title = "The network" if of_layers else "The dataflow graph"
    return canvas.figure(title, right + margin, _TOP + _ROW * len(nodes) - 16)


def _names_beside(nodes: Mapping[int, Node], edges: Sequence[Edge], most: int) -> dict[int, tuple[str, str]]:
    """What each node reads and what it writes, apart from the nodes that are drawn."""
    sources, targets = defaultdict(set), defaultdict(set)
    for edge in edges:
        if (edge.producer in nodes) != (edge.consumer in nodes):
            sources[edge.consumer].add(edge.producer)
            targets[edge.producer].add(edge.consumer)
    names = {}
    for task, node in nodes.items():
        inputs = _ends([*node.inputs, *(f"t{other}" for other in sorted(sources[task]))])
        outputs = _ends([*node.outputs, *(f"t{other}" for other in sorted(targets[task]))])
        names[task] = clipped(inputs, most), clipped(outputs, most)
    return names


def flow_overview(tasks: int, edges: Iterable[Edge], groups: int = 100) -> Figure:
    """Tasks run to the right, in groups. An arc joins two groups that any data passes between."""
    size = math.ceil(tasks / groups)
    arcs = Counter((edge.producer // size, edge.consumer // size, edge.colour) for edge in edges)
    return at_two_widths(lambda width: _flow_overview(tasks, size, arcs, width - 40), 880)


def _flow_overview(tasks: int, size: int, arcs: Counter[tuple[int, int, str]], width: int) -> Figure:
    canvas = Canvas()
    step = width / math.ceil(tasks / size)
    heights = {end - start: 8 + 135 * math.sqrt(abs(end - start) * step / width) for start, end, _ in arcs}
    floor = 26 + round(max(heights.values(), default=0))
    for (start, end, colour), count in sorted(arcs.items()):
        x, reach = 20 + (start + 0.5) * step, (end - start) * step
        tip = f"{counted(count, 'flow')} from t{start * size} and on, to t{end * size} and on"
        if reach:
            steps = f"M{x:.1f} {floor}a{reach / 2:.1f} {heights[end - start]:.1f} 0 0 1 {reach:.1f} 0"
            canvas.path(steps, f"line {colour}", tip, opacity=0.6)
        else:
            below = floor + 5 + 7 * list(_COLOURS.values()).index(colour)
            canvas.dot(x, below, 2.5, f"solid {colour}", f"{counted(count, 'flow')} within t{start * size} and on")
    canvas.line([(20, floor), (20 + width, floor)], "grid")
    for group in range(0, math.ceil(tasks / size), 10 if width > PHONE_WIDTH else 20):
        canvas.text(round(20 + (group + 0.5) * step), floor + 32, f"t{group * size}", "small middle")
    canvas.legend(20, 9, _COLOURS)
    return canvas.figure(f"The dataflow between groups of {size} tasks", width + 40, floor + 42)


def _lanes(edges: Iterable[Edge]) -> dict[Edge, int]:
    """Short edges get the inner lanes. Those from one task through one buffer share theirs."""
    bundles = defaultdict(list)
    for edge in edges:
        bundles[edge.producer, edge.buffer].append(edge)
    taken: list[set[int]] = [set() for _ in range(_MOST_LANES)]
    lanes: dict[Edge, int] = {}
    for bundle in sorted(bundles.values(), key=lambda bundle: bundle[-1].consumer - bundle[-1].producer):
        rows = set(range(bundle[-1].producer, bundle[-1].consumer))
        lane = next((lane for lane, used in enumerate(taken) if not used & rows), _MOST_LANES - 1)
        taken[lane] |= rows
        lanes |= dict.fromkeys(bundle, lane)
    return lanes


def _ends(names: Sequence[str]) -> str:
    more = f" +{len(names) - _MOST_ENDS}" if len(names) > _MOST_ENDS else ""
    return ", ".join(clipped(name, 22) for name in names[:_MOST_ENDS]) + more
