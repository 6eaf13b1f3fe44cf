"""The account of a batch."""

from dataclasses import dataclass, field
from typing import NamedTuple


class FileError(NamedTuple):
    path: str
    plugin: str | None
    message: str


@dataclass
class Summary:
    """Every file, and every member of a container, has exactly one outcome."""

    analysed: int = 0
    unchanged: int = 0
    """Loaded, with nothing left to do: the knowledge base has its findings, or no analyzer wants it."""
    unknown: int = 0
    """No loader claims it, and no analyzer wants its bytes."""
    companions: int = 0
    """A manifest, the constants or weights of one of its entries, or notes."""
    skipped: dict[str, str] = field(default_factory=dict)
    """Pipes, devices and links that lead nowhere new: the reason for each path."""
    failed: int = 0
    errors: list[FileError] = field(default_factory=list)
    plugin_errors: list[FileError] = field(default_factory=list)
    images: dict[str, int] = field(default_factory=dict)
    """How many of each kind the knowledge base now holds, without those that are gone."""
    warnings: list[str] = field(default_factory=list)
    gone: int = 0
    """Files of earlier batches that have vanished. They are not among `files`."""
    not_arm64: int = 0
    """Code for another processor. It gets an inventory, and no analysis."""
    background: int = 0
    """Members that do not concern the ANE, and were not loaded."""

    @property
    def files(self) -> int:
        loaded = self.analysed + self.unchanged + self.not_arm64
        return loaded + self.unknown + self.companions + self.background + len(self.skipped) + self.failed

    def __str__(self) -> str:
        counts = {
            "analysed": self.analysed,
            "unchanged": self.unchanged,
            "not arm64": self.not_arm64,
            "unknown": self.unknown,
            "of manifests": self.companions,
            "in the background": self.background,
            "skipped": len(self.skipped),
        }
        outcomes = [f"{count} {outcome}" for outcome, count in counts.items() if count]
        files = "1 file" if self.files == 1 else f"{self.files} files"
        return f"{files}: {', '.join([*outcomes, f'{self.failed} failed'])}"
