"""The CPU time of `analyze` with the solver, and how many examples complete, beside those of an earlier release."""

import argparse
import os
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from common import ANEFW, report, run

import anefw

SAMPLE = Path(__file__).parents[1] / "corpus/firmware/toy1_ane_fw_O2.im4p"
SECONDS_FOR_A_COMMAND = 2
MOST_OF_RELEASE = 0.25
"""For firmware whose time goes to the solver, such as secure monitors."""

_OUTCOMES = """
SELECT (SELECT min(last_path) FROM images i WHERE i.image = e.image) AS path, dispatcher, outcome, count(*) AS count
FROM command_examples e GROUP BY image, dispatcher, outcome ORDER BY path, dispatcher, outcome"""


class Result(NamedTuple):
    cpu_seconds: float
    completed: int
    commands: int


def measure(name: str, paths: list[Path], checkout: Path | None = None) -> Result:
    """Of the installed anefw, or of the one in a checkout."""
    prefix = ["env", f"PYTHONPATH={checkout}{os.pathsep}{checkout / 'plugins'}"] if checkout else []
    with tempfile.TemporaryDirectory() as folder:
        database = Path(folder, "kb.db")
        cost = run([*prefix, ANEFW, "analyze", *paths, "--db", database, "--jobs", 1])
        rows = anefw.query(_OUTCOMES, db=database)
    print(f"{name}: {cost.cpu_seconds:.1f} s, {cost.peak_megabytes:.0f} MB")
    totals = Counter[str]()
    for row in rows:
        print(f"  {Path(row['path']).name} {row['dispatcher']:#x}: {row['count']} {row['outcome']}")
        totals[row["outcome"]] += row["count"]
    return Result(cost.cpu_seconds, totals["completed"], totals.total())


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, default=[SAMPLE])
    parser.add_argument("--release", type=Path, help="a checkout of f7729a5")
    arguments = parser.parse_args()
    now = measure("now", arguments.paths)
    each = now.cpu_seconds / max(now.commands, 1)
    is_quick = report(
        "CPU time for a command", f"{each:.2f} s", f"< {SECONDS_FOR_A_COMMAND} s", each < SECONDS_FOR_A_COMMAND
    )
    if not arguments.release:
        return is_quick
    before = measure("release", arguments.paths, arguments.release.resolve())
    ratio = now.cpu_seconds / before.cpu_seconds
    met = [
        report("CPU time over the release's", f"{ratio:.2f}", f"<= {MOST_OF_RELEASE}", ratio <= MOST_OF_RELEASE),
        report(
            "Examples that complete", str(now.completed), f">= {before.completed}", now.completed >= before.completed
        ),
    ]
    return is_quick and all(met)


if __name__ == "__main__":
    sys.exit(not main())
