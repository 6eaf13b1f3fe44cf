"""How many changed functions `anefw diff` finds in real C, and how many it reports that did not change.

Each C file is built as it is, with changes planted in its source, and in ways that change nothing. A planted change
counts if it alters the function's section in the object file.
"""

import argparse
import random
import re
import shlex
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import lief

import anefw

MUTATIONS = {
    r"(?<![\w.\\'%])(\d+)(?![\w.'])": r"(\1 + 1)",
    r" == ": " != ",
    r" != ": " == ",
    r" < ": " <= ",
    r" > ": " >= ",
    r" \+ ": " - ",
    r" && ": " || ",
    r" \|= ": " &= ",
    r"\bif \(!": "if (",
    r"^\s+[\w>.-]+ = [^;{}]+;$": ";",
}
LINES_PER_MUTATION = 60
OTHER_REGISTERS = [f"-ffixed-x{number}" for number in (9, 10, 11, 20, 22)]
MOVED = ["-fno-function-sections", "-falign-functions=128"]
CHANGES = ("changed", "added", "removed")


def build(compiler: list[str], source: Path, text: str, output: Path, *flags: str) -> Path | None:
    command = [*compiler, "-O2", "-w", "-c", "-ffunction-sections", "-fdata-sections", f"-I{source.parent}", *flags]
    done = subprocess.run([*command, "-xc", "-", "-o", output], input=text, text=True, capture_output=True, check=False)
    return None if done.returncode else output


def mutated(text: str, generator: random.Random) -> str:
    lines = text.splitlines()
    places = [
        (number, match, change)
        for number, line in enumerate(lines)
        if line.startswith((" ", "\t")) and not re.match(r"\s*(case|#|\*|/)", line)
        for pattern, change in MUTATIONS.items()
        if (match := re.search(pattern, line))
    ]
    chosen = generator.sample(places, min(len(places), len(lines) // LINES_PER_MUTATION))
    for number, (match, change) in {number: (match, change) for number, match, change in chosen}.items():
        lines[number] = lines[number][: match.start()] + match.expand(change) + lines[number][match.end() :]
    return "\n".join(lines) + "\n"


def bodies(path: Path) -> dict[str, bytes]:
    binary = lief.ELF.parse(path)
    assert binary is not None
    return {
        str(symbol.name): bytes(section.content[symbol.value : symbol.value + symbol.size])
        for symbol in binary.symbols
        if symbol.is_function and symbol.size and (section := symbol.section)
    }


def reported(old: Path, new: Path, db: Path) -> dict[str, str]:
    changes = anefw.diff(old, new, db=db)
    return {one.subject: one.change for one in changes if one.what == "function" and one.change != "matched"}


def measure(compiler: list[str], source: Path, rounds: int, folder: Path) -> Counter[str]:
    text, db = source.read_text(errors="replace"), folder / "findings.db"
    original = build(compiler, source, text, folder / "original.o")
    if original is None:
        raise SystemExit(f"{source} does not compile")
    before = bodies(original)
    counts = Counter({"functions": len(before)})

    def tell(label: str, names: list[str]) -> None:
        counts[label] += len(names)
        if names:
            print(f"{source.name}: {label}: {' '.join(names)}", file=sys.stderr)

    for label, flags in (("moved", MOVED), ("other registers", OTHER_REGISTERS), ("-Os", ["-Os"])):
        if other := build(compiler, source, text, folder / f"{label.strip('-')}.o", *flags):
            rows = reported(original, other, db)
            counts[f"{label}, with other bytes"] += sum(
                before.get(name) != body for name, body in bodies(other).items()
            )
            tell(f"{label}, reported as changed", [name for name, change in rows.items() if change in CHANGES])
            counts[f"{label}, reported as unsure"] += list(rows.values()).count("unsure")
    for seed in range(rounds):
        if other := build(compiler, source, mutated(text, random.Random(seed)), folder / f"planted{seed}.o"):
            after, rows = bodies(other), reported(original, other, db)
            altered = {name for name in before.keys() & after.keys() if before[name] != after[name]}
            counts["planted"] += len(altered)
            counts["planted, reported as unsure"] += sum(rows.get(name) == "unsure" for name in altered)
            tell("planted, missed", sorted(altered - rows.keys()))
            counts["untouched"] += len(before.keys() & after.keys()) - len(altered)
            tell("untouched, reported", sorted(before.keys() & after.keys() & rows.keys() - altered))
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="+", type=Path, help="C files that compile by themselves")
    parser.add_argument("--cc", default=f"{sys.executable} -m ziglang cc -target aarch64-linux-musl -g0")
    parser.add_argument("--rounds", type=int, default=3, help="how many versions with planted changes")
    arguments = parser.parse_args()
    counts: Counter[str] = Counter()
    for source in arguments.sources:
        with tempfile.TemporaryDirectory() as folder:
            counts.update(measure(shlex.split(arguments.cc), source, arguments.rounds, Path(folder)))
    print(*(f"{count:6} {label}" for label, count in counts.items()), sep="\n")


if __name__ == "__main__":
    main()
