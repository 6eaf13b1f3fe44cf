"""The `emulate` and `weights` analyzers. Their work is in survey.py, which imports numpy."""

from collections.abc import Iterator
from dataclasses import dataclass

from anefw import Analyzer, Context, Finding, Image, Lint, ProgramImage, Query
from anefw_emulate.program.findings import Emulation, EmulationHazard, LookupTable, TableCurve, WeightStatistics


@dataclass(frozen=True)
class EmulateAnalyzer(Analyzer):
    name = "emulate"
    version = 4
    produces = (Emulation, EmulationHazard)
    queries = (
        Query(
            "probe-outputs",
            "Do the generations compute the same for each probe? A probe's weights may differ between them",
            """SELECT probe, group_concat(DISTINCT p.generation) AS generations,
                count(DISTINCT output_sha256) = 1 AS same
            FROM probes p JOIN emulations USING (image) WHERE ran
            GROUP BY probe HAVING count(DISTINCT p.generation) > 1 ORDER BY same, probe""",
        ),
    )

    budget: int = 250_000_000
    """The most steps that a run may take."""
    seed: int = 0

    def accepts(self, image: Image) -> bool:
        return isinstance(image, ProgramImage)

    def analyze(self, image: ProgramImage, context: Context) -> Iterator[Finding]:
        from anefw_emulate.program.survey import survey_run

        if image.stream is None:
            yield Emulation(ran=False, outcome="refused", detail=image.why_undecoded(), seed=self.seed, steps=None)
        else:
            yield from survey_run(image.program, self.seed, self.budget)


@dataclass(frozen=True)
class WeightsAnalyzer(Analyzer):
    name = "weights"
    version = 3
    produces = (LookupTable, TableCurve, WeightStatistics, Lint)

    budget: int = 250_000_000
    """The most steps that reading a program's constants may take."""

    def accepts(self, image: Image) -> bool:
        return isinstance(image, ProgramImage) and image.stream is not None and any(b.data for b in image.buffers)

    def analyze(self, image: ProgramImage, context: Context) -> Iterator[Finding]:
        from anefw_emulate.program.survey import survey_constants

        return survey_constants(image.program, self.budget)
