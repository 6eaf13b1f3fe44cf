"""Report the calls and the pointers that the whole image does not settle."""

from collections.abc import Iterator, Sequence

from anefw import AnalysisGap
from anefw_symbolic.mmio.devices import Devices, Reach
from anefw_symbolic.mmio.origins import Origins
from anefw_symbolic.mmio.survey import Survey


def open_questions(
    surveys: Sequence[Survey], origins: Origins, devices: Devices, reached: Sequence[Reach]
) -> Iterator[AnalysisGap]:
    names = {survey.function.address: survey.function.name for survey in surveys}
    for survey in surveys:
        for call in {call.site: call for call in survey.flows.indirect}.values():
            if not origins.is_resolved(survey.function.address, call):
                through = " or ".join(dict.fromkeys(map(str, call.targets)))
                detail = f"the callee is not known: {through or 'a computed address'}"
                yield AnalysisGap(function=survey.function.name, address=call.site, cause="call", detail=detail)
    # Each instruction is reported once. Where it lies in a callee, that function reports it.
    settled = {reach.site.instruction for reach in reached}
    for use in devices.undecided():
        sites = sorted({site.address for site in use.sites if not site.is_call} - settled)
        settled.update(sites)
        if sites:
            yield AnalysisGap(
                function=names[use.function],
                address=sites[0],
                size=4 * len(sites),
                cause="unclassified",
                detail=f"{use.pointer.path} may point to a device or to memory",
            )
