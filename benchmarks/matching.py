"""How many names the matching of functions carries to a stripped later version, and how many of them are right.

Each folder has two builds with their symbols, `old` and `new`. The symbols of `new` are the key. A name that its
stripped copy still spells, as an export or in a message, is not scored. Mach-O files need `llvm-strip`.
"""

import argparse
import re
import struct
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from common import report

import anefw
from anefw_symbolic.diff.differ import CodeDiffer
from anefw_symbolic.diff.matching import match_functions
from anefw_symbolic.diff.side import Side

MIN_RECALL, MIN_PRECISION = 0.9, 0.98
MATCHED_BY = (anefw.MmioAccess, anefw.MmioCall, anefw.Command)
"""The matching reads no findings of the solver."""

SECTION, SYMBOL = struct.Struct("<IIQQQQIIQQ"), struct.Struct("<IBBHQQ")
PROGBITS, SYMTAB, ALLOC = 1, 2, 2
# What a compiler appends to a specialised copy. A `.part` or a `.cold` is another function than the whole.
COPY_SUFFIX = re.compile(r"\.(isra|constprop|lto_priv|llvm|\d+)\b")

Names = Mapping[int, set[str]]


class Score(NamedTuple):
    in_both: int
    right: int
    wrong: int
    renamed: int
    """Of the wrong ones, those where each version lacks the other's name: the function may have been renamed."""

    @property
    def recall(self) -> float:
        return self.right / max(self.in_both, 1)

    @property
    def precision(self) -> float:
        return self.right / max(self.right + self.wrong, 1)


def strip(path: Path, copy: Path) -> Path:
    data = path.read_bytes()
    if data.startswith(b"\x7fELF"):
        copy.write_bytes(stripped_elf(data))
    else:
        subprocess.run(["llvm-strip", "--strip-all", "-o", copy, path], check=True)
    return copy


def stripped_elf(original: bytes) -> bytes:
    """`strip` keeps the symbols that a module's relocations use. Here those lose their names, types and sizes."""
    data = bytearray(original)
    (table,) = struct.unpack_from("<Q", data, 0x28)
    (count,) = struct.unpack_from("<H", data, 0x3C)
    sections = [SECTION.unpack_from(data, table + index * SECTION.size) for index in range(count)]
    for _, kind, flags, _, start, size, link, *_ in sections:
        if kind == PROGBITS and not flags & ALLOC:  # DWARF and BTF
            data[start : start + size] = bytes(size)
        elif kind == SYMTAB:
            text_start, text_size = sections[link][4:6]
            data[text_start : text_start + text_size] = bytes(text_size)
            for at in range(start, start + size, SYMBOL.size):
                name, info, other, section, value, _ = SYMBOL.unpack_from(data, at)
                if section:
                    SYMBOL.pack_into(data, at, 0, info & 0xF0, other, section, value, 0)
                else:
                    imported = slice(text_start + name, original.index(0, text_start + name))
                    data[imported] = original[imported]
    return bytes(data)


def code_in(path: Path) -> anefw.CodeImage:
    image = anefw.load(path)
    if not isinstance(image, anefw.CodeImage):
        raise SystemExit(f"{path}: this is not code")
    return image


def names_of(path: Path) -> Names:
    names = defaultdict(set)
    for symbol in code_in(path).symbols:
        if symbol.kind == "function":
            names[symbol.address].add(COPY_SUFFIX.sub("", symbol.name))
    return dict(names)


def spelled_in(path: Path) -> set[str]:
    """Every word of a file, also without the underscore that Mach-O puts before a name."""
    words = {word.decode() for word in re.findall(rb"\w+", path.read_bytes())}
    return words | {word.removeprefix("_") for word in words}


def side_of(path: Path, optional: Sequence[type[anefw.Finding]]) -> Side:
    image = code_in(path)
    context = anefw.context_for(path, image, CodeDiffer.requires, optional=optional)
    return Side.of(image, replace(context, required={**dict.fromkeys(CodeDiffer.optional, ()), **context.required}))


def score(matches: Mapping[int, int], olds: Names, news: Names, spelled: set[str]) -> Score:
    all_old, all_new = set().union(*olds.values()), set().union(*news.values())
    unscored = {address for address, names in news.items() if any(n.partition(".")[0] in spelled for n in names)}
    in_both = [address for address, names in news.items() if names & all_old and address not in unscored]
    given = [(olds[a], news.get(b, set())) for a, b in matches.items() if a in olds and b not in unscored]
    wrong = [(old, new) for old, new in given if not old & new]
    renamed = [old for old, new in wrong if new and not old & all_new and not new & all_old]
    return Score(len(in_both), len(given) - len(wrong), len(wrong), len(renamed))


def measure(folder: Path, scratch: Path, strip_old: bool, survey: bool) -> list[bool]:
    old, new = folder / "old", strip(folder / "new", scratch / "new")
    if strip_old:
        old = strip(old, scratch / "old")
    sides = [side_of(path, MATCHED_BY if survey else ()) for path in (old, new)]
    started = time.process_time()
    matches = match_functions(*sides)
    seconds = time.process_time() - started
    found = score(matches, names_of(folder / "old"), names_of(folder / "new"), spelled_in(new))
    kilobytes = sum(function.size for function in sides[1].functions.values()) // 1000
    print(f"{folder.name}: {kilobytes} kB of code in {seconds:.1f} s; {found}")
    return [
        report(f"  {what}", f"{share:.1%}", f">= {target:.0%}", share >= target)
        for what, share, target in (
            ("functions in both that get their names", found.recall, MIN_RECALL),
            ("names given that are right", found.precision, MIN_PRECISION),
        )
    ]


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+", help="each with the files `old` and `new`")
    parser.add_argument("--strip-old", action="store_true", help="as where only notes name the old version")
    parser.add_argument("--no-survey", action="store_true", help="find no registers or commands, which is quicker")
    arguments = parser.parse_args()
    results = []
    for folder in arguments.folders:
        with tempfile.TemporaryDirectory() as scratch:
            results += measure(folder, Path(scratch), arguments.strip_old, not arguments.no_survey)
    return all(results)


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
