"""The classes that plugins derive from."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, TypeVar, cast

from anefw.errors import UsageError

if TYPE_CHECKING:
    from pathlib import Path

    from anefw.environment import Environment
    from anefw.evidence import Evidence
    from anefw.isa.program import Program
    from anefw.model.findings import Finding
    from anefw.model.images import Image, Source
    from anefw.spec import Spec, Specs

FindingT = TypeVar("FindingT", bound="Finding")


class Loader(ABC):
    """Turns bytes into an image.

    The loader is chosen by the manifest's `format`, then by `probe`, then by `suffixes`.
    """

    format: ClassVar[str]
    suffixes: ClassVar[tuple[str, ...]] = ()
    """Name endings that promise this format, so that a damaged file is an error and not `unknown`."""
    last_resort: ClassVar[bool] = False
    """Set for a format with no signature: it is probed only when every other way has failed."""

    @abstractmethod
    def probe(self, source: Source, specs: Specs) -> bool:
        """Tell cheaply, from any bytes however short, whether they claim this format."""

    @abstractmethod
    def load(self, source: Source, specs: Specs) -> Image:
        """Return the whole image, or raise `FormatError` or `UnsupportedError`."""


@dataclass(frozen=True, kw_only=True)
class Written:
    """What a writer makes of a program."""

    data: bytes
    program: Program
    """With the slots that it has in the file."""
    lacks_tensors: bool = False
    """The file does not tell the tensors' names, or their places in a shared slot, so the manifest must."""
    companions: Mapping[str, bytes | None] = field(default_factory=dict)
    """Files to go beside it, by name. `None` removes what an earlier program of this name needed."""


class Writer(ABC):
    """Turns a program into the bytes of a file. The output's name picks the writer."""

    suffixes: ClassVar[tuple[str, ...]]
    holds_bindings: ClassVar[bool] = True
    """Whether the file has the tensors, constants and scratch memory. Otherwise they go into the manifest."""
    describes_itself: ClassVar[bool] = False
    """Whether the file also tells its generation, and that it is synthetic, and so needs no entry in the manifest."""

    @abstractmethod
    def write(self, program: Program, specs: Specs) -> bytes:
        """Return the file, or raise `UnsupportedError` if the format cannot hold the program."""

    def write_all(self, program: Program, specs: Specs, name: str) -> Written:
        """All that `save` needs for a file of this name. Override it to move slots, or to add files."""
        return Written(data=self.write(program, specs), program=program, lacks_tensors=program.is_packed)


@dataclass(frozen=True)
class Query:
    """A named question for `anefw query` and `anefw serve`."""

    name: str
    description: str
    sql: str

    @property
    def parameters(self) -> list[str]:
        """The `:names` in its SQL. One that is not given is NULL."""
        return list(dict.fromkeys(re.findall(r":([a-z_]\w*)", re.sub(r"'[^']*'|--.*", "", self.sql))))


@dataclass(frozen=True, kw_only=True)
class Context:
    """What an analyzer gets beside the image."""

    environment: Environment
    """The plugins and specs of the batch, such as its devices and stubs."""
    part: Any = None
    """One of the values that `split` returned."""
    required: Mapping[type[Finding], Sequence[Finding]] = field(default_factory=dict)

    @property
    def specs(self) -> Specs:
        return self.environment.specs

    def findings(self, finding_type: type[FindingT]) -> Sequence[FindingT]:
        """This image's findings of a type that the analyzer `requires`."""
        if finding_type not in self.required:
            raise UsageError(f"{finding_type.__name__} is not in the analyzer's `requires`")
        return cast("Sequence[FindingT]", self.required[finding_type])


class Producer(ABC):
    """What both kinds of analyzer declare.

    Make one a frozen dataclass to give it options: users set its fields with `--option NAME.FIELD=VALUE`.
    """

    name: ClassVar[str]
    version: ClassVar[int] = 1
    """Raise it when the same input would give other findings. Finished runs are then repeated."""
    produces: ClassVar[tuple[type[Finding], ...]]
    requires: ClassVar[tuple[type[Finding], ...]] = ()
    """Analyzers that produce these run first."""
    views: ClassVar[Mapping[str, str]] = {}
    """More SQL views, as name and SELECT, over the views of the finding types.

    Comments before the SELECT describe it: `-- What a row is.`, and then `-- column: What it holds.` for each.
    """
    column_formats: ClassVar[Mapping[str, str]] = {}
    """`hex` or `address`, by `view.column`, for the columns that those views compute."""
    queries: ClassVar[tuple[Query, ...]] = ()
    uses_hooks: ClassVar[tuple[str, ...]] = ()
    """Those whose items it takes from `context.environment`. Its runs are repeated when their plugins change."""

    def spec_files(self, specs: Specs) -> Sequence[Path]:
        """Files that it reads beside the generation's spec. Its runs are repeated when one changes."""
        return ()


class Analyzer(Producer):
    """A pure function from one image to findings. It runs in a worker, and never sees the database."""

    @abstractmethod
    def accepts(self, image: Image) -> bool:
        """Tell cheaply whether there is anything here for this analyzer."""

    def split(self, image: Image) -> Sequence[Any]:
        """Name the parts of a large image, as picklable values. Each is analysed as a job of its own."""
        return (None,)

    def split_with(self, image: Image, context: Context) -> Sequence[Any]:
        """Override this in place of `split` if the parts depend on the findings that the analyzer `requires`."""
        return self.split(image)

    @abstractmethod
    def analyze(self, image: Any, context: Context) -> Iterable[Any]:
        """Yield the findings of `context.part`, for an image that `accepts` took."""

    def split_again(self, image: Any, results: Sequence[Any], context: Context) -> Sequence[Any]:
        """Name more parts, given what all have yielded so far. Beside a `combine`, it is asked until it names none."""
        return ()

    def combine(self, image: Any, results: Sequence[Any], context: Context) -> Iterable[Finding]:
        """Turn what all parts yielded, in order, into findings.

        Override it where parts must be compared. They may then yield any picklable values.
        """
        return results


class Corpus(Protocol):
    """One generation's share of the knowledge base."""

    generation: str
    specs: Specs

    def query(self, sql: str, **parameters: Any) -> list[dict[str, Any]]:
        """Read-only SQL over all views. `:generation` is filled in."""

    def images(self, kind: str) -> Iterator[Image]:
        """Load again those of the generation's images of one kind whose files are still there."""


class CorpusAnalyzer(Producer):
    """Runs on one generation after the other analyzers, and again when its images or their findings change.

    A finding of it may name the image that it is about in a field `image`.
    """

    def accepts(self, generation: str, specs: Specs) -> bool:
        """Tell cheaply whether there can be anything for this analyzer. `unknown` is a generation too."""
        return True

    @abstractmethod
    def analyze(self, corpus: Corpus) -> Iterable[Finding]:
        """Yield the generation's findings."""


@dataclass(frozen=True, kw_only=True)
class Change:
    """One difference between two things."""

    change: str
    """`added`, `removed`, `moved`, `changed`, `matched`, or another word of the differ's."""
    what: str
    """The kind of thing: `command`, `register`, `tensor`, and so on."""
    subject: str
    old: str | None = None
    new: str | None = None
    evidence: Evidence


class Differ(ABC):
    """Compares two images, or two generations' specs."""

    requires: ClassVar[tuple[type[Finding], ...]] = ()
    """Findings about each image that `diff` reads from its context. They are computed first."""
    optional: ClassVar[tuple[type[Finding], ...]] = ()
    """More, which it can do without. Where their analyzer fails on either image, both contexts have none."""

    @abstractmethod
    def accepts(self, old: Image | Spec, new: Image | Spec) -> bool:
        """Tell cheaply whether these two are of the kind that it compares."""

    @abstractmethod
    def diff(self, old: Any, new: Any, old_context: Context, new_context: Context) -> Iterable[Change]:
        """Yield the differences, those that matter most first."""
