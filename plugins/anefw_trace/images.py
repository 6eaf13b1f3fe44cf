"""Loaded logs. They may be huge, so they are parsed as they are read."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, Self

from anefw import Image, Lint, Source
from anefw_trace import mmio_log, power_log


@dataclass(frozen=True, kw_only=True)
class Log(Image):
    @classmethod
    def of(cls, source: Source, log_format: str) -> Self:
        """A log does not name its chip: only a manifest or a flag does."""
        return cls(
            source=source,
            format=log_format,
            generation=source.hints.generation or cls.generation,
            generation_source=source.hints.generation_source,
        )


@dataclass(frozen=True, kw_only=True)
class MmioLog(Log):
    kind = "mmio-trace"

    def describe(self) -> dict[str, Any]:
        lines = mmio_log.read(self.source.data)
        counts = Counter(None if isinstance(line, Lint) else line.device or "unnamed" for line in lines)
        unreadable = counts.pop(None, 0)
        devices = [{"device": device, "accesses": count} for device, count in counts.items()]
        return super().describe() | {"accesses": counts.total(), "unreadable_lines": unreadable, "devices": devices}


@dataclass(frozen=True, kw_only=True)
class PowerLog(Log):
    kind = "power-trace"

    def describe(self) -> dict[str, Any]:
        rails = [{"rail": rail, **totals._asdict()} for rail, totals in power_log.totals(self.source.data).items()]
        return super().describe() | {"rails": rails}
