"""Corpus analyzers: the format of each generation that has no spec, and the reset values that a spec lacks."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from anefw import Corpus, CorpusAnalyzer, Evidence, Finding, Hex, ProgramImage, Query
from anefw.spec import Specs
from anefw_infer.resets import ResetValue, propose_resets, written_words

if TYPE_CHECKING:
    from anefw_infer.fields.claims import Claim

_LACKING = """SELECT 1 FROM lints WHERE generation = :generation
    AND message LIKE '%its reset value is unknown%'
    UNION ALL SELECT 1 WHERE NOT EXISTS (SELECT 1 FROM runs WHERE generation = :generation AND analyzer = 'decode')"""


@dataclass(frozen=True, kw_only=True)
class InferredFormat(Finding):
    """The format of a generation that has no spec, as its programs show it."""

    view = "inferred_formats"
    subject = "format"
    summary = "{format}"

    format: str
    """The format in a sentence."""
    streams: int
    """How many streams were given."""
    decoded: int
    """How many of them it fits."""
    rivals: tuple[str, ...] = ()
    """Other formats that fit about as well."""
    spec: str | None = None
    """The inferred spec, as YAML."""
    evidence: Evidence = "inferred"


@dataclass(frozen=True, kw_only=True)
class InferredField(Finding):
    """A claim that some bits follow the parameters of a generation's probes."""

    view = "inferred_fields"
    subject = "task {task} {location}"
    summary = "{formula}"

    task: int | None
    """The task's position in its program. None for fixed-width instructions."""
    address: Hex | None
    """The register's address in bytes. None for the header, and for fixed-width instructions."""
    lsb: int
    """The lowest bit."""
    width: int
    """How many bits. The range is only as wide as the data shows."""
    parameter: str | None
    """Set when the bits are that parameter itself, or it less one, or a code for it."""
    formula: str
    """What the bits hold."""
    support: int
    """How many probes agree."""
    rivals: tuple[str, ...]
    """Other formulas that fit as well. `coincidence` marks thin evidence."""
    held_out: int
    """How many of the probes that agree played no part in fixing the formula's constants."""
    condition: str | None
    """The values of a category for which it holds, if not for all."""
    roles: tuple[str, ...]
    """The roles that the tensors' sizes and strides allow. A claim in doubt lists them as rivals too."""
    reset: Hex | None
    """The register's value in the probes that leave it out."""
    next_probe: str | None
    """Parameters that would part the formula from its rivals, as a JSON object."""
    header_word: int | None
    """The word's position, if the bits are in the task's header."""
    location: str
    """The register or header word and the bits, as text."""
    evidence: Evidence = "inferred"

    @classmethod
    def of(cls, claim: "Claim", reset: int | None = None) -> "InferredField":
        from anefw_infer.bits import bits_text

        location, in_task = claim.location, not claim.instructions
        return cls(
            task=claim.task if in_task else None,
            address=location.address if in_task and not location.in_header else None,
            lsb=claim.lsb,
            width=claim.width,
            parameter=claim.parameter,
            formula=claim.formula,
            support=claim.support,
            rivals=claim.rivals,
            held_out=claim.held_out,
            condition=claim.condition or None,
            roles=claim.roles,
            reset=reset,
            next_probe=json.dumps(claim.next_probes[0]) if claim.next_probes else None,
            header_word=location.address // 4 if location.in_header else None,
            location=f"{location if in_task else ''}[{bits_text(claim.lsb, claim.width)}]",
        )


class InferenceAnalyzer(CorpusAnalyzer):
    name = "infer"
    produces = (InferredFormat, InferredField)
    queries = (
        Query(
            "inferred-doubts",
            "Which inferred fields have rivals, and which probe would decide?",
            "SELECT generation, task, location, formula, rivals, next_probe FROM inferred_fields"
            " WHERE rivals != '[]' ORDER BY generation, task, address, lsb",
        ),
    )

    def accepts(self, generation: str, specs: Specs) -> bool:
        # Streams of no known generation may be of several chips.
        return generation != "unknown" and generation not in specs.described

    def analyze(self, corpus: Corpus) -> Iterator[Finding]:
        images = [image for image in corpus.images("program") if isinstance(image, ProgramImage)]
        if not images:
            return
        from anefw_infer.inference import infer
        from anefw_infer.probes import Probe

        result = infer([Probe.of(image.source.name, image) for image in images])
        if result is None:
            yield InferredFormat(format="no format found", streams=len(images), decoded=0)
            return
        yield InferredFormat(
            format=result.summary,
            streams=len(images),
            decoded=len(result.probes),
            rivals=result.rivals,
            spec=result.spec(corpus.generation),
        )
        yield from (InferredField.of(claim, result.reset(claim)) for claim in result.claims)


class ResetAnalyzer(CorpusAnalyzer):
    name = "resets"
    produces = (ResetValue,)

    def accepts(self, generation: str, specs: Specs) -> bool:
        return generation in specs.generations

    def analyze(self, corpus: Corpus) -> Iterator[Finding]:
        """It reads no program if the decoder has met no task that needs a reset value."""
        if not corpus.query(_LACKING):
            return
        images = (image for image in corpus.images("program") if isinstance(image, ProgramImage) and image.stream)
        programs = [image.program for image in images if not image.synthetic]
        yield from propose_resets(corpus.specs[corpus.generation], programs, written_words(programs))
