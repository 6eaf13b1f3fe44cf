"""What a worker does. Jobs and their results are plain values, so they can cross to any process."""

import pickle
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from anefw.environment import Environment
from anefw.errors import AnefwError, describe_failure
from anefw.files.loading import LoadFailure, load_file, load_member
from anefw.files.locator import Locator
from anefw.kb.store import ImageRow
from anefw.kb.tables import Row, table_for
from anefw.model.code import ARM64, CodeImage
from anefw.model.contracts import Analyzer, Context, Producer
from anefw.model.findings import Finding, Lint
from anefw.model.images import Container, Image
from anefw.model.notes import Notes
from anefw.model.program import ProgramImage
from anefw.pipeline.choice import configured
from anefw.pipeline.corpus import StoredCorpus

Rows = dict[str, list[Row]]
"""Findings, by view."""
Files = Mapping[Path, bytes]


class LoadJob(NamedTuple):
    locator: Locator
    analyzers: dict[str, dict[str, Any]]
    """Those to ask whether they accept it, with their options."""


class AnalyzeJob(NamedTuple):
    """With no `part` and no `results`, it splits the image first, and goes on only if that is one part.

    With `results`, it splits again in the same way, and combines them once no part is left.
    """

    locator: Locator
    image: str | None
    facts: str
    """The digest of the facts in its notes."""
    analyzer: str
    options: dict[str, Any]
    required: Rows
    part: bytes | None = None
    results: tuple[bytes, ...] | None = None


class CorpusJob(NamedTuple):
    analyzer: str
    options: dict[str, Any]
    generation: str
    db: Path


class Failure(NamedTuple):
    message: str
    plugin: str | None = None


class Loaded(NamedTuple):
    image: ImageRow
    plugin: str | None
    lints: list[Row]
    members: tuple[str, ...]
    background: frozenset[int]
    """The positions of the members that need not be loaded unless an analyzer asks for them."""
    accepted_by: tuple[str, ...]
    undecoded: str | None
    """Why a program's tasks could not be read."""
    doubts: tuple[str, ...]
    """The loader's reasons to think that the file is read wrongly, and with it all that is found."""
    is_for_other_processor: bool
    notes: Notes


class PartResult(NamedTuple):
    results: bytes
    seconds: float


class Parts(NamedTuple):
    """Pickled, as are their results: only workers need the plugin's classes."""

    parts: list[bytes]
    found: PartResult
    """Of the parts that came one at a time before these, and so needed no job of their own."""


class Findings(NamedTuple):
    rows: dict[str, bytes]
    """Pickled, by view. As tuples, a million rows would take 700 MB of the main process."""
    seconds: float


Job = LoadJob | AnalyzeJob | CorpusJob
Result = Failure | Loaded | Parts | PartResult | Findings


class _Recent(NamedTuple):
    locator: Locator
    image: Image
    """With only the facts of its notes, so that no finding can depend on the user's names."""
    notes: Notes


class Worker:
    def __init__(self, environment: Environment) -> None:
        self._environment = environment
        # A spawned worker has not seen the plan refuse a second analyzer of one name, so here too the first counts.
        named = reversed(environment.analyzers)
        self._analyzers = {analyzer.name: analyzer for plugin, analyzer in named if not plugin.error}
        self._recent: list[_Recent] = []
        self._sent: Files | None = None

    def run(self, job: Job, sent: Files | None = None) -> Result:
        self._sent = sent
        try:
            if isinstance(job, CorpusJob):
                return self._analyze_corpus(job)
            return self._load(job) if isinstance(job, LoadJob) else self._analyze(job)
        except LoadFailure as failure:
            return Failure(failure.message, failure.plugin)
        except MemoryError:
            self._recent.clear()
            return Failure("it ran out of memory (MemoryError)")
        except BaseException as error:  # Whatever a plugin raises, the worker lives on.
            return Failure(describe_failure(error))

    def _image(self, locator: Locator) -> Image:
        return self._read(locator).image

    def _read(self, locator: Locator) -> _Recent:
        """The last image and its containers are kept, since the next job is likely to want them."""
        depth = len(locator.members)
        if depth < len(self._recent) and self._recent[depth].locator == locator:
            return self._recent[depth]
        del self._recent[depth:]
        if locator.members:
            container = self._image(locator._replace(members=locator.members[:-1]))
            image = load_member(container, locator.members[-1][0], self._environment)
        else:
            image = load_file(locator, self._environment, self._sent)
        notes = Notes()
        if isinstance(image, CodeImage) and image.notes:
            notes = image.notes
            image = replace(image, notes=notes.facts)
        self._recent.append(_Recent(locator, image, notes))
        return self._recent[-1]

    def _load(self, job: LoadJob) -> Loaded:
        _, image, notes = self._read(job.locator)
        row = ImageRow.of(image)
        plugins = (plugin.name for plugin, loader in self._environment.loaders if loader.format == image.format)
        members = image.members if isinstance(image, Container) else ()
        background = _background(image) if isinstance(image, Container) else frozenset()
        return Loaded(
            row,
            next(plugins, None),
            table_for(Lint).to_rows([*image.lints, *_background_lints(len(background))]),
            tuple(member.name for member in members),
            background,
            tuple(
                name for name, options in job.analyzers.items() if _may_accept(self._analyzers[name], options, image)
            ),
            image.why_undecoded() if isinstance(image, ProgramImage) and image.stream is None else None,
            tuple(lint.message for lint in image.lints if lint.rule.startswith("doubtful-")),
            isinstance(image, CodeImage) and image.architecture != ARM64,
            notes,
        )

    def _analyze(self, job: AnalyzeJob) -> Parts | PartResult | Findings:
        started = time.perf_counter()
        analyzer = configured(self._analyzers[job.analyzer], job.options)
        _, image, notes = self._read(job.locator)
        if image.id != job.image:
            raise AnefwError("the file changed while it was being analysed")
        if notes.facts.digest != job.facts:
            raise AnefwError("its notes changed while it was being analysed")
        required = {kind: list(map(table_for(kind).from_row, job.required[kind.view])) for kind in analyzer.requires}

        def context(part: Any = None) -> Context:
            return Context(environment=self._environment, part=part, required=required)

        if job.part is not None:
            found = list(analyzer.analyze(image, context(pickle.loads(job.part))))
            if type(analyzer).combine is Analyzer.combine:
                return Findings(_packed(found, analyzer.produces), time.perf_counter() - started)
            return PartResult(pickle.dumps(found), time.perf_counter() - started)
        results = [result for part in job.results or () for result in pickle.loads(part)]
        given = len(results)
        if job.results is not None:
            parts = list(analyzer.split_again(image, results, context()))
        else:
            parts = list(analyzer.split_with(image, context())) if analyzer.accepts(image) else []
        while len(parts) == 1:
            results += analyzer.analyze(image, context(parts[0]))
            parts = list(analyzer.split_again(image, results, context()))
        if parts:
            own = PartResult(pickle.dumps(results[given:]), time.perf_counter() - started)
            return Parts([pickle.dumps(part) for part in parts], own)
        rows = _packed(analyzer.combine(image, results, context()), analyzer.produces)
        return Findings(rows, time.perf_counter() - started)

    def _analyze_corpus(self, job: CorpusJob) -> Findings:
        started, specs = time.perf_counter(), self._environment.specs
        analyzer = configured(self._analyzers[job.analyzer], job.options)
        corpus = StoredCorpus(job.db, job.generation, specs, self._image)
        findings = analyzer.analyze(corpus) if analyzer.accepts(job.generation, specs) else ()
        return Findings(_packed(findings, analyzer.produces), time.perf_counter() - started)


def _background(container: Container) -> frozenset[int]:
    """A member with notes matters to the user. So do all, if none concerns the ANE."""
    members = container.members
    if all(member.background for member in members):
        return frozenset()
    return frozenset(at for at, one in enumerate(members) if one.background and one.name not in container.notes)


def _background_lints(count: int) -> Iterator[Lint]:
    if count:
        message = f"{count} of its members do not concern the ANE; --option inventory.background=true lists them"
        yield Lint(rule="background", location="container", message=message)


def _may_accept(analyzer: Producer, options: dict[str, Any], image: Image) -> bool:
    try:
        return bool(configured(analyzer, options).accepts(image))
    except Exception:
        return True  # Its own job asks again, and takes the blame.


def _packed(findings: Iterable[Finding], produces: tuple[type[Finding], ...]) -> dict[str, bytes]:
    return {view: pickle.dumps(rows) for view, rows in to_rows(findings, produces).items()}


def to_rows(findings: Iterable[Finding], produces: tuple[type[Finding], ...]) -> Rows:
    by_type: Mapping[type[Finding], list[Finding]] = defaultdict(list)
    for finding in findings:
        by_type[type(finding)].append(finding)
    if undeclared := [kind.__name__ for kind in by_type if kind not in produces]:
        raise AnefwError(f"it yielded a {undeclared[0]}, which is not in its `produces`")
    return {kind.view: table_for(kind).to_rows(found) for kind, found in by_type.items()}
