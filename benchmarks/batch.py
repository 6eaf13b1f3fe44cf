"""`analyze` on 1,000 and 10,000 distinct programs: time, memory, workers, re-runs and queries."""

import argparse
import sys
import tempfile
import time
from pathlib import Path

from common import ANEFW, Cost, full_size_program, report, run, varied_program

import anefw

TASKS = 10
PEER_SAMPLE = 100
PARAMETERS = {"field": {"role": "input.width"}, "explain": {"file": "/17.hwx"}}


def make_programs(folder: Path, count: int) -> None:
    environment, template = anefw.Environment(), full_size_program()
    for number in range(count):
        path = folder / ("small" if number < count // 10 else "rest") / f"{number}.hwx"
        path.parent.mkdir(exist_ok=True)
        anefw.save(varied_program(template, TASKS, seed=number), path, environment=environment)
        # Real programs have Apple's banner, and so count as evidence in the named queries.
        path.write_bytes(path.read_bytes().replace(b"anefw ", b"other "))


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", type=Path, required=True, help="the path of allbilly/ane's hwx_parsing.py")
    parser.add_argument("--programs", type=int, default=10_000)
    parser.add_argument("--only", default="decode", help="the plugins to run, or an empty string for all")
    arguments = parser.parse_args()
    count = arguments.programs
    with tempfile.TemporaryDirectory() as scratch:
        inputs, db = Path(scratch, "in"), Path(scratch, "large.db")
        inputs.mkdir()
        make_programs(inputs, count)

        def analyze(folder: Path, database: Path, jobs: int) -> Cost:
            chosen = ["--only", arguments.only] if arguments.only else []
            return run([ANEFW, "analyze", folder, "--db", database, "--jobs", jobs, *chosen])

        small = analyze(inputs / "small", Path(scratch, "small.db"), 2)
        large, again = analyze(inputs, db, 2), analyze(inputs, db, 2)
        alone = analyze(inputs, Path(scratch, "alone.db"), 1)
        sample = sorted((inputs / "small").iterdir())[:PEER_SAMPLE]
        peer = sum(run([sys.executable, arguments.peer, path]).seconds for path in sample) / len(sample) * count
        assert anefw.query("SELECT count(*) AS n FROM tasks", db=db) == [{"n": count * TASKS}]
        queries = query_seconds(db)
        megabytes = db.stat().st_size / 1e6
    print(
        f"{count} programs: {large.seconds:.1f} s, {large.cpu_seconds:.1f} s of CPU, {megabytes:.0f} MB of database\n"
    )
    growth, memory = large.seconds / small.seconds, large.peak_megabytes / small.peak_megabytes
    speedup, share, slowest = (
        alone.seconds / large.seconds,
        again.seconds / large.seconds,
        max(queries, key=queries.__getitem__),
    )
    query_share = queries[slowest] / large.seconds
    return all(
        [
            report("time for ten times the programs", f"{growth:.1f}x", "<= 10x", growth <= 10),
            report("peak memory for ten times the programs", f"{memory:.2f}x", "<= 1.2x", memory <= 1.2),
            report("two workers, against one", f"{speedup:.2f}x", ">= 1.6x", speedup >= 1.6),
            report("an unchanged re-run, of the first", f"{share:.1%}", "< 5%", share < 0.05),
            report(
                "against the peer, run once for each file",
                f"{peer / large.seconds:.1f}x",
                ">= 10x",
                peer >= 10 * large.seconds,
            ),
            report(
                f"the slowest named query ({slowest}), of the first run",
                f"{query_share:.2%}",
                "< 1%",
                query_share < 0.01,
            ),
        ]
    )


def query_seconds(db: Path) -> dict[str, float]:
    from anefw.kb.query import named_queries

    environment, seconds = anefw.Environment(), {}
    for name in named_queries(environment):
        started = time.perf_counter()
        anefw.query(name, PARAMETERS.get(name), db=db, environment=environment)
        seconds[name] = time.perf_counter() - started
    print("queries:", ", ".join(f"{name} {taken:.2f} s" for name, taken in seconds.items()))
    return seconds


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
