"""Whether the C of functions drawn at random has the calls that their instructions have.

Only the C's text is judged. The calls come from llvm-objdump, and the number of each callee's arguments from
llvm-dwarfdump. A variadic call is judged by its format string. Without debug information, arguments are not judged.
"""

import argparse
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import cast

from common import report

import anefw
from anefw import CodeImage, Function
from anefw.code import NoReturn
from anefw_symbolic.index.findings import CallRow
from anefw_symbolic.listing.decompiled import decompiled
from anefw_symbolic.listing.recovery.program import called_name
from anefw_symbolic.listing.subject import Subject

MIN_SHARE = 0.95
HELPERS = re.compile(r"arm64g_|unsupported|[Dd]irty|\bIop_|\bvvar_|_ccall|\bcc_(op|dep)|MBusEvent")
STRING = re.compile(r'"(?:\\.|[^"\\])*"')
BRANCH = re.compile(r"\s*[0-9a-f]+:\s+(bl?|b\.\w+|[ct]bn?z|bl?r(?:a[ab]z?)?)\s+(?:[^<]*0x([0-9a-f]+) <)?")
CONVERSION = re.compile(r"%%|%[^a-zA-Z%]*[hlzjtL]*[a-zA-Z]")


@dataclass
class Result:
    name: str
    seconds: float = 0
    failure: str | None = None
    calls: int = 0
    wrong_calls: list[str] = field(default_factory=list)
    judged: int = 0
    wrong_arguments: list[str] = field(default_factory=list)
    helpers: list[str] = field(default_factory=list)
    is_marked: bool = False

    @property
    def faults(self) -> list[str]:
        return [*filter(None, [self.failure]), *self.wrong_calls, *self.wrong_arguments, *self.helpers]


def output(*command: object) -> str:
    return subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True).stdout


def subjects(paths: Sequence[Path], db: Path) -> Iterator[tuple[Path, Subject]]:
    for name, image in anefw.load_all(paths):
        if isinstance(image, CodeImage) and not image.background:
            path = Path(name.partition("!")[0])
            found = anefw.context_for(path, image, (Function, NoReturn, CallRow), db=db).required
            functions = cast("Sequence[Function]", found[Function])
            yield from ((path, Subject(image, one, found)) for one in functions if one.address not in image.stubs)


def branches(image: CodeImage, function: Function, scratch: Path) -> Iterator[tuple[str, int | None]]:
    """The mnemonic and the target of each, from the bytes as they are once relocated."""
    (scratch / "code").write_bytes(image.read(function.address, function.size) or b"")
    output("llvm-objcopy", "-I", "binary", "-O", "elf64-littleaarch64", scratch / "code", scratch / "code.o")
    listing = output("llvm-objdump", "-D", "-j", ".data", "--mattr=+v8.5a", "--no-show-raw-insn", scratch / "code.o")
    for found in filter(None, map(BRANCH.match, listing.splitlines())):
        yield found[1], None if found[2] is None else (function.address + int(found[2], 16)) % (1 << 64)


def expected_calls(subject: Subject, text: str, scratch: Path) -> tuple[Counter[int], Counter[str]]:
    """The direct calls by their target, and the indirect ones by whether they are a `call` or a `jump`.

    Code that is jumped to counts as the function's own if the C does not call it, and it has no name of its own.
    """
    image, functions = subject.image, subject.findings(Function)
    direct: Counter[int] = Counter()
    indirect: Counter[str] = Counter()
    pending, parts = [subject.function], {subject.function}
    outlined = "".join(re.findall(r"// Outlined code.*", text)).replace(",", " ").split()
    while pending:
        part = pending.pop()
        for mnemonic, target in branches(image, part, scratch):
            if target is None:
                indirect["call" if mnemonic.startswith("blr") else "jump"] += 1
                continue
            holder = next((one for one in functions if 0 <= target - one.address < one.size), None)
            if holder and holder.name in outlined:
                pending.append(holder)
            elif mnemonic == "bl" or holder is None:
                direct[image.stubs.get(target, target)] += 1
            elif holder not in parts:
                is_entry = target == holder.address and not holder.name.endswith(".cold")
                if is_entry and (holder.named_by or target in image.stubs or f"{holder.name}(" in text):
                    direct[image.stubs.get(target, target)] += 1
                else:
                    parts.add(holder)
                    pending.append(holder)
    return direct, indirect


def shown_calls(code: str, name: str) -> Iterator[list[str]]:
    """The arguments of each call to a name."""
    for found in re.finditer(rf"(?<![\w.:>~$]){re.escape(name)}\(", code):
        arguments, depth = [""], 1
        for token in re.finditer(rf"{STRING.pattern}|(?<=\w)<[^()]*>(?=[(:,)])|.", code[found.end() :]):
            depth += {"(": 1, ")": -1}.get(token[0], 0)
            if not depth:
                break
            if token[0] == "," and depth == 1:
                arguments.append("")
            else:
                arguments[-1] += token[0]
        yield [one.strip() for one in arguments if one and "__result_in(" not in one[:14]]


@cache
def parameter_counts(debug: Path, symbols: frozenset[str]) -> dict[str, set[tuple[int, bool]]]:
    """For each declaration of each symbol: how many parameters it names, and whether more may follow."""
    dump = output(
        "llvm-dwarfdump", *(f"--name={one}" for one in symbols), "--show-children", "--recurse-depth=1", debug
    )
    counts = defaultdict(set)
    for entry in re.split(r"(?m)^0x\w+: (?=DW_TAG)", dump):
        own = re.split(r"(?m)^0x", entry)[0]
        name = re.search(r'DW_AT_linkage_name\s+\("(.*)"', own) or re.search(r'DW_AT_name\s+\("(.*)"', own)
        is_builtin = "DW_AT_linkage_name" in own and '("__builtin_' in own  # GCC lists no parameters for these.
        if entry.startswith("DW_TAG_subprogram") and name and not is_builtin and "parameter_pack" not in entry:
            counts[name[1]].add((entry.count("DW_TAG_formal_parameter"), "DW_TAG_unspecified_parameters" in entry))
    return counts


def true_count(arguments: list[str], named: int, is_variadic: bool) -> int | None:
    if not is_variadic:
        return named
    form = arguments[named - 1] if 0 < named <= len(arguments) else ""
    conversions = [one for one in CONVERSION.findall(form) if one != "%%"]
    return named + sum(1 + one.count("*") for one in conversions) if form.startswith('"') else None


def judged(subject: Subject, debug: Path | None, scratch: Path) -> Result:
    result, started = Result(subject.function.name[:60]), time.process_time()
    try:
        lines = list(decompiled(subject))
    except anefw.UnsupportedError as error:
        return replace(result, failure=str(error))
    result.seconds = time.process_time() - started
    text = "\n".join(lines)
    body = "\n".join(line for line in lines if line.startswith(" "))
    code = re.sub(rf"({STRING.pattern})|//.*", lambda found: (found[1] or "").replace("(", "["), body)
    result.helpers = [found[0] for found in HELPERS.finditer(STRING.sub("", re.sub(r"\w*dirty\w+|\w+dirty", "", code)))]
    result.is_marked = "// WRONG" in text
    direct, indirect = expected_calls(subject, text, scratch)
    image = subject.image
    symbols = {symbol.address: symbol.name for symbol in reversed(image.symbols)} | dict(image.imports)
    names = {one.address: one.name for one in subject.findings(Function)} | dict(image.imports)
    by_name = defaultdict(list)
    for target in direct.elements():
        by_name[called_name(anefw.demangled(names.get(target, f"sub_{target:x}")))].append(symbols.get(target, ""))
    declared = parameter_counts(debug, frozenset(symbols[one] for one in names if one in symbols)) if debug else {}
    for name, own in by_name.items():
        shown = list(shown_calls(code, name))
        result.calls += len(own)
        if len(shown) != len(own):
            result.wrong_calls.append(f"{len(shown)} calls to {name[:60]}, not {len(own)}")
        for arguments in shown if all(symbol in declared for symbol in own) else ():
            counts = {true_count(arguments, *one) for symbol in own for one in declared[symbol]}
            result.judged += None not in counts
            if None not in counts and len(arguments) not in counts:
                result.wrong_arguments.append(
                    f"{name[:60]} has {len(arguments)} arguments, not {min(filter(None, counts), default=0)}"
                )
    through_pointers = len(re.findall(r"\(\*[^*]|\(\*\*", re.sub(r"\(\*\(uint\d+_t \*\)", "", code)))
    result.calls += indirect["call"]
    if not indirect["call"] <= through_pointers <= indirect.total():
        result.wrong_calls.append(f"{through_pointers} calls through a pointer, not {indirect['call']}")
    return result


def summary(results: Sequence[Result]) -> bool:
    done = [result for result in results if not result.failure]
    calls, judged_calls = sum(one.calls for one in done), sum(one.judged for one in done)
    print(f"\n{calls} calls; {sum(len(one.wrong_calls) for one in done)} callees are shown too often or too seldom")
    print(f"{judged_calls} calls with known arguments; {sum(len(one.wrong_arguments) for one in done)} differ")
    print(f"{sum(one.is_marked for one in done)} functions are marked by the product's own check")
    seconds = [one.seconds for one in done]
    print(f"CPU seconds for a function: median {statistics.median(seconds):.2f}, most {max(seconds):.1f}")
    counts = {"decompile": len(done), "have no fault": sum(not result.faults for result in results)}
    target = f">= {MIN_SHARE:.0%}"
    rows = [
        report(f"functions that {what}, of {len(results)}", str(count), target, count >= MIN_SHARE * len(results))
        for what, count in counts.items()
    ]
    return all(rows)


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", type=Path, nargs="+", help="arm64 files, or folders of them")
    parser.add_argument("--debug", type=Path, help="a folder of files with debug information, under the same names")
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--db", type=Path, help="keep the functions that are found in this knowledge base")
    arguments = parser.parse_args()
    results = []
    with tempfile.TemporaryDirectory() as scratch:
        every = list(subjects(arguments.paths, arguments.db or Path(scratch, "kb.db")))
        for path, subject in random.Random(arguments.seed).sample(every, min(arguments.count, len(every))):
            debug = arguments.debug and arguments.debug / path.name
            results.append(judged(subject, debug if debug and debug.exists() else None, Path(scratch)))
            for fault in results[-1].faults:
                print(f"{path.name} {subject.function.address:#x} {results[-1].name}: {fault}", flush=True)
    return summary(results)


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
