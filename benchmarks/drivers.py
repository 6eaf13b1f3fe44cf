"""How well MMIO is recovered from real Linux drivers and from U-Boot, and at what cost."""

import argparse
import csv
import json
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from common import ANEFW, Cost, report, run

import anefw

Rows = dict[tuple[str, int], dict[str, Any]]
"""By file and offset in its code."""

FUNCTIONS = "SELECT address, size FROM functions"
CANDIDATES = "SELECT each.value AS address FROM mmio_candidates, json_each(instructions) AS each"


def analyze(path: Path, sql: str, *options: str) -> tuple[Cost, Rows, list[dict[str, Any]]]:
    """The cost of the whole command, the accesses, and the rows of one more query."""
    with tempfile.TemporaryDirectory() as folder:
        db = Path(folder, "kb.db")
        cost = run([ANEFW, "analyze", path, "--db", db, *options])
        accesses = {
            (path.stem, row["section_offset"]): row for row in anefw.query("SELECT * FROM mmio_accesses", db=db)
        }
        return cost, accesses, anefw.query(sql, db=db)


def read_key(path: Path, stem: str, column: str) -> Rows:
    with path.open() as file:
        return {(stem, int(row[column], 16)): row for row in csv.DictReader(file)}


def numbers(text: str) -> list[int]:
    return [int(number, 16) for number in text.split()]


def has_offset(row: Mapping[str, Any], expected: Mapping[str, str]) -> bool:
    """Where a pointer to the register is kept in a field, the key gives no offset, and the base is the register."""
    offset = 0 if expected["kind"] == "pointer-field" else next(iter(numbers(expected["offset"])), None)
    return (row["offset"], json.loads(row["table_offsets"])) == (offset, numbers(expected["table_offsets"]))


def share(what: str, part: int, whole: int, target: float) -> bool:
    return report(f"{what}, of {whole}", f"{part / max(whole, 1):.1%}", f">= {target:.0%}", part >= target * whole > 0)


def drivers(samples: Path, keys: Path) -> list[bool]:
    key: Rows = {}
    hinted: Rows = {}
    unhinted: Rows = {}
    suspected: set[tuple[str, int]] = set()  # Without hints: findings and candidates, by address.
    results = []
    import_angr = min(run([sys.executable, "-c", "import angr"]).cpu_seconds for _ in range(3))
    for path in sorted(samples.glob("drivers/*.ko")):
        key |= read_key(keys / "drivers" / f"{path.stem}.csv", path.stem, "text_offset")
        cost, rows, _ = analyze(path, FUNCTIONS)
        hinted |= rows
        _, rows, candidates = analyze(path, CANDIDATES, "--option", "symbolic.linux_hints=false")
        unhinted |= rows
        suspected |= {(path.stem, row["address"]) for row in rows.values()}
        suspected |= {(path.stem, int(row["address"], 16)) for row in candidates}
        ratio = cost.cpu_seconds / import_angr
        results.append(report(f"{path.name}, CPU against import angr", f"{ratio:.1f}x", "<= 10x", ratio <= 10))
    found = [(hinted[site], key[site]) for site in key.keys() & hinted.keys()]
    strides = sum(json.loads(row["strides"]) == numbers(expected["strides"]) for row, expected in found)
    right = suspected & {(site[0], hinted[site]["address"]) for site in key.keys() & hinted.keys()}
    print(f"without Linux hints: {len(unhinted)} findings, {len(key.keys() & unhinted.keys())} of them right")
    return [
        *results,
        share("recall", len(found), len(key), 0.98),
        share("precision", len(found), len(hinted), 0.98),
        share("offsets and tables", sum(has_offset(*pair) for pair in found), len(found), 0.98),
        share("strides", strides, len(found), 0.98),
        share("recall without Linux hints, with candidates", len(right), len(key), 0.90),
        share("precision without Linux hints, with candidates", len(right), len(suspected), 0.95),
    ]


def u_boot(samples: Path, keys: Path) -> list[bool]:
    path = samples / "firmware" / "u-boot-apple-m1.bin"
    cost, rows, functions = analyze(path, FUNCTIONS, "--only", "symbolic")
    key, image = read_key(keys / "u-boot.csv", path.stem, "file_offset"), anefw.load(path)
    assert isinstance(image, anefw.CodeImage)
    right = sum(
        site in rows and (rows[site]["direction"], rows[site]["offset"]) == (one["direction"], int(one["offset"], 16))
        for site, one in key.items()
    )
    code = (at for one in functions for at in range(one["address"], one["address"] + one["size"], 4))
    memory = sum((image.read_integer(address, 4) or 0) & 0x0A000000 == 0x08000000 for address in code)
    print(f"\nU-Boot: {cost.cpu_seconds:.0f} s of CPU, {cost.peak_megabytes:.0f} MB")
    called = len(rows) / memory
    return [
        share("accesses in the key", right, len(key), 1),
        report(f"loads and stores called MMIO, of {memory}", f"{called:.1%}", "< 3%", called < 0.03),
    ]


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=Path, required=True, help="the folder that holds drivers/ and firmware/")
    parser.add_argument("--keys", type=Path, help="the folder of answers, if it is not keys/ beside the samples")
    arguments = parser.parse_args()
    keys = arguments.keys or arguments.samples.resolve().parent / "keys"
    return all(drivers(arguments.samples, keys) + u_boot(arguments.samples, keys))


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
