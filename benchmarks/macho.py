"""Check the Mach-O loader, and the search for functions, on arm64 libraries from Apple's linker.

Wheels for macOS hold such libraries: pip download --platform macosx_14_0_arm64 --only-binary :all: --no-deps mlx
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from common import ANEFW, report, run

import anefw
from anefw import CodeImage, Context
from anefw_symbolic.functions.analyzer import FunctionAnalyzer

CFG_FAST = "import angr, sys; angr.Project(sys.argv[1], auto_load_libs=False).analyses.CFGFast()"


class Objdump:
    """What llvm-objdump says of a library."""

    def __init__(self, program: str, path: Path) -> None:
        self._program, self._path = program, path
        self._data = path.read_bytes()
        exported = (row for row in self._rows("--syms") if row[1] in ("g", "w") and "*UND*" not in row)
        self._defined = {row[-1]: int(row[0], 16) for row in exported}

    def function_starts(self) -> set[int]:
        return {int(row[0], 16) for row in self._rows("--function-starts") if len(row[0]) == 16 and len(row) == 1}

    def fixups(self) -> dict[int, tuple[str | None, int]]:
        """By address, the symbol and its addend, or no symbol and the target. The library's own symbols are bound."""
        return {
            address: (None, self._defined[symbol] + value) if symbol in self._defined else (symbol, value)
            for address, symbol, value in self._listed()
        }

    def _listed(self) -> Iterator[tuple[int, str | None, int]]:
        commands = self._rows("--private-headers")
        if ["cmd", "LC_DYLD_CHAINED_FIXUPS"] in commands:
            for _, _, slot, _, kind, value, *rest in self._table("--dyld-info"):
                yield int(slot, 16), rest[1] if kind == "bind" else None, int(value, 16)
            return
        addresses, offsets = (
            [int(row[1], 0) for row in commands if row[0] == field] for field in ("vmaddr", "fileoff")
        )
        for row in self._table("--rebase"):  # It lists no targets: they are the words in the file.
            address = int(row[2], 16)
            start, offset = max(pair for pair in zip(addresses, offsets, strict=True) if pair[0] <= address)
            offset += address - start
            yield address, None, int.from_bytes(self._data[offset : offset + 8], "little")
        yield from ((int(row[2], 16), row[6], int(row[4])) for row in self._table("--bind"))
        yield from ((int(row[2], 16), row[4], 0) for row in self._table("--lazy-bind"))
        yield from ((int(row[2], 16), row[5], int(row[4])) for row in self._table("--weak-bind"))

    def _table(self, option: str) -> list[list[str]]:
        return [row for row in self._rows(option) if row[0].startswith("__") and row[2].startswith("0x")]

    def _rows(self, option: str) -> list[list[str]]:
        output = subprocess.check_output([self._program, "--macho", option, self._path], text=True)
        return [line.split() for line in output.splitlines()[1:] if line.strip()]


def agreeing_fixups(image: CodeImage, objdump: Objdump) -> tuple[int, int]:
    """How many agree, and how many either side has."""
    stand_ins = {name: address for address, name in image.imports.items() if address not in image.stubs}
    expected, slots = objdump.fixups(), set(image.pointer_slots or ())
    agreeing = 0
    for address, (symbol, value) in expected.items():
        origin = 0 if symbol is None else stand_ins.get(symbol.removeprefix("_"))
        if address in slots and origin is not None:
            agreeing += image.read_integer(address, 8) == (origin + value) % 2**64
    return agreeing, len(slots | expected.keys())


def blind_function_starts(image: CodeImage) -> set[int]:
    blind = replace(image, symbols=(), function_starts=())
    context = Context(environment=anefw.Environment())
    found = (row.address for row in FunctionAnalyzer().analyze(blind, context) if isinstance(row, anefw.Function))
    return {address for address in found if address not in image.stubs}


def check(path: Path, objdump: Objdump) -> Iterator[bool]:
    image = anefw.load(path)
    if not isinstance(image, CodeImage):
        raise SystemExit(f"{path} is not a thin Mach-O file")
    print(f"\n{path.name}: {sum(s.size for s in image.sections if s.executable) / 1e6:.2f} MB of code")
    agreeing, total = agreeing_fixups(image, objdump)
    yield report("fixups that agree with llvm-objdump", f"{agreeing}/{total}", "all", 0 < agreeing == total)
    starts, found = objdump.function_starts(), blind_function_starts(image)
    read = len(starts & set(image.function_starts))
    yield report("function starts read from the table", f"{read}/{len(starts)}", "all", 0 < read == len(starts))
    share = len(starts & found) / max(len(starts), 1)
    yield report("found with the table and the symbols hidden", f"{share:.1%}", ">= 98%", share >= 0.98)
    print(f"found, and not in the table: {len(found - starts)}")


def race(path: Path) -> Iterator[bool]:
    with tempfile.TemporaryDirectory() as folder:
        ours = run([ANEFW, "analyze", path, "--db", Path(folder, "kb.db"), "--jobs", 1])
    theirs = run([sys.executable, "-c", CFG_FAST, path])
    for name, cost in (("analyze, with one worker", ours), ("CFGFast", theirs)):
        print(f"{name}: {cost.seconds:.0f} s, {cost.cpu_seconds:.0f} s of CPU, {cost.peak_megabytes:.0f} MB")
    ratio, memory = ours.cpu_seconds / theirs.cpu_seconds, ours.peak_megabytes
    yield report("analyze, CPU time against CFGFast alone", f"{ratio:.2f}x", "< 1x", ratio < 1)
    yield report("analyze, peak memory of a process", f"{memory:.0f} MB", "< 2 GB", memory < 2000)


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--library", type=Path, nargs="+", required=True, help="thin arm64 Mach-O files")
    parser.add_argument("--objdump", default="llvm-objdump", help="chained fixups need LLVM 16 or later")
    parser.add_argument("--race", action="store_true", help="also time `anefw analyze` and CFGFast; takes minutes")
    arguments = parser.parse_args()
    results: list[bool] = []
    for path in arguments.library:
        results += check(path, Objdump(arguments.objdump, path))
        if arguments.race:
            results += race(path)
    return all(results)


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
