"""The functions of a firmware or a driver: what each calls, what calls it, and which registers it uses."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from anefw_report.site.blocks import (
    Block,
    Code,
    Hit,
    Lines,
    Link,
    Page,
    Paragraph,
    Quiet,
    Table,
    Text,
    chunks,
    counted,
    hexadecimal,
    joined,
)
from anefw_report.site.catalog import Catalog, Row, Sample, grouped
from anefw_report.site.pages.register_names import RegisterNames
from anefw_report.site.pages.sample import synthetic_warning

_FUNCTIONS_PER_PAGE = 250
_MOST_FUNCTIONS = 5000
"""A kernel has a hundred thousand. Those that bear on commands, registers or notes are listed first."""
_UNFOLDED = 4
_COLUMNS = ("Function", "Address", "Bytes", "Calls", "Called by", "Registers")


class Functions:
    def __init__(self, catalog: Catalog, sample: Sample, names: RegisterNames) -> None:
        self._sample = sample
        self._rows = {row["address"]: row for row in catalog.about(sample, "functions", "address")}
        columns = "address, caller, caller_name, callee, callee_name"
        calls = list(catalog.stream_about(sample, "calls", columns, "ORDER BY address"))
        self.calls_from: dict[int, list[Row]] = grouped(calls, "caller")
        self._calls_to = grouped(calls, "callee")
        notes = catalog.about(sample, "notes")
        self._comments = {row["address"]: row["comment"] for row in notes if row["kind"] == "function"}
        self._registers: dict[str, list[Text]] = defaultdict(list)
        for position, row in enumerate(names.rows):
            for function in json.loads(row["functions"]):
                self._registers[function].append(names.link(position))
        # The register map knows a function only by its name, and two static functions may share one.
        by_name = grouped(self._rows.values(), "name")
        self._addresses = {name: own[0]["address"] for name, own in by_name.items() if len(own) == 1}
        self._listed = self._chosen(catalog.about(sample, "commands"))
        self._positions = {address: position for position, address in enumerate(self._listed)}

    def __len__(self) -> int:
        return len(self._rows)

    def link(self, address: int | None, name: str | None = None) -> Text:
        """`name` is for what is no function of this image, such as an import."""
        if address in self._rows:
            name = self._rows[address]["name"]
        if address is not None and address in self._positions:
            return Link(name or "?", self._page(self._positions[address] // _FUNCTIONS_PER_PAGE), _anchor(address))
        return Code(name) if name else hexadecimal(address)

    def named(self, name: str | None) -> Text:
        return self.link(self._addresses.get(name), name or "?")

    def registers(self, address: int) -> list[Text]:
        return self._registers.get(self._rows[address]["name"], []) if address in self._rows else []

    def callees(self, calls: Iterable[Row]) -> list[Text]:
        targets = [(call["callee"], call["callee_name"]) for call in calls]
        unknown = targets.count((None, None))
        known = [self.link(*target) for target in dict.fromkeys(targets) if target != (None, None)]
        if unknown:
            known.append(Quiet(f"{counted(unknown, 'call')} to an unknown target"))
        return joined(known, most=_UNFOLDED)

    def reached_from(self, calls: Iterable[Row]) -> dict[int, int]:
        """The functions of this image that these calls lead to, nearest first, with how many calls away each is."""
        depths: dict[int, int] = {}
        depth = 1
        while found := {call["callee"]: depth for call in calls if self._is_new(call["callee"], depths)}:
            depths |= found
            calls = [call for address in found for call in self.calls_from.get(address, ())]
            depth += 1
        return depths

    def directory(self) -> Iterator[Block]:
        if self._listed:
            yield Paragraph(["Each with its calls, callers and registers: ", *joined(self._page_links()), "."])
        if left_out := len(self._rows) - len(self._listed):
            yield Paragraph([f"{left_out:,} more are in the views ", Code("functions"), " and ", Code("calls"), "."])

    def pages(self, parents: Sequence[Link]) -> Iterator[Page]:
        for link, addresses in zip(self._page_links(), chunks(self._listed, _FUNCTIONS_PER_PAGE), strict=True):
            table = Table(_COLUMNS, list(map(self._row, addresses)), list(map(_anchor, addresses)), stacks=True)
            hits = [
                Hit(self._rows[address]["name"], f"function {address:#x} in {self._sample.name}", _anchor(address))
                for address in addresses
            ]
            blocks = [*synthetic_warning(self._sample), table]
            yield Page(link.page, f"Functions at {link.text}", blocks, parents, hits)

    def _is_new(self, address: int | None, seen: dict[int, int]) -> bool:
        return address in self._rows and address not in seen

    def _chosen(self, commands: Sequence[Row]) -> list[int]:
        roots = [row[column] for row in commands for column in ("dispatcher", "handler")]
        first = [*roots, *self._comments, *(address for address in self._rows if self.registers(address))]
        reached = self.reached_from(call for root in roots for call in self.calls_from.get(root, ()))
        ranked = dict.fromkeys(address for address in (*first, *reached, *self._rows) if address in self._rows)
        return sorted(list(ranked)[:_MOST_FUNCTIONS])

    def _page(self, part: int) -> str:
        return f"{self._sample.page}/functions-{part}"

    def _page_links(self) -> list[Link]:
        parts = enumerate(chunks(self._listed, _FUNCTIONS_PER_PAGE))
        return [Link(f"{own[0]:#x} to {own[-1]:#x}", self._page(part)) for part, own in parts]

    def _row(self, address: int) -> tuple[Text, ...]:
        row = self._rows[address]
        comment = self._comments.get(address)
        callers = dict.fromkeys(call["caller"] for call in self._calls_to.get(address, ()) if call["caller_name"])
        return (
            Lines([Code(row["name"]), comment and Quiet(comment)]),
            hexadecimal(address),
            row["size"],
            self.callees(self.calls_from.get(address, ())),
            joined(map(self.link, callers), most=_UNFOLDED),
            joined(self.registers(address), most=_UNFOLDED),
        )


def _anchor(address: int) -> str:
    return f"function-{address:x}"
