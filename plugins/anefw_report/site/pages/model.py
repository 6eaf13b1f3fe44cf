"""The page of a trained model: its layers, and why any may leave the ANE or go wrong there."""

import json
from collections.abc import Mapping, Sequence

from anefw_report.site.blocks import Code, Hit, Lines, Link, Page, Paragraph, Quiet, Table, Tag, Text, joined, section
from anefw_report.site.catalog import Catalog, Row, Sample, grouped, without_folders
from anefw_report.site.pages.layers import MOST_LAYERS, layer_anchor, network_graph, shape_text
from anefw_report.site.pages.sample import doubts, first_rows, identity, own_hit

_MOST_RISKS = 500
_RISKS = {
    "limit": "past a limit",
    "spelling": "may give wrong numbers",
    "host": "runs on the host",
    "unread": "not read",
}
_RISKS_INTRO = "Why a layer may leave the ANE, or give wrong numbers there. Core ML's own choices are not known."


def model_page(catalog: Catalog, sample: Sample, parent: Link) -> Page:
    assert sample.page
    layers = catalog.about(sample, "model_layers", "position")
    risks = catalog.about(sample, "model_risks", "risk, chip")
    shown = layers[:MOST_LAYERS]
    links = {row["name"]: Link(row["name"], sample.page, layer_anchor(row)) for row in shown}
    facts = _summary(catalog, sample)
    risk_blocks = first_rows(_risk_table(catalog, risks, links), _MOST_RISKS, "model_risks")
    none_found = Paragraph("None was found.") if facts and not risks else None
    table = _layer_table(layers, risks, catalog.about(sample, "model_weights"), links)
    blocks = [
        *identity(catalog, sample, facts),
        *section("Risks", *risk_blocks, none_found, intro=_RISKS_INTRO),
        *section("Layers", *first_rows(table, MOST_LAYERS, "model_layers")),
        *section("Network", *network_graph(layers)),
        *doubts(catalog, sample),
    ]
    hits = [Hit(row["name"], f"{row['operator']} layer in {sample.name}", layer_anchor(row)) for row in shown]
    return Page(sample.page, sample.name, blocks, [parent], [own_hit(sample), *hits])


def _summary(catalog: Catalog, sample: Sample) -> dict[str, Text]:
    facts: dict[str, Text] = {}
    for row in catalog.about(sample, "models"):
        facts["Inputs"] = joined(map(Code, json.loads(row["inputs"])), most=6) or None
        facts["Outputs"] = joined(map(Code, json.loads(row["outputs"])), most=6) or None
        facts["Layers"] = row["layers"]
        facts["Parameters"] = row["parameters"]
        if row["has_assumed_shapes"]:
            facts["Open sizes"] = ["taken for 1; set them with the option ", Code("models.shapes")]
    return facts


def _risk_table(catalog: Catalog, risks: Sequence[Row], links: Mapping[str, Link]) -> Table:
    """A limit that several chips share takes one row."""
    rows = []
    for (layer, risk, detail, advice), own in grouped(risks, "layer", "risk", "detail", "advice").items():
        source = own[0]["source"]
        rows.append(
            (
                links.get(layer) or (Code(layer) if layer else "the model"),
                _risk_tag(risk),
                joined(catalog.chip_link(row["chip"]) for row in own if row["chip"]),
                Lines([without_folders(detail), source and Quiet(source)]),
                advice,
            )
        )
    return Table(("Layer", "Risk", "Chips", "Why", "Advice"), rows, stacks=True)


def _layer_table(
    layers: Sequence[Row], risks: Sequence[Row], weights: Sequence[Row], links: Mapping[str, Link]
) -> Table:
    risks_of = grouped(risks, "layer")
    weights_of = grouped(weights, "layer")
    rows = [
        (
            Code(row["name"]),
            row["operator"],
            joined((links.get(name, Code(name)) for name in json.loads(row["inputs"])), most=3),
            shape_text(row["output_shape"]),
            row["parameters"] or None,
            joined(dict.fromkeys(f"{one['bits']}-bit {one['form']}" for one in weights_of[row["name"]] if one["bits"])),
            joined(map(_risk_tag, dict.fromkeys(risk["risk"] for risk in risks_of[row["name"]])), " "),
        )
        for row in layers
    ]
    columns = ("Layer", "Operator", "Reads", "Output", "Parameters", "Quantised as", "Risks")
    return Table(columns, rows, list(map(layer_anchor, layers)))


def _risk_tag(risk: str) -> Tag:
    return Tag(_RISKS.get(risk, risk), "constant")
