"""Failures, peak memory and findings on a folder of arm64 files that have no answer key. It needs Linux.

Libraries and programs drive no device, so each register that is found in one is false.
"""

import argparse
import json
import re
import struct
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from unittest.mock import patch

from common import report

import anefw
from anefw.pipeline.jobs import CorpusJob, Files, Job, Result, Worker

HOSTED, MODULE, BARE_METAL = "library or program", "kernel module", "bare metal"
MAX_MEGABYTES = 1500
MIN_SHARE_WITHOUT_REGISTERS = 0.98

# `msr vbar_el1, x0` and its kin. Only code with no system below it installs exception vectors.
SETS_VECTORS = {0xD518C000, 0xD51CC000, 0xD51EC000}
REGISTER_BITS = 0x1F

COUNTS = {
    "registers": "SELECT sha256, count(*) AS n FROM mmio_registers GROUP BY 1",
    "dispatchers": "SELECT sha256, count(DISTINCT dispatcher) AS n FROM commands GROUP BY 1",
    "senders": "SELECT sha256, count(DISTINCT sender) AS n FROM sent_fields GROUP BY 1",
    "failed gaps": "SELECT sha256, count(*) AS n FROM analysis_gaps WHERE cause = 'failed' GROUP BY 1",
}


@dataclass
class File:
    path: Path
    group: str
    failures: list[str] = field(default_factory=list)
    peak_megabytes: float = 0
    """Of a worker while it had this file, with whatever it still held from earlier ones."""
    cpu_seconds: float = 0
    counts: dict[str, int] = field(default_factory=lambda: dict.fromkeys(COUNTS, 0))


def group_of(data: bytes) -> str:
    if not data.startswith(b"\x7fELF"):
        return BARE_METAL
    if b"\0.modinfo\0" in data:
        return MODULE
    if b"\0GLIBC_2" in data:
        return HOSTED
    words = struct.unpack_from(f"<{len(data) // 4}I", data)
    return BARE_METAL if any(word & ~REGISTER_BITS in SETS_VECTORS for word in words) else HOSTED


@contextmanager
def measured_jobs(log: Path) -> Iterator[None]:
    """Workers that are forked meanwhile add a line to `log` for each job: its file, peak memory and CPU time."""
    run = Worker.run

    def measured(worker: Worker, job: Job, sent: Files | None = None) -> Result:
        Path("/proc/self/clear_refs").write_text("5")  # This resets the peak to what is resident now.
        started = time.process_time()
        result = run(worker, job, sent)
        if not isinstance(job, CorpusJob):
            kilobytes = int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
            with log.open("a") as lines:
                print(json.dumps([str(job.locator.path), kilobytes / 1e3, time.process_time() - started]), file=lines)
        return result

    log.touch()
    with patch.object(Worker, "run", measured):
        yield


def analyze(folder: Path, db: Path, log: Path, jobs: int | None) -> list[File]:
    paths = [path for path in sorted(folder.rglob("*")) if path.is_file() and path.name != "manifest.yaml"]
    files = {str(path): File(path, group_of(path.read_bytes())) for path in paths}
    with measured_jobs(log):
        summary = anefw.analyze(folder, db=db, jobs=jobs, force=True, progress=sys.stderr.isatty())
    for error in summary.errors:
        if error.path not in files:
            raise SystemExit(f"{error.path}: {error.message}")
        files[error.path].failures.append(error.message)
    for name, megabytes, seconds in map(json.loads, log.read_text().splitlines()):
        files[name].peak_megabytes = max(files[name].peak_megabytes, megabytes)
        files[name].cpu_seconds += seconds

    code = anefw.query("SELECT path, sha256 FROM images WHERE kind = 'code'", db=db)
    digests = {row["path"]: row["sha256"] for row in code}
    for name, file in files.items():
        if name not in digests and not file.failures:  # Or it would pass for a file with no register.
            file.failures.append("it was not taken for code")
    for column, sql in COUNTS.items():
        counts = {row["sha256"]: row["n"] for row in anefw.query(sql, db=db)}
        for name, file in files.items():
            file.counts[column] = counts.get(digests.get(name), 0)
    return list(files.values())


def print_line(name: str, cells: Sequence[object]) -> None:
    print(f"{name:<48}", *(f"{cell:>11}" for cell in cells))


def print_sum(name: str, files: Sequence[File]) -> None:
    failed = sum(bool(file.failures) for file in files)
    peak = max(file.peak_megabytes for file in files)
    seconds = sum(file.cpu_seconds for file in files)
    counts = [sum(file.counts[column] for file in files) for column in COUNTS]
    print_line(name, [failed, round(peak), f"{seconds:.1f}", *counts])


def print_table(files: Sequence[File]) -> None:
    for group in (HOSTED, MODULE, BARE_METAL):
        if own := [file for file in files if file.group == group]:
            print_line(group, ["failed", "peak MB", "CPU s", *COUNTS])
            for file in own:
                print_sum(f"  {file.path.name}", [file])
            print_sum(f"  all {len(own)}", own)
            print()
    print_sum(f"all {len(files)} files", files)
    print()
    for file in files:
        for failure in file.failures:
            print(f"{file.path.name}: {failure}")


def targets(files: Sequence[File]) -> list[bool]:
    failed = sum(bool(file.failures) for file in files)
    peak = max(file.peak_megabytes for file in files)
    results = [
        report(f"files that fail, of {len(files)}", str(failed), "0", not failed),
        report("peak memory of a worker, in MB", f"{peak:.0f}", f"<= {MAX_MEGABYTES}", peak <= MAX_MEGABYTES),
    ]
    if hosted := [file for file in files if file.group == HOSTED]:
        share = sum(not file.failures and not file.counts["registers"] for file in hosted) / len(hosted)
        what = f"libraries and programs with no register, of {len(hosted)}"
        is_met = share >= MIN_SHARE_WITHOUT_REGISTERS
        results.append(report(what, f"{share:.1%}", f">= {MIN_SHARE_WITHOUT_REGISTERS:.0%}", is_met))
    return results


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="arm64 files, with a manifest.yaml for those that are raw")
    parser.add_argument("--db", type=Path, help="keep the knowledge base here")
    parser.add_argument("--jobs", type=int, help="how many workers, if not one for each core")
    arguments = parser.parse_args()
    if sys.platform != "linux":
        parser.error("only Linux tells the peak memory of one job")
    with tempfile.TemporaryDirectory() as scratch:
        db = arguments.db or Path(scratch, "kb.db")
        files = analyze(arguments.folder.resolve(), db, Path(scratch, "jobs"), arguments.jobs)
    if not files:
        parser.error(f"{arguments.folder} holds no files")
    print_table(files)
    return all(targets(files))


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
