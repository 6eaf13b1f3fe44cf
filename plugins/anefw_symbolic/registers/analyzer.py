"""The corpus analyzer that turns accesses into register maps, and the questions that people ask of code."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Any

from anefw import Corpus, CorpusAnalyzer, Finding, MmioAccess, MmioCall, MmioPoll, Query
from anefw.code import Note, Notes
from anefw_symbolic.deep import PATHS
from anefw_symbolic.registers.findings import MmioField, MmioRegister

_REGISTER_MAP = f"""
    SELECT path, device, offset, name, width, access, strides, counts, fields, values_written, polled, basis
    FROM mmio_registers JOIN {PATHS} USING (image) ORDER BY path, device, offset"""

_NOT_ANALYSED = f"""
    SELECT path, function, address, cause, detail FROM analysis_gaps JOIN {PATHS} USING (image)
    UNION ALL SELECT path, NULL, NULL, 'failed', analyzer || ': ' || error FROM runs JOIN {PATHS} USING (image)
        WHERE error IS NOT NULL
    UNION ALL SELECT path, NULL, NULL, rule, message FROM lints JOIN {PATHS} USING (image)
        WHERE rule IN ('background', 'encrypted', 'not-arm64', 'unapplied-relocation')
    UNION ALL SELECT path, NULL, NULL, 'skipped', 'in the background of a collection, or not asked for'
        FROM {PATHS} WHERE image IN (SELECT image FROM images WHERE kind = 'code')
        AND image NOT IN (SELECT image FROM runs WHERE analyzer = 'symbolic')
        AND image NOT IN (SELECT image FROM lints WHERE rule = 'not-arm64')
    ORDER BY 1, 3"""

_COVERAGE = f"""
    SELECT path, total AS bytes, round(1.0 * analysed / total, 3) AS analysed, round(1.0 * data / total, 3) AS data,
        round(1.0 * padding / total, 3) AS padding, round(1.0 * gaps / total, 3) AS gaps
    FROM (SELECT image, sum(analysed) AS analysed, sum(data) AS data, sum(padding) AS padding, sum(gaps) AS gaps,
        sum(analysed + data + padding + gaps) AS total FROM code_coverage GROUP BY image)
    JOIN {PATHS} USING (image) ORDER BY path"""

_UNPLACED = f"""
    SELECT path, function, address, direction, base FROM mmio_accesses a JOIN {PATHS} USING (image)
    WHERE offset IS NULL AND table_offsets = '[]' AND candidate_offsets = '[]' ORDER BY path, address"""


@dataclass(frozen=True)
class RegisterAnalyzer(CorpusAnalyzer):
    name = "registers"
    version = 5
    requires = (MmioAccess, MmioCall, MmioPoll)
    produces = (MmioRegister, MmioField)
    queries = (
        Query("register-map", "Which registers does each driver or firmware use? :file narrows it", _REGISTER_MAP),
        Query("not-analysed", "Which code was skipped or cut short? :file narrows it", _NOT_ANALYSED),
        Query("code-coverage", "What share of each image's code is analysed, data, padding or gaps?", _COVERAGE),
        Query("unplaced-accesses", "Which accesses have no known offset, and so no register?", _UNPLACED),
    )

    def analyze(self, corpus: Corpus) -> Iterator[Finding]:
        from anefw_symbolic.mmio.noted import judged
        from anefw_symbolic.registers.noted import with_notes
        from anefw_symbolic.registers.rows import candidate_specs, register_rows

        images = """SELECT DISTINCT image FROM images WHERE generation = :generation AND kind = 'code'
            AND image IN (SELECT image FROM mmio_accesses UNION SELECT image FROM mmio_calls) ORDER BY image"""
        for image in (row["image"] for row in corpus.query(images)):
            accesses = [*_findings(corpus, MmioAccess, image), *_findings(corpus, MmioCall, image)]
            notes = Notes(tuple(_findings(corpus, Note, image)))
            if notes:  # The survey has heeded them, unlike the emulator and a trace.
                seen = judged([access for access in accesses if access.origin != "symbolic"], notes)
                accesses = [access for access in accesses if access.origin == "symbolic"]
                accesses += [access for access in seen if isinstance(access, MmioAccess)]
            polls = {(poll.address, poll.instruction) for poll in _findings(corpus, MmioPoll, image)}
            rows = register_rows(image, accesses, polls, candidate_specs(corpus.generation, corpus.specs))
            yield from with_notes(rows, notes) if notes else rows


def _findings(corpus: Corpus, kind: type[Any], image: str) -> Iterator[Any]:
    lists = {field.name for field in fields(kind) if field.default == ()}
    columns = ", ".join(f'"{field.name}"' for field in fields(kind))
    for row in corpus.query(f"SELECT {columns} FROM {kind.view} WHERE image = :image ORDER BY address", image=image):
        yield kind(**row | {name: tuple(json.loads(row[name] or "[]")) for name in lists})
