"""How `explain` and `disasm` get the text of a function from the plugin that analyses code."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from pathlib import Path

    from anefw.environment import Environment


@dataclass(frozen=True, kw_only=True)
class CodeRequest:
    """What the user asked to see: a `function`, or the code that handles a `command`."""

    path: Path
    environment: Environment
    function: str | None = None
    command: str | None = None
    db: Path | None = None
    generation: str | None = None
    base: int | None = None


class CodeListing(NamedTuple):
    lines: list[str]
    data: dict[str, Any]
    """The same for `--format json`."""


class CodeLister(ABC):
    """Shows arm64 code, with what is known of it."""

    @abstractmethod
    def disassemble(self, request: CodeRequest) -> CodeListing:
        """The instructions, for `anefw disasm`."""

    @abstractmethod
    def decompile(self, request: CodeRequest) -> CodeListing:
        """C, for `anefw explain`."""
