"""Large inputs: a program of heavy weights, a program of very many tasks, and archives whose members fail.

Time is CPU time, and memory is the peak of the largest process. Both are counted beyond start-up, which is what the
same command takes on a tiny input of the same kind.
"""

import argparse
import io
import multiprocessing
import sys
import tarfile
import tempfile
import zipfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from common import ANEFW, CORPUS_PROGRAM, Cost, full_size_program, report, run, varied_program

import anefw

GROWTH = 4
"""The large input is this many times the small one."""
SLACK = 1.4
"""Linear work may grow by this much more: caches hold less of a large job, and a B-tree is a level deeper."""


def make_apart(make: Callable[..., None], *arguments: Any) -> None:
    """In a process of its own, since a child's peak memory starts from its parent's."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        pool.submit(make, *arguments).result()


def make_heavy(path: Path, side: int) -> None:
    import numpy as np

    from anefw_compile import Builder

    builder = Builder("h13")
    weights = (np.random.default_rng(0).standard_normal((side, side), np.float32) / 50).astype(np.float16)
    anefw.save(builder.build(y=builder.linear(builder.input("x", (1, side)), weights)), path)


def make_long(path: Path, tasks: int) -> None:
    # Not marked as synthetic, so that the manual also pools its registers on the chip's pages.
    anefw.save(varied_program(full_size_program(), tasks), path)


def make_archive(path: Path, members: int) -> None:
    """Half of the members are cut short. The others are copies of one file, and distinct files of no known format."""
    program = CORPUS_PROGRAM.read_bytes()
    kinds = ((".hwx", program[:40]), (".txt", b"a copy"), (".hwx", program[:400]), (".txt", None))
    files = {f"{n}{kinds[n % 4][0]}": kinds[n % 4][1] or b"%d" % n for n in range(members)}
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w") as archive:
            for name, data in files.items():
                archive.writestr(name, data)
        return
    with tarfile.open(path, "w:gz") as tar:
        for name, data in files.items():
            header = tarfile.TarInfo(name)
            header.size = len(data)
            tar.addfile(header, io.BytesIO(data))


def analyze(path: Path, status: int = 0) -> Cost:
    return run([ANEFW, "analyze", path, "--db", f"{path}.db", "--force", "-j", "1"], status)


def check_growth(what: str, start: float, small: float, large: float) -> bool:
    ratio, most = (large - start) / (small - start), GROWTH * SLACK
    return report(f"{what}, for {GROWTH} times the job", f"{ratio:.1f}x", f"<= {most:.1f}x", ratio <= most)


def check_costs(what: str, start: Cost, small: Cost, large: Cost) -> list[bool]:
    print(f"{what}: {large.cpu_seconds:.1f} s and {large.peak_megabytes:.0f} MB", end="; ")
    print(f"start-up is {start.cpu_seconds:.1f} s and {start.peak_megabytes:.0f} MB")
    return [
        check_growth(f"{what}: time", start.cpu_seconds, small.cpu_seconds, large.cpu_seconds),
        check_growth(f"{what}: memory", start.peak_megabytes, small.peak_megabytes, large.peak_megabytes),
    ]


def heavy_program(folder: Path, side: int) -> list[bool]:
    tiny, heavy = folder / "tiny.hwx", folder / "heavy.hwx"
    make_apart(make_heavy, tiny, 64)
    make_apart(make_heavy, heavy, side)
    analyze(tiny)  # The first run may compile the emulator's kernel.
    start, peak = analyze(tiny).peak_megabytes, analyze(heavy).peak_megabytes
    covered = "SELECT ran, (SELECT sum(count) FROM weight_statistics) AS weights FROM emulations"
    assert anefw.query(covered, db=f"{heavy}.db") == [{"ran": 1, "weights": side * side}]
    size = heavy.stat().st_size / 1e6
    print(f"analyze of {size:.0f} MB: {peak:.0f} MB; start-up is {start:.0f} MB")
    ratio = (peak - start) / size
    return [report("analyze: memory, against the program's size", f"{ratio:.1f}x", "< 3x", ratio < 3)]


def long_program(folder: Path, tasks: int) -> list[bool]:
    analyses, manuals = [], []
    for count in (10, tasks // GROWTH, tasks):
        path, site = folder / f"{count}.hwx", folder / f"{count}-manual"
        make_apart(make_long, path, count)
        analyses.append(analyze(path))
        manuals.append(run([ANEFW, "report", "--db", f"{path}.db", "-o", site]))
    size = sum(file.stat().st_size for file in site.rglob("*") if file.is_file()) / 1e6
    return [
        *check_costs(f"analyze of {tasks:,} tasks", *analyses),
        *check_costs(f"report of {tasks:,} tasks", *manuals),
        report("the manual's size", f"{size:.0f} MB", "< 30 MB", size < 30),
    ]


def failing_archives(folder: Path, members: int) -> list[bool]:
    met = []
    for suffix in (".zip", ".tar.gz"):
        seconds = []
        for count in (4, members // GROWTH, members):
            path = folder / f"{count}{suffix}"
            make_archive(path, count)
            seconds.append(analyze(path, status=1).cpu_seconds)
            assert len(anefw.query("SELECT path FROM errors", db=f"{path}.db")) == count // 2
        met.append(check_growth(f"a {suffix} of {members:,} members: time", *seconds))
    return met


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=8192, help="of the heavy program's square of weights; 0 skips it")
    parser.add_argument("--tasks", type=int, default=200_000, help="of the long program; 0 skips it")
    parser.add_argument("--members", type=int, default=32_000, help="of each archive; 0 skips them")
    arguments = parser.parse_args()
    parts = ((heavy_program, arguments.side), (long_program, arguments.tasks), (failing_archives, arguments.members))
    with tempfile.TemporaryDirectory() as folder:
        met = [one for measure, size in parts if size for one in measure(Path(folder), size)]
    return all(met)


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
