"""Ten ordinary joins over the views, in plain sqlite3, at two sizes; and `forget` of a tenth of the paths."""

import argparse
import sqlite3
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from batch import make_programs
from common import report

import anefw

MOST_GROWTH = 14
"""For ten times the programs. Linear work takes more than ten times, as indexes deepen and caches hold less."""
JOINS = {
    "two writes of one task": """register_writes a JOIN register_writes b USING (image, task)
        WHERE a.address = 0 AND b.address = 0x14 AND a.value = b.value""",
    "operations and a role": """operations JOIN field_values USING (image, task)
        WHERE role = 'input.width' AND value = in_w""",
    "the same, of one generation": """operations o JOIN field_values f USING (image, task)
        WHERE o.generation = 'h13' AND f.generation = 'h13' AND role = 'input.height'""",
    "two roles of one task": """field_values a JOIN field_values b USING (image, task)
        WHERE a.role = 'input.width' AND b.role = 'input.height' AND a.value > b.value""",
    "operations and paths": "operations JOIN images USING (image) WHERE path LIKE '%7.hwx'",
    "tasks and operations": "tasks JOIN operations USING (generation, image, task) WHERE writes > 10",
    "a task and the next": """operations a JOIN operations b ON a.image = b.image AND b.task = a.task + 1
        WHERE a.out_w < b.in_w""",
    "tensors and operations": "tensors JOIN operations USING (image) WHERE direction = 'out' AND task = 0",
    "images without lints": "images LEFT JOIN lints USING (image) WHERE rule IS NULL",
    "operations by hash and product": """operations JOIN images USING (sha256) JOIN chips
        ON chips.generation = images.generation WHERE product = 'M1' AND in_w > 100""",
}


def join_seconds(db: Path, join: str) -> float:
    """The best of three runs, or of as many as fit in two seconds."""
    times: list[float] = []
    with closing(sqlite3.connect(db)) as connection:
        while len(times) < 3 or sum(times) < 2:
            started = time.process_time()
            (count,) = connection.execute(f"SELECT count(*) FROM {join}").fetchone()
            times.append(time.process_time() - started)
            assert count, join
    return min(times)


def measure(folder: Path, db: Path) -> dict[str, float]:
    assert anefw.analyze(folder, db=db, only="decode").errors == []
    seconds = {name: join_seconds(db, join) for name, join in JOINS.items()}
    paths, started = sorted(folder.rglob("*.hwx"))[::10], time.process_time()
    assert anefw.forget(paths, db=db) == len(paths)
    return seconds | {"forget": time.process_time() - started}


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=int, default=20_000, help="at the larger size")
    with tempfile.TemporaryDirectory() as scratch:
        inputs = Path(scratch, "in")
        inputs.mkdir()
        make_programs(inputs, parser.parse_args().programs)
        small, large = measure(inputs / "small", Path(scratch, "a.db")), measure(inputs, Path(scratch, "b.db"))
    growth = {f"{name} ({large[name]:.2f} s)": large[name] / small[name] for name in small}
    met = [report(name, f"{ratio:.1f}x", f"<= {MOST_GROWTH}x", ratio <= MOST_GROWTH) for name, ratio in growth.items()]
    return all(met)


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
