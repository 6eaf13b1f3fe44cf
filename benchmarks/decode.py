"""Decoding and `analyze` on a 20,000-task program, beside allbilly/ane's hwx_parsing.py."""

import argparse
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from operator import attrgetter
from pathlib import Path

from common import ANEFW, CORPUS_PROGRAM, Cost, full_size_program, report, run, varied_program

import anefw
from anefw import isa

SMALL, LARGE = 2_000, 20_000
VIDEO_SHAPE = "1,64,1080,1920"


def decode_seconds(program: isa.Program) -> float:
    data = isa.encode(program.stream)
    started = time.process_time()
    stream = isa.decode(data, program.spec)
    seconds = time.process_time() - started
    assert [task.values for task in stream.tasks] == [task.values for task in program.tasks]
    return seconds


def analyze(path: Path, tasks: int) -> Cost:
    database = path.with_suffix(".db")
    database.unlink(missing_ok=True)
    cost = run([ANEFW, "analyze", path, "--db", database, "--only", "decode"])
    lifted = anefw.query("SELECT count(*) AS n FROM operations WHERE kind != 'unknown'", db=database)
    assert lifted == [{"n": tasks}], lifted
    return cost


def video_layers(folder: Path) -> bool:
    path = folder / "video.hwx"
    run([ANEFW, "compile", "relu", "--shape", VIDEO_SHAPE, "--generation", "m1", "-o", path])
    memory = run([ANEFW, "explain", path, "--layers"]).peak_megabytes
    return report(f"the layers of a {VIDEO_SHAPE} task, peak memory", f"{memory:.0f} MB", "< 200 MB", memory < 200)


def beside_release(path: Path, release: Path, repeat: int) -> Iterator[bool]:
    """With all analyzers. The two take turns, since a shared machine's speed drifts."""
    database = path.with_suffix(".db")

    def cpu_seconds(prefix: list[str], jobs: int) -> float:
        database.unlink(missing_ok=True)
        return run([*prefix, ANEFW, "analyze", path, "--db", database, "--jobs", jobs]).cpu_seconds

    from_release = ["env", f"PYTHONPATH={release}:{release / 'plugins'}"]
    for jobs in (1, 2):
        share = statistics.median(cpu_seconds([], jobs) / cpu_seconds(from_release, jobs) for _ in range(repeat))
        yield report(f"all analyzers with --jobs {jobs}, of the release's time", f"{share:.2f}", "<= 0.5", share <= 0.5)


def info_ratio(path: Path) -> float:
    pairs = [(run([ANEFW, "info", path]).seconds, run([sys.executable, "-c", "pass"]).seconds) for _ in range(15)]
    return statistics.median(info for info, _ in pairs) / statistics.median(empty for _, empty in pairs)


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", type=Path, required=True, help="the path of hwx_parsing.py")
    parser.add_argument("--template", type=Path, help="an H13 program whose tasks to repeat, instead of the corpus's")
    parser.add_argument("--release", type=Path, help="a checkout of f7729a5, to time all analyzers beside")
    parser.add_argument("--repeat", type=int, default=3, help="each time is the best of this many")
    arguments = parser.parse_args()
    template = anefw.load_program(arguments.template) if arguments.template else full_size_program()
    rounds = range(arguments.repeat)
    with tempfile.TemporaryDirectory() as folder:
        results = [video_layers(Path(folder))]  # First, since a child's peak memory is at least its parent's.
        paths = {count: Path(folder, f"{count}.hwx") for count in (SMALL, LARGE)}
        for count, path in paths.items():
            anefw.save(varied_program(template, count), path)
        peer = min(run([sys.executable, arguments.peer, paths[LARGE]]).cpu_seconds for _ in rounds)
        small, large = (
            min((analyze(path, count) for _ in rounds), key=attrgetter("cpu_seconds")) for count, path in paths.items()
        )
        if arguments.release:
            results += beside_release(paths[LARGE], arguments.release, arguments.repeat)
        program = anefw.load_program(paths[LARGE])
    assert len({task.values for task in program.tasks}) == LARGE
    decoding = min(decode_seconds(program) for _ in rounds)
    print(f"{LARGE} tasks of {len(program.tasks[0].values)} writes. Tasks a second:")
    print(f"peer {LARGE / peer:.0f}, decode {LARGE / decoding:.0f}, analyze {LARGE / large.cpu_seconds:.0f}\n")
    growth, memory = large.cpu_seconds / small.cpu_seconds, large.peak_megabytes
    speedup = peer / large.cpu_seconds
    results += [
        report("decoding, against the peer", f"{peer / decoding:.0f}x", ">= 50x", peer / decoding >= 50),
        report("analyze, against the peer", f"{speedup:.1f}x", ">= 8x", speedup >= 8),
        report("analyze, peak memory of a process", f"{memory:.0f} MB", "< 500 MB", memory < 500),
        report("analyze, time for ten times the tasks", f"{growth:.1f}x", "<= 10x", growth <= 10),
    ]
    for name in ("gated_conv.hwx", "gated_conv.ane", "difference.td"):
        ratio = info_ratio(CORPUS_PROGRAM.with_name(name))
        results.append(report(f"info {name}, against an empty Python start", f"{ratio:.1f}x", "<= 15x", ratio <= 15))
    return all(results)


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
