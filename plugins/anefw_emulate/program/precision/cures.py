"""What to do about each cause. For a model, the compiler's options are tried, and one is named only if it works."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from anefw import AnefwError

ALARM = 0.02
"""The error from which an output is off. fp16 itself gives 0.0003, and a table of 33 knots up to 0.01."""

_ON_HOST = "compute it on the host, by cutting the model with --inputs or --outputs"
_CURES = {
    "overflow": f"scale its input down by a power of two, and what follows it up; or {_ON_HOST}",
    "dropped products": "scale its input or its weights up by a power of two, and what follows it down",
    "underflow": f"scale it up by a power of two, and what follows it down; or {_ON_HOST}",
    "table": f"the function is too coarse for these values, so {_ON_HOST}",
    "cancellation": f"subtract what its terms share before they are stored in fp16; or {_ON_HOST}",
    "ill conditioning": f"fp16 has too few digits for its input; together with the layer that makes that, {_ON_HOST}",
    "many small errors": "keep more of the model on the host, by cutting it with --inputs or --outputs",
    "inputs": "shift or scale it on the host so that fp16 holds it, or start the model later with --inputs",
    "whole numbers": "fp16 holds them only up to 2048, so do their arithmetic on the host, and start with --inputs",
    "constants": f"shift or scale its constants in the model so that fp16 holds them; or {_ON_HOST}",
    "mask": f"fp16 holds it only roughly, which suits only a mask that leaves each row a score; {_ON_HOST}",
    "quantisation": "the model rounds it to 8 bits, and the chip keeps it finer; quantise only the weights",
    "unexplained": "fp16 does not account for this, so please report it as a fault in anefw",
}
_RANGE_CAUSES = ("overflow", "dropped products", "underflow")
_PAST_THE_COMPILER = ("inputs", "whole numbers", "quantisation", "unexplained")

Options = Mapping[str, Any]


def program_cure(cause: str) -> str:
    return f"compile its model with -i, or {_CURES[cause]}" if cause in _RANGE_CAUSES else _CURES[cause]


def model_cure(cause: str, options: Options, error_with: Callable[[tuple[str, ...]], float]) -> str:
    """`error_with` compiles and runs with the named options turned on."""
    if cause in _PAST_THE_COMPILER:
        return _CURES[cause]
    for names in _trials(options):
        try:
            error = error_with(names)
        except AnefwError:
            continue
        if error < ALARM:
            flags = " ".join("-i" if name == "calibrate" else "--" + name.replace("_", "-") for name in names)
            return f"compile with {flags}, which leaves an error of {error:.2g}"
    return _CURES[cause]


def _trials(options: Options) -> Iterator[tuple[str, ...]]:
    """Each option that is off, and then all of them."""
    off = tuple(name for name, is_on in options.items() if not is_on)
    yield from ((name,) for name in off)
    if len(off) > 1:
        yield off
