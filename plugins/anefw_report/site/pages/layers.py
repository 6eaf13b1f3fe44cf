"""A program's layers, as a table and as a graph."""

import json
from collections.abc import Callable

from anefw_report.site.blocks import Block, Code, Paragraph, Table, Text, joined, section
from anefw_report.site.catalog import Catalog, Sample
from anefw_report.site.figures.dataflow import Edge, Node, task_graph

_MOST_LAYERS = 300


def layer_sections(catalog: Catalog, sample: Sample, task_link: Callable[[int], Text]) -> list[Block]:
    layers = catalog.about(sample, "layers", "position")
    if layers and layers[0]["kind"] == "unknown":
        return section("Layers", Paragraph(f"They are not known: {layers[0]['expression']}."))
    shown = layers[:_MOST_LAYERS]
    positions, nodes, edges = {row["name"]: row["position"] for row in shown}, {}, []
    for row in shown:
        inputs = json.loads(row["inputs"])
        edges += [Edge(positions[name], row["position"], "layer") for name in inputs if name in positions]
        label = f"{row['name']}: {' + '.join(filter(None, (row['kind'], row['activation'])))}"
        nodes[row["position"]] = Node(label, [name for name in inputs if name not in positions], ())
    rows = [
        (
            Code(row["name"]),
            Code(row["expression"].partition(" = ")[2]),
            "x".join(map(str, json.loads(row["output_shape"]))),
            joined(map(task_link, json.loads(row["tasks"])), most=6),
        )
        for row in shown
    ]
    more = Paragraph([f"{len(layers) - len(shown):,} more are in the view ", Code("layers"), "."])
    return [
        *section(
            "Layers", Table(("Layer", "Computes", "N, C, H, W", "Tasks"), rows), more if layers != shown else None
        ),
        *section("Network", task_graph(nodes, edges, of_layers=True) if len(nodes) > 1 else None),
    ]
