"""The messages that a driver sends."""

from anefw_report.site.blocks import Code, Table, Text, hexadecimal, joined
from anefw_report.site.catalog import Catalog, Row, Sample, grouped


def sent_messages(catalog: Catalog, sample: Sample) -> Table:
    fields = catalog.about(sample, "sent_fields", "id, address, length, offset")
    rows = [
        (
            hexadecimal(own[0]["id"]),
            own[0]["command"] and Code(own[0]["command"]),
            own[0]["length"] or "varies",
            Code(own[0]["function"]),
            joined(map(_sent_field, own)),
        )
        for own in grouped(fields, "address", "id", "length").values()
    ]
    return Table(("Id", "Name", "Length", "Built by", "Fields"), rows)


def _sent_field(row: Row) -> Text:
    place = f"{row['name']} at {row['offset']:#x}" if row["name"] else f"{row['offset']:#x}"
    return Code(f"{place}: {'?' if row['value'] is None else hex(row['value'])}")
