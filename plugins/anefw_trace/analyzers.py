"""Store what logs hold."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from anefw import Analyzer, Context, Finding, Image, Lint, MmioAccess
from anefw.spec import Spec
from anefw_trace import agreement, mmio_log, power_log
from anefw_trace.images import MmioLog, PowerLog
from anefw_trace.lines import Piece, pieces

_ANE = re.compile(r"ane\d*(\[0\])?")
_ADDRESS_MASK = (1 << 64) - 1


@dataclass(frozen=True)
class TraceAnalyzer(Analyzer):
    name = "trace"
    produces = (MmioAccess, Lint)
    views = agreement.VIEWS
    column_formats = agreement.COLUMN_FORMATS
    queries = agreement.QUERIES

    slide: int = 0
    """How far the traced code was loaded above its file's addresses. It is taken from each program counter."""
    engine_offset: int | None = None
    """Where the engine begins in the `ane` device's first range. By default, where the spec says."""

    def accepts(self, image: Image) -> bool:
        return isinstance(image, MmioLog)

    def split(self, image: Image) -> Sequence[Piece]:
        return list(pieces(image.source.data))

    def analyze(self, image: MmioLog, context: Context) -> Iterator[MmioAccess | Lint]:
        spec = context.specs.get(image.generation)
        for access in mmio_log.read(image.source.data, context.part):
            yield access if isinstance(access, Lint) else self._finding(access, spec)

    def _finding(self, access: mmio_log.Access, spec: Spec | None) -> MmioAccess:
        base = None if access.physical is None else access.physical - (access.offset or 0)
        return MmioAccess(
            evidence="hardware",
            origin="traced",
            seq=access.line,
            address=None if access.pc is None else access.pc - self.slide & _ADDRESS_MASK,
            direction=access.direction,
            width=access.width,
            base=access.device or "unknown" if base is None else hex(base),
            base_address=base,
            offset=None if base is None else access.offset or 0,
            device=access.device,
            register=access.name or self._name(access, spec),
            value=access.value if access.value <= _ADDRESS_MASK else None,
            time=access.ticks and float(access.ticks),
            time_unit=None if access.ticks is None else "ticks",
        )

    def _name(self, access: mmio_log.Access, spec: Spec | None) -> str | None:
        if spec is None or access.offset is None or not _ANE.fullmatch(access.device or ""):
            return None
        engine = spec.engine_offset if self.engine_offset is None else self.engine_offset
        register = None if engine is None else spec.mmio.get(access.offset - engine)
        return register.name if register else None


class PowerAnalyzer(Analyzer):
    name = "power"
    produces = (power_log.PowerSample, Lint)

    def accepts(self, image: Image) -> bool:
        return isinstance(image, PowerLog)

    def analyze(self, image: PowerLog, context: Context) -> Iterator[Finding]:
        return power_log.read(image.source.data)
