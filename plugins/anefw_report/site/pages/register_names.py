"""One name for each register of a driver, however the code reaches it."""

import json
from itertools import islice, product

from anefw_report.site.blocks import Code, Link, Text
from anefw_report.site.catalog import Catalog, Row, Sample, grouped

_MOST_ELEMENTS = 4096


def register_title(row: Row) -> str:
    """Of a row of `mmio_registers`."""
    if row["name"] or row["address"] is not None:
        return row["name"] or f"{row['address']:#x}"
    return f"{row['device_name'] or row['device']} + {row['offset']:#x}"


def register_anchor(position: int) -> str:
    return f"register-{position}"


class RegisterNames:
    def __init__(self, catalog: Catalog, sample: Sample) -> None:
        self.rows = catalog.about(sample, "mmio_registers", "device, offset, width")
        self._page = sample.page or ""
        self._links: dict[object, Link] = {}
        """By address, and by device and offset. A register's own place counts before an array's element."""
        for first_only in (True, False):
            for position, row in enumerate(self.rows):
                link = self.link(position)
                for distance in [0] if first_only else _elements(row):
                    self._links.setdefault((row["device"], row["offset"] + distance), link)
                    if row["address"] is not None:
                        self._links.setdefault(row["address"] + distance, link)
        columns = "DISTINCT base, device, base_offset"
        bases = catalog.stream_about(
            sample, "mmio_accesses", columns, "AND device IS NOT NULL AND base_offset IS NOT NULL"
        )
        self._bases = {row["base"]: (row["device"], row["base_offset"]) for row in bases}

        derived = "AND origin = 'symbolic' AND offset IS NOT NULL"
        columns = "DISTINCT address, base, offset, device, base_offset"
        self._derived = grouped(catalog.stream_about(sample, "mmio_accesses", columns, derived), "address")

    def link(self, position: int) -> Link:
        return Link(register_title(self.rows[position]), self._page, register_anchor(position))

    def of(self, base: str, offset: int | None, access: Row | None = None) -> Text:
        """`access` is a row that says where its own base lies."""
        device, start = self._bases.get(base, (base, 0))
        if access and access["device"] and access["base_offset"] is not None:
            device, start = access["device"], access["base_offset"]
        if offset is None:
            return Code(f"{device} + ?")
        address = int(base, 16) + offset if base.startswith("0x") and base[2:].isalnum() else None
        found = self._links.get((device, start + offset)) or self._links.get(address)
        return found or Code(f"{device} + {start + offset:#x}" if address is None else f"{address:#x}")

    def executed(self, access: Row) -> Text:
        """Behind an MMU the emulator sees another address than the code has, so the instruction tells the register."""
        by_place = self.of(access["base"], access["offset"], access)
        if isinstance(by_place, Link):
            return by_place
        derived = [self.of(row["base"], row["offset"], row) for row in self._derived.get(access["address"], ())]
        return derived[0] if len(derived) == 1 and isinstance(derived[0], Link) else by_place


def _elements(row: Row) -> list[int]:
    arrays = zip(json.loads(row["strides"]), json.loads(row["counts"]), strict=False)
    steps = product(*(range(0, stride * min(count or 1, _MOST_ELEMENTS), stride) for stride, count in arrays if stride))
    return list(map(sum, islice(steps, _MOST_ELEMENTS)))
