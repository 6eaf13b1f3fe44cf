"""Loading an MMIO log takes time in proportion to its length, and bounded memory."""

import random
import sys
import tempfile
from pathlib import Path

from common import ANEFW, Cost, report, run


def load(lines: int, folder: Path) -> Cost:
    """No two lines are alike, which is the worst case."""
    choose, log = random.Random(0), folder / f"{lines}.log"
    with log.open("w") as file:
        for _ in range(lines):
            pc, offset = 0xFFFFFE0013870000 + 4 * choose.randrange(4096), 0x1C24000 + 4 * choose.randrange(2048)
            access = f"{choose.choice('RW')}.4   {0x26A000000 + offset:#x} (ane[0], offset {offset:#x})"
            file.write(f"[cpu2] [{pc:#x}] MMIO: {access} = {choose.getrandbits(32):#x}\n")
    return run([ANEFW, "analyze", log, "--generation", "m1", "--db", log.with_suffix(".db")])


def main() -> bool:
    with tempfile.TemporaryDirectory() as folder:
        empty, quarter, million = (load(lines, Path(folder)) for lines in (1, 250_000, 1_000_000))
    growth = (million.cpu_seconds - empty.cpu_seconds) / (quarter.cpu_seconds - empty.cpu_seconds)
    print(f"a million lines: {million.cpu_seconds:.1f} s of CPU")
    peak = million.peak_megabytes
    return all(
        [
            report("CPU time for four times the lines", f"{growth:.1f}x", "< 5x", growth < 5),
            report("peak memory for a million lines", f"{peak:.0f} MB", "< 500 MB", peak < 500),
        ]
    )


if __name__ == "__main__":
    sys.exit(not main())
