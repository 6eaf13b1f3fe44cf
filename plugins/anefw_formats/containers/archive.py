"""What zip and tar share: which entries become members, and under which names."""

from collections import Counter
from collections.abc import Callable
from typing import Any

from anefw import Container, Lint, Member, Source
from anefw_formats.containers import limits
from anefw_formats.generation import with_hinted_generation


class Archive:
    def __init__(self) -> None:
        self._members: list[Member] = []
        self._lints: list[Lint] = []
        self._names: Counter[str] = Counter()
        self._entries = self._unpacked = 0

    def count(self, size: int) -> None:
        """Call it for every entry, whatever becomes of it."""
        self._entries += 1
        self._unpacked += size
        limits.check_totals(self._entries, self._unpacked)

    def add(self, name: str, size: int, read: Callable[[int], bytes]) -> None:
        """`read` gives that many of the entry's first bytes."""
        name = name.removeprefix("./")
        parts = name.split("/")
        if parts[-1] == ".DS_Store" or parts[-1].startswith("._") or "__MACOSX" in parts:
            self.leave_out(name, "metadata of macOS")
            return

        def read_all() -> bytes:
            limits.check_size(size, "it")
            return read(size)

        self._names[name] += 1
        if self._names[name] > 1:
            name = f"({self._names[name]})/{name}"
        self._members.append(Member(name, read_all, size, read(limits.HEAD) if size > limits.BULK else None))

    def leave_out(self, name: str, cause: str, rule: str = "unread-member") -> None:
        self._lints.append(Lint(rule=rule, location=name, message=cause))

    def container(self, source: Source, format: str, **details: Any) -> Container:
        container = Container(
            source=source,
            format=format,
            members=tuple(self._members),
            lints=tuple(self._lints),
            details=details | {"unpacked_size": self._unpacked},
        )
        return with_hinted_generation(container)
