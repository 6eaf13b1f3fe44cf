"""Infer each generation's grammar from the bytes of its real streams: all, some, and with odd files among them.

Run: python benchmarks/grammars.py [PART...] [GENERATION...], where a part is `subsets`, `noise`, `strangers`,
`known` or `refusals`. The answers are the real specs'.
"""

import lzma
import random
import struct
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from common import report

import anefw
from anefw_infer.grammar.choice import Decoded, choose_grammar
from anefw_infer.inference import infer
from anefw_infer.probes import Probe

SHARED = Path(__file__).resolve().parents[2] / "shared"
FOLDERS = ("samples/probes", "samples/programs", "samples/kernels", "field/programs", "trials/programs")
GENERATIONS = ("h13", "h14", "h15", "h16", "h17", "h18")
ALIKE = {"h16", "h17"}
"""These write the same registers in the same way, so their bytes do not tell them apart."""
TEXT = Path(__file__).read_bytes()

Streams = Mapping[str, Sequence[Probe]]


class Outcome(NamedTuple):
    right: int
    """The true streams that are decoded to their real writes and slots."""
    set_aside: int
    """The true streams that are named as misfits."""
    named: int
    """The odd files that are."""
    seconds: float


def real_streams(shared: Path) -> Streams:
    """Each generation's, with the tasks that its spec gives."""
    streams = defaultdict(list)
    for name, image in anefw.load_all([shared / folder for folder in FOLDERS]):
        if isinstance(image, anefw.ProgramImage):
            streams[image.generation].append(Probe.of(name, image))
    return streams


def count_right(decoded: Decoded | None, true: Sequence[Probe]) -> int:
    def meaning(probe: Probe) -> list[object]:
        return [(list(task.writes), task.layout.slots) for task in probe.tasks]

    found = {probe.name: meaning(probe) for probe in decoded.probes} if decoded else {}
    return sum(found.get(probe.name) == meaning(probe) for probe in true)


def outcome(true: Sequence[Probe], odd: Sequence[Probe] = ()) -> Outcome:
    started = time.process_time()
    decoded = choose_grammar([probe.with_tasks(()) for probe in (*true, *odd)])
    seconds = time.process_time() - started
    misfits = dict(decoded.misfits) if decoded else {}
    set_aside, named = (sum(probe.name in misfits for probe in some) for some in (true, odd))
    return Outcome(count_right(decoded, true), set_aside, named, seconds)


def without_a_tenth(probes: Sequence[Probe], draw: random.Random) -> tuple[list[Probe], list[Probe]]:
    """The streams that stay, and those that are taken out."""
    shuffled = draw.sample(probes, len(probes))
    tenth = max(round(len(probes) / 10), 1)
    return shuffled[tenth:], shuffled[:tenth]


def text(size: int, draw: random.Random) -> bytes:
    start = draw.randrange(len(TEXT))
    return (TEXT * (size // len(TEXT) + 2))[start : start + size]


def truncated(probe: Probe, draw: random.Random) -> bytes:
    """Cut inside a task, since whole tasks that state their own sizes are a true stream."""
    task = draw.choice(probe.tasks)
    return probe.data[: task.offset + draw.randrange(4, task.size, 4)]


NOISES: Mapping[str, Callable[[Probe, random.Random], bytes]] = {
    "random bytes": lambda probe, draw: draw.randbytes(len(probe.data)),
    "text": lambda probe, draw: text(len(probe.data), draw),
    "zeros": lambda probe, _: bytes(len(probe.data)),
    "truncated streams": truncated,
}


def judged(what: str, found: Outcome, true: int, odd: int = 0, hidden: bool = False) -> bool:
    """Odd files that are `hidden` cannot be named."""
    figure = f"{found.right}/{true}" + (f", {found.named}/{odd}" if odd else "")
    met = found.right >= 0.98 * true and not found.set_aside and (hidden or found.named == odd) and found.seconds < 20
    return report(f"{what}, in {found.seconds:.0f} s", figure, "98%, all" if odd else "98%", met)


def subsets(generation: str, streams: Streams) -> Iterator[bool]:
    every = streams[generation]
    probes = [probe for probe in every if "samples/probes" in probe.name]
    chosen = {
        "all": every,
        "Apple's own": [probe for probe in every if "derived" not in probe.name],
        "probes": probes,
        "probes and ResNet-50": [*probes, *(probe for probe in every if "resnet50" in probe.name)],
        "real programs": [probe for probe in every if probe not in probes],
        **{f"half {seed}": random.Random(seed).sample(every, (len(every) + 1) // 2) for seed in range(4)},
    }
    done = []
    for what, some in chosen.items():
        if len(some) >= 4 and some not in done:
            done.append(some)
            yield judged(f"{generation}: {what}", outcome(some), len(some))


def noise(generation: str, streams: Streams) -> Iterator[bool]:
    for what, make in NOISES.items():
        draw = random.Random(f"{generation} {what}")
        true, replaced = without_a_tenth(streams[generation], draw)
        odd = [replace(probe, data=make(probe, draw)) for probe in replaced]
        yield judged(f"{generation} with {what}", outcome(true, odd), len(true), len(odd))


def strangers(generation: str, streams: Streams) -> Iterator[bool]:
    for other in (name for name in GENERATIONS if name != generation):
        draw = random.Random(f"{generation} {other}")
        true, replaced = without_a_tenth(streams[generation], draw)
        odd = draw.sample(streams[other], min(len(replaced), len(streams[other])))
        hidden = {generation, other} == ALIKE
        yield judged(f"{generation} with {other}", outcome(true, odd), len(true), len(odd), hidden)


def known(generation: str, streams: Streams) -> Iterator[bool]:
    """Each stream alone, with every generation's grammar to choose from."""
    specs = anefw.Environment().specs
    grammars = [specs[name].grammar for name in GENERATIONS]
    every = streams[generation]
    right = sum(count_right(choose_grammar([probe], grammars), [probe]) for probe in every)
    yield report(f"{generation}: one stream, among known grammars", f"{right}/{len(every)}", "all", right == len(every))


def formless(streams: Streams) -> dict[str, list[bytes]]:
    """Sets of files that have no one format of tasks or of instructions."""
    draw = random.Random(0)
    sizes = [4 * draw.randrange(60, 600) for _ in range(30)]

    def numbers(code: str, make: Callable[[], float]) -> list[bytes]:
        return [struct.pack(f"<{size}{code}", *(make() for _ in range(size))) for size in sizes]

    def shuffled(data: bytes) -> bytes:
        words = [data[start : start + 4] for start in range(0, len(data), 4)]
        return b"".join(draw.sample(words, len(words)))

    return {
        "random bytes": [draw.randbytes(size) for size in sizes],
        "zeros": [bytes(size) for size in sizes],
        "text": [text(size, draw) for size in sizes],
        "UTF-16 text": [text(size, draw).decode().encode("utf-16-le") for size in sizes],
        "lines of one length": [b"".join(b"%07x\n" % draw.getrandbits(26) for _ in range(size)) for size in sizes],
        "compressed text": [lzma.compress(text(size, draw)) for size in sizes],
        "fp16 weights": numbers("e", lambda: draw.gauss(0, 0.05)),
        "fp32 weights": numbers("f", lambda: draw.gauss(0, 0.05)),
        "fp32 weights of five values": numbers("f", lambda: 0.0137 * draw.randint(-2, 2)),
        "small integers": numbers("i", lambda: round(draw.gauss(0, 300))),
        "arm64 drivers": [path.read_bytes() for path in sorted((SHARED / "samples" / "drivers").glob("*.ko"))],
        "arm64 firmware": [(SHARED / "trials" / "code" / "optee-qemu.bin").read_bytes()[: 1 << 16]],
        **{f"{name}, words shuffled": [shuffled(probe.data) for probe in streams[name]] for name in ("h13", "h16")},
        "h14, cut at both ends": [probe.data[4:-8] for probe in streams["h14"]],
        "three generations in equal parts": [p.data for name in ("h13", "h14", "h18") for p in streams[name][:11]],
    }


def refusals(streams: Streams) -> Iterator[bool]:
    for what, files in formless(streams).items():
        started = time.process_time()
        found = infer([Probe(str(number), data, {}) for number, data in enumerate(files)])
        seconds = time.process_time() - started
        yield report(f"{what}, in {seconds:.0f} s", found.summary if found else "refused", "refused", found is None)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (subsets, noise, strangers, known)}
    asked = [name for name in sys.argv[1:] if name not in GENERATIONS] or [*parts, "refusals"]
    generations = [name for name in sys.argv[1:] if name in GENERATIONS] or GENERATIONS
    real = real_streams(SHARED)
    met = [met for name in parts if name in asked for each in generations for met in parts[name](each, real)]
    if "refusals" in asked:
        met += refusals(real)
    sys.exit(not all(met))
