"""A firmware's commands: their list, and a page for each that leads to its handler, calls and registers."""

from collections.abc import Iterator, Sequence

from anefw_report.site.blocks import (
    REGISTER_RANK,
    Block,
    Code,
    Facts,
    Heading,
    Hit,
    Link,
    Page,
    Paragraph,
    Table,
    Text,
    evidence,
    hexadecimal,
    joined,
    section,
)
from anefw_report.site.catalog import Catalog, Row, Sample, grouped
from anefw_report.site.pages.functions import Functions
from anefw_report.site.pages.messages import Message
from anefw_report.site.pages.register_names import RegisterNames
from anefw_report.site.pages.sample import described, synthetic_warning

_MOST_CALLED = 60
"""A handler that logs or allocates reaches much of the image. The nearest functions say most about it."""
_UNFOLDED = 4
_COLUMNS = ("Command", "Id", "Handler", "Example", "Registers reached by its example", "Evidence")
_ORDERS = {
    "command_reads": "offset",
    "command_fields": "offset",
    "command_conditions": "condition",
    "command_flows": "register_offset, lsb",
    "command_examples": "id",
    "command_accesses": "base, offset",
    "command_code": "address",
}
_DISPATCHES = {
    "direct": "by a direct call",
    "virtual": "through a vtable",
    "table": "through a table",
    "inline": "inlined in the dispatcher",
    "acknowledge": "none: it is only acknowledged",
}


class Commands:
    def __init__(self, catalog: Catalog, sample: Sample, names: RegisterNames, functions: Functions) -> None:
        self._sample = sample
        self._names = names
        self._functions = functions
        self._rows = catalog.about(sample, "commands", "dispatcher, id")
        self._views = {
            view: grouped(catalog.about(sample, view, order), "dispatcher", "id") for view, order in _ORDERS.items()
        }
        self._notes = grouped(catalog.about(sample, "notes"), "address", "id")

    def listing(self) -> Iterator[Block]:
        for dispatcher, commands in grouped(self._rows, "dispatcher").items():
            function = self._functions.link(dispatcher, commands[0]["dispatcher_name"])
            yield Heading(f"Dispatched by {commands[0]['dispatcher_name']}", level=3)
            rule = Code(commands[0]["basis"])
            yield Paragraph([function, f" at {dispatcher:#x} is taken for a dispatcher by the rule ", rule, "."])
            yield Table(_COLUMNS, list(map(self._row, commands)))

    def pages(self, parents: Sequence[Link]) -> Iterator[Page]:
        for command in self._rows:
            link = self._link(command)
            message = self._message(command)
            blocks = [
                *synthetic_warning(self._sample),
                self._facts(command),
                *message.sections(self._prerequisites(command)),
                *section("Calls", *self._calls(command), intro="What its handler may call, nearest first."),
                *section("Registers", self._accesses(command), intro="Those that its example reached in the emulator."),
            ]
            detail = f"command {command['id']:#x} {command['handler_name'] or ''} in {described(self._sample)}"
            yield Page(link.page, link.text, blocks, parents, [Hit(link.text, detail, rank=REGISTER_RANK)])

    def _of(self, command: Row, view: str) -> list[Row]:
        return self._views[view].get((command["dispatcher"], command["id"]), [])

    def _comments(self, command: Row, kind: str) -> dict[int | None, str]:
        """The user's, by the offset of their field."""
        notes = self._notes.get((command["dispatcher"], command["id"]), ())
        return {note["offset"]: note["comment"] for note in notes if note["kind"] == kind and note["comment"]}

    def _link(self, command: Row) -> Link:
        page = f"{self._sample.page}/command-{command['dispatcher']:x}-{command['id']:x}"
        return Link(command["name"] or f"command {command['id']:#x}", page)

    def _handler(self, command: Row) -> list[Text]:
        """Its function, if it has one, and how that is reached."""
        how = _DISPATCHES.get(command["dispatch"], command["dispatch"])
        if command["dispatch"] in ("inline", "acknowledge") and not command["handler_name"]:
            return [how]
        return [self._functions.link(command["handler"], command["handler_name"]) or "not found", how]

    def _row(self, command: Row) -> tuple[Text, ...]:
        return (
            self._link(command),
            hexadecimal(command["id"]),
            self._handler(command)[0],
            joined(example["outcome"] for example in self._of(command, "command_examples")),
            joined(self._reached(command), most=_UNFOLDED),
            evidence(command["evidence"]),
        )

    def _facts(self, command: Row) -> Facts:
        return Facts(
            {
                "Id": hexadecimal(command["id"]),
                "Dispatcher": self._functions.link(command["dispatcher"], command["dispatcher_name"]),
                "Handler": joined(self._handler(command)),
                "Evidence": evidence(command["evidence"]),
                "Your note": self._comments(command, "command").get(None),
            }
        )

    def _message(self, command: Row) -> Message:
        return Message(
            fields=self._of(command, "command_fields"),
            reads=self._of(command, "command_reads"),
            conditions=self._of(command, "command_conditions"),
            flows=self._of(command, "command_flows"),
            example=next(iter(self._of(command, "command_examples")), None),
            comments=self._comments(command, "command_field"),
            registers=self._names,
        )

    def _prerequisites(self, command: Row) -> dict[str, Link]:
        """The dispatcher's commands, by each way that an example may name one to send first."""
        links: dict[str, Link] = {}
        for other in self._rows:
            if other["dispatcher"] == command["dispatcher"]:
                link = self._link(other)
                links |= {link.text: link, f"{other['id']:#x}": link}
        return links

    def _reached(self, command: Row) -> dict[Text, list[Row]]:
        by_register: dict[Text, list[Row]] = {}
        for access in self._of(command, "command_accesses"):
            by_register.setdefault(self._names.executed(access), []).append(access)
        return by_register

    def _accesses(self, command: Row) -> Table:
        rows = []
        for register, accesses in self._reached(command).items():
            written = {one["value"] for one in accesses if one["direction"] == "write"} - {None}
            rows.append(
                (
                    register,
                    ", ".join(sorted({access["direction"] for access in accesses})),
                    joined(map(hexadecimal, sorted(written)), most=_UNFOLDED),
                    joined(map(self._functions.named, dict.fromkeys(access["function"] for access in accesses))),
                )
            )
        return Table(("Register", "Access", "Values written", "By"), rows)

    def _calls(self, command: Row) -> Iterator[Block]:
        functions = self._functions
        rows: list[tuple[Text, ...]] = []
        if command["dispatch"] in ("inline", "acknowledge"):
            calls = self._inlined_calls(command)
            if calls:
                rows.append(("its part of the dispatcher", 0, functions.callees(calls), None))
            depths = functions.reached_from(calls)
        else:
            # The walk starts with the call that reaches the handler, which is then at depth 0.
            reached = functions.reached_from([{"callee": command["handler"]}])
            depths = {address: depth - 1 for address, depth in reached.items()}
        for address, depth in list(depths.items())[:_MOST_CALLED]:
            callees = functions.callees(functions.calls_from.get(address, ()))
            registers = joined(functions.registers(address), most=_UNFOLDED)
            rows.append((functions.link(address), depth, callees, registers))
        yield Table(("Function", "Depth", "Calls", "Registers"), rows, stacks=True)
        if len(depths) > _MOST_CALLED:
            yield Paragraph(f"It reaches {len(depths) - _MOST_CALLED:,} more functions. Follow the links to them.")

    def _inlined_calls(self, command: Row) -> list[Row]:
        stretches = [range(row["address"], row["address"] + row["size"]) for row in self._of(command, "command_code")]
        calls = self._functions.calls_from.get(command["dispatcher"], ())
        return [call for call in calls if any(call["address"] in stretch for stretch in stretches)]
