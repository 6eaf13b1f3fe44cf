"""Inference as a corpus analyzer, for each generation that has no spec."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from anefw import Corpus, CorpusAnalyzer, Evidence, Finding, Hex, ProgramImage, Query
from anefw.spec import Specs

if TYPE_CHECKING:
    from anefw_infer.fields.claims import Claim


@dataclass(frozen=True, kw_only=True)
class InferredFormat(Finding):
    view = "inferred_formats"
    subject = "format"
    summary = "{format}"

    format: str
    streams: int
    decoded: int
    rivals: tuple[str, ...] = ()
    spec: str | None = None
    evidence: Evidence = "inferred"


@dataclass(frozen=True, kw_only=True)
class InferredField(Finding):
    view = "inferred_fields"
    subject = "task {task} {location}"
    summary = "{formula}"

    task: int | None
    address: Hex | None
    lsb: int
    width: int
    parameter: str | None
    formula: str
    support: int
    rivals: tuple[str, ...]
    held_out: int
    condition: str | None
    roles: tuple[str, ...]
    reset: Hex | None
    next_probe: str | None
    header_word: int | None
    location: str
    evidence: Evidence = "inferred"

    @classmethod
    def of(cls, claim: "Claim", reset: int | None = None) -> "InferredField":
        from anefw_infer.bits import bits_text

        home, in_task = claim.home, not claim.instructions
        return cls(
            task=claim.task if in_task else None,
            address=home.address if in_task and not home.in_header else None,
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
            header_word=home.address // 4 if home.in_header else None,
            location=f"{home if in_task else ''}[{bits_text(claim.lsb, claim.width)}]",
        )


class InferenceAnalyzer(CorpusAnalyzer):
    name = "infer"
    produces = (InferredFormat, InferredField)
    queries = (
        Query(
            "inferred-doubts",
            "Inferred fields that have rivals, and the probe that would decide",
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
