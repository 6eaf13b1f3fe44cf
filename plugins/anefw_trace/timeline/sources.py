"""The runs and traces that a timeline shows, from files and from the knowledge base."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path, PurePath
from typing import Any

import anefw
from anefw import AnefwError, Context, Environment, Event, Lint, MmioAccess, UnsupportedError, UsageError
from anefw.cli import note
from anefw.spec import Spec
from anefw_trace.analyzers import PowerAnalyzer, TraceAnalyzer
from anefw_trace.images import MmioLog, PowerLog
from anefw_trace.power_log import PowerSample

_PAGE = 100_000
_ACCESS_COLUMNS = """evidence, origin, function, address, width, base, base_address, offset, device, direction, value,
    register, seq, time, time_unit, repeats, made_up"""
_OF_SOURCE = "image = :image AND label IS :label"


@dataclass(frozen=True)
class Source:
    """One trace, or one run of an image. It has a clock of its own."""

    sha256: str
    path: str
    label: str | None = None
    spec: Spec | None = None
    events: Sequence[Event] = ()
    power: Sequence[PowerSample] = ()
    accesses: Callable[[], Iterable[MmioAccess]] = tuple
    """They may be millions, so they are read as they are written."""

    @property
    def name(self) -> str:
        return " ".join(filter(None, (PurePath(self.path).name, self.label)))

    def is_called(self, pattern: str) -> bool:
        names = (self.name, self.path, PurePath(self.path).name, self.label or self.name)
        return any(name == pattern or fnmatchcase(name, pattern) for name in names) or self.path.endswith(f"/{pattern}")


def called(sources: Sequence[Source], pattern: str) -> list[Source]:
    if found := [source for source in sources if source.is_called(pattern)]:
        return found
    raise UsageError(f"no source is called {pattern!r}; there are: {', '.join(s.name for s in sources[:20])}")


def select(sources: Sequence[Source], patterns: Sequence[str]) -> list[Source]:
    if not sources:
        raise AnefwError("there is no trace or run to show; name a log, or store one with analyze or emulate")
    wanted = {id(source) for pattern in patterns for source in called(sources, pattern)}
    return [source for source in sources if not patterns or id(source) in wanted]


def from_files(paths: Iterable[Path], generation: str | None, environment: Environment) -> Iterator[Source]:
    context = Context(environment=environment)

    def findings(path: str, log: Any) -> Iterator[Any]:
        for finding in (TraceAnalyzer() if isinstance(log, MmioLog) else PowerAnalyzer()).analyze(log, context):
            if isinstance(finding, Lint):
                note(f"warning: {path}: {finding.location}: {finding.rule}: {finding.message}")
            else:
                yield finding

    for root in paths:
        images = anefw.load_all([root], generation=generation, environment=environment)
        logs = [(path, image) for path, image in images if isinstance(image, MmioLog | PowerLog)]
        if not logs:
            raise UnsupportedError(f"{root}: there is no m1n1 or powermetrics log here; a knowledge base needs --db")
        for path, log in logs:
            if isinstance(log, PowerLog):
                yield Source(log.source.sha256, path, power=list(findings(path, log)))
            else:
                spec = environment.specs.get(log.generation)
                yield Source(log.source.sha256, path, spec=spec, accesses=partial(findings, path, log))


def from_database(db: Path, generation: str | None, environment: Environment) -> Iterator[Source]:
    """`generation` is for the images that have none."""

    def ask(sql: str, **parameters: Any) -> list[dict[str, Any]]:
        return anefw.query(sql, parameters, db=db)

    def stored(kind: type[Any], where: str, **parameters: Any) -> list[Any]:
        columns = ", ".join(field.name for field in fields(kind))
        rows = ask(f"SELECT {columns} FROM {kind.view} WHERE {where}", **parameters) if kind.view in views else []
        return [kind(**row) for row in rows]

    def accesses(**run: Any) -> Iterator[MmioAccess]:
        where = f"FROM mmio_accesses WHERE {_OF_SOURCE} AND origin != 'symbolic' AND seq >= :first"
        first = ask(f"SELECT min(seq) AS seq {where}", first=0, **run)[0]["seq"] if "mmio_accesses" in views else None
        while first is not None:
            page = ask(f"SELECT {_ACCESS_COLUMNS} {where} AND seq < :first + {_PAGE} ORDER BY seq", first=first, **run)
            yield from (MmioAccess(**row) for row in page)
            first = ask(f"SELECT min(seq) AS seq {where}", first=first + _PAGE, **run)[0]["seq"]

    views = {row["name"] for row in ask("SELECT name FROM sqlite_master WHERE type = 'view'")}
    holders = {
        "events": "SELECT DISTINCT image, sha256, generation, label FROM events",
        "mmio_accesses": "SELECT DISTINCT image, sha256, generation, label FROM mmio_accesses"
        " WHERE origin != 'symbolic'",
        "power_samples": "SELECT DISTINCT image, sha256, generation, NULL AS label FROM power_samples",
    }
    runs = " UNION ".join(sql for view, sql in holders.items() if view in views)
    if not runs:
        return
    path = "coalesce((SELECT min(last_path) FROM images i WHERE i.image = r.image), image) AS path"
    for row in ask(f"SELECT *, {path} FROM ({runs}) r ORDER BY path, label"):
        run = {"image": row["image"], "label": row["label"]}
        yield Source(
            sha256=row["sha256"],
            label=row["label"],
            path=row["path"],
            spec=environment.specs.get(row["generation"]) or (environment.specs[generation] if generation else None),
            events=stored(Event, f"{_OF_SOURCE} ORDER BY seq", **run),
            power=stored(PowerSample, "image = :image ORDER BY sample", image=row["image"]),
            accesses=partial(accesses, **run),
        )
