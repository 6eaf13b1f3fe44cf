"""Roll unrolled loops back into arrays.

write(0x20, 0); write(0x24, 0); write(0x28, 0); write(0x2c, 0)     is one array at 0x20, with stride 4 and count 4
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise

from anefw_symbolic.mmio.survey import Site

# Three neighbouring registers are often written alike without being an array.
_MIN_ROUNDS = 4
# In accesses. Compilers do not unroll larger bodies.
_MAX_BODY = 8


def roll_up(sites: Iterable[Site]) -> None:
    """Give the sites of each unrolled loop the offset of their first round, a stride, and an `element`."""
    runs: dict[object, list[Site]] = defaultdict(list)
    for site in sorted(sites, key=lambda site: site.address):
        if len(site.targets) == 1 and site.targets[0].offset is not None:
            runs[site.block, site.targets[0].base].append(site)
    for run in runs.values():
        first = 0
        while first + _MIN_ROUNDS <= len(run):
            rounds, body = max((_rounds(run, first, body), -body) for body in range(1, _MAX_BODY + 1))
            if rounds < _MIN_ROUNDS:
                first += 1
                continue
            end = first + rounds * -body
            for lane in range(first, first - body):
                _make_array(run[lane:end:-body])
            first = end


def _rounds(run: Sequence[Site], first: int, body: int) -> int:
    """How often the `body` sites from `first` repeat, each moving on by its own fixed step."""
    lanes = [run[lane::body] for lane in range(first, first + body)]
    return min(_regular_length(lane) for lane in lanes)


def _regular_length(lane: Sequence[Site]) -> int:
    expected = _step(lane[0], lane[1]) if len(lane) > 1 else None
    if expected is None:
        return 0
    return next((n for n, (a, b) in enumerate(pairwise(lane), 1) if _step(a, b) != expected), len(lane))


def _step(a: Site, b: Site) -> tuple[int, object] | None:
    """How the offset and the data move. Neighbouring registers with unrelated data are not a loop."""
    before, after = a.targets[0], b.targets[0]
    assert before.offset is not None and after.offset is not None
    if (a.is_write, a.width, before.strides) != (
        b.is_write,
        b.width,
        after.strides,
    ) or after.offset <= before.offset:
        return None
    distance = after.offset - before.offset
    if a.value is not None and b.value is not None:
        return distance, b.value - a.value
    if a.copied_from is not None and b.copied_from is not None:
        return distance, ("copied", b.copied_from - a.copied_from)
    if (a.change, a.tested) == (b.change, b.tested) and (a.change or a.feeds_change):
        return distance, a.change
    return None


def _make_array(lane: Sequence[Site]) -> None:
    first, second = lane[0].targets[0], lane[1].targets[0]
    assert first.offset is not None and second.offset is not None
    array = first._replace(strides=tuple(sorted({*first.strides, second.offset - first.offset})))
    for element, site in enumerate(lane):
        site.targets, site.element = (array,), element
        site.counts[second.offset - first.offset] = len(lane)
