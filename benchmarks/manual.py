"""`anefw report`, beside the `analyze` that it reports on: for some folders, and for a 20,000-task program."""

import argparse
import sys
import tempfile
from pathlib import Path

from common import ANEFW, full_size_program, report, run, varied_program

import anefw

TASKS = 20_000


def compare(what: str, paths: list[Path], folder: Path, most: float) -> bool:
    folder.mkdir()
    analysis = run([ANEFW, "analyze", *paths, "--db", folder / "kb.db"])
    manual = run([ANEFW, "report", "--db", folder / "kb.db", "-o", folder / "site"])
    sizes = [page.stat().st_size for page in folder.rglob("*.html")]
    print(f"{what}: analyze {analysis.seconds:.1f} s, report {manual.seconds:.1f} s")
    print(f"{len(sizes)} pages, the largest of {max(sizes) / 1e3:.0f} kB")
    ratio = manual.seconds / analysis.seconds
    return report("report, against analyze", f"{ratio:.3f}x", f"<= {most}x", ratio <= most)


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", type=Path, nargs="+", help="the samples to analyse")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        large = Path(folder, "large.hwx")
        anefw.save(varied_program(full_size_program(), TASKS), large)
        samples = compare("the samples", arguments.paths, Path(folder, "samples"), most=0.1)
        return compare(f"{TASKS} tasks", [large], Path(folder, "large"), most=1) and samples


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
