"""Keep a failure inside the function in which it happens."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from anefw.model.functions import AnalysisGap

_LONGEST_MESSAGE = 200


@contextmanager
def contained(
    report: Callable[[AnalysisGap], object], *, function: str, address: int, size: int, lost: str
) -> Iterator[None]:
    """An error within ends the block, and is reported as a gap. `lost` says what is then missing."""
    try:
        yield
    except Exception as error:  # Real code finds the corners of lifters and solvers, which raise errors of every kind.
        cause = f"{type(error).__name__}: {error}"[:_LONGEST_MESSAGE]
        report(
            AnalysisGap(
                function=function,
                address=address,
                size=size,
                cause="failed",
                detail=f"{lost} may be missing ({cause})",
            )
        )
