"""Time every verb and its Python call on a small and a large input, and check the targets for the speed on code.

Each figure is the CPU time of a fresh process with its workers, and the peak memory of the largest of them. The
baselines are a checkout of the last release, and a peer where one is installed. All cases together take most of an
hour, so name some: `verbs.py index 'disasm*' --size small`.
"""

import argparse
import compileall
import shlex
import shutil
import sqlite3
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import chdir, closing, contextmanager
from fnmatch import fnmatch
from functools import cache
from pathlib import Path
from string import Formatter

from common import Cost, report, run
from scale import make_apart
from verb_cases import CASES, Case
from verb_inputs import ROOT, WITH_ONE_SIZE, Inputs

INDEX = ("--only", "inventory", "--only", "functions", "--only", "uses")
COLLECTION_SIZE = 100_000_000
GROWTH = 10
_PAGE = 0x1000
_KEXT_FINDINGS = """SELECT kind, subject, summary FROM findings
    WHERE image IN (SELECT image FROM images WHERE path LIKE '%ANEInterface') ORDER BY 1, 2, 3"""


class Failed(Exception):
    """A command that did not succeed, with its last words."""


def measure(command: Sequence[object]) -> Cost:
    """Its progress and warnings are hidden, unless it fails."""
    with tempfile.NamedTemporaryFile("r") as log:
        try:
            return run(["sh", "-c", f'exec "$@" 2>{shlex.quote(log.name)}', "sh", *command])
        except SystemExit as failure:
            lines = [line for line in log.read().splitlines() if not line.startswith("see ")]
            raise Failed(lines[-1] if lines else str(failure)) from None


@contextmanager
def empty_folder() -> Iterator[None]:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        yield


class Version:
    """A checkout of anefw, run by this Python."""

    def __init__(self, root: Path) -> None:
        self.python = ["env", f"PYTHONPATH={root}:{root / 'plugins'}", sys.executable]
        self.command = [*self.python, "-m", "anefw"]
        # An installed package has its bytecode, and compiling it would take longer than a short verb.
        for folder in ("anefw", "plugins"):
            compileall.compile_dir(root / folder, quiet=2)

    def anefw(self, *arguments: object) -> Cost:
        return measure([*self.command, *arguments])

    def analyze(self, path: Path, *options: object, jobs: int = 1) -> Cost:
        with empty_folder():
            return self.anefw("analyze", path, "--jobs", jobs, *options)


def shown(cost: Cost) -> str:
    return f"{cost.cpu_seconds:.2f} s {cost.peak_megabytes:5.0f} MB"


# The verbs


class Column:
    """One way to do a case's job. The folder is empty but for the inputs that the case may change."""

    def __init__(self, version: Version, inputs: Inputs) -> None:
        self._version = version
        self._inputs = inputs

    def verb(self, case: Case) -> Cost:
        driver = [sys.executable, "-c", case.driver] if case.driver else []
        return measure([*driver, *self._version.command, *shlex.split(case.arguments.format_map(self._inputs))])

    def call(self, case: Case) -> Cost | None:
        if case.call is None:
            return None
        return measure([*self._version.python, "-c", "import anefw\n" + case.call.format_map(self._inputs)])

    def peer(self, case: Case) -> Cost | None:
        if case.peer is None:
            return None
        program, *arguments = shlex.split(case.peer.command.format_map(self._inputs))
        path = sys.executable if program == "python" else shutil.which(program)
        return measure([path, *arguments]) if path else None


def has_two_sizes(case: Case) -> bool:
    return any(name and name not in WITH_ONE_SIZE for _, name, _, _ in Formatter().parse(case.arguments))


def print_row(name: str, size: str, cells: Sequence[str], remark: str = "") -> None:
    print(f"{name:<18} {size:<5}", *(f"{cell:>17}" for cell in cells), remark, flush=True)


def time_case(case: Case, size: str, ours: Column, release: Column | None) -> bool:
    """Return whether the verb and its call worked. A baseline may fail: the release lacks some verbs."""
    ways = {"verb": ours.verb, "call": ours.call, "release": release.verb if release else None, "peer": ours.peer}
    cells = []
    failures = {}
    for name, way in ways.items():
        try:
            with empty_folder():
                cost = way(case) if way else None
            cells.append(shown(cost) if cost else "")
        except Failed as failure:
            cells.append("failed")
            failures[name] = failure
    print_row(case.name, size, cells, case.peer.name if case.peer and cells[-1] else "")
    for name, reason in failures.items():
        print(f"    {name}: {reason}")
    return failures.keys().isdisjoint(("verb", "call"))


def time_verbs(cases: Sequence[Case], settings: "Settings", folder: Path) -> Iterator[bool]:
    @cache
    def column(version: Version, size: str) -> Column:
        own = folder / f"{size}-{'ours' if version is settings.ours else 'release'}"
        return Column(version, Inputs(own, version.anefw, settings.shared, settings.code, is_large=size == "large"))

    if cases:
        print_row("", "", ["command", "Python call", "release", "peer"])
    for case in cases:
        for size in settings.sizes if has_two_sizes(case) else ["small"]:
            release = column(settings.release, size) if settings.release else None
            yield time_case(case, size, column(settings.ours, size), release)


# The targets


class Settings:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self.ours = Version(ROOT)
        self.release = Version(arguments.release) if arguments.release else None
        self.sizes: list[str] = [arguments.size] if arguments.size else ["small", "large"]
        self.shared: Path = arguments.shared
        trials = self.shared / "trials/code"
        self.code: Path = arguments.code or trials / "panthor.ko"
        self.library: Path = arguments.library or trials / "libcamera.so"
        u_boot = self.shared / "samples/firmware/u-boot-apple-m1.bin"
        self.firmware: list[Path] = arguments.firmware or [u_boot, trials / "optee-rk3399.elf"]
        self.repeated: Path = arguments.repeated or self.shared / "field/bare-metal/rk3588-gcc-Os.elf"


@cache
def radare2(path: Path) -> Cost | None:
    if not shutil.which("radare2"):
        print("radare2 is not installed, so the targets against it are not checked")
        return None
    cost = measure(["radare2", "-q", "-c", "aaa", path])
    print(f"radare2's aaa of {path.name}: {shown(cost)}")
    return cost


def check_cpu(what: str, cost: Cost, baseline: Cost, most: float) -> bool:
    ratio = cost.cpu_seconds / baseline.cpu_seconds
    return report(what, f"{ratio:.2f}x", f"<= {most:.3g}x", ratio <= most)


def index(settings: Settings) -> Iterator[bool]:
    cost = settings.ours.analyze(settings.library, *INDEX)
    print(f"the index of {settings.library.name}: {shown(cost)}")
    if baseline := radare2(settings.library):
        yield check_cpu("the index, over radare2", cost, baseline, 1 / 2)


def firmware(settings: Settings) -> Iterator[bool]:
    for path in settings.firmware:
        cost = settings.ours.analyze(path)
        print(f"all analyzers on {path.name}: {shown(cost)}")
        if not settings.release:
            print("without --release, the target against it is not checked")
            continue
        try:
            baseline = settings.release.analyze(path)
        except Failed as failure:
            # f7729a5 cannot boot OP-TEE, and so runs neither its solver nor its examples there.
            print(f"the release fails, so it is timed without its emulator: {failure}")
            baseline = settings.release.analyze(path, "--skip", "emulate")
        print(f"the release: {shown(baseline)}")
        yield check_cpu(f"{path.name}, over the release", cost, baseline, 1 / 3)


def library(settings: Settings) -> Iterator[bool]:
    cost = settings.ours.analyze(settings.library)
    print(f"all analyzers on {settings.library.name}: {shown(cost)}")
    if baseline := radare2(settings.library):
        yield check_cpu("all analyzers, over radare2", cost, baseline, 4)
    yield report("their peak memory", f"{cost.peak_megabytes:.0f} MB", "< 600 MB", cost.peak_megabytes < 600)


def workers(settings: Settings) -> Iterator[bool]:
    """This alone is in wall time, so it needs two idle cores."""
    path = settings.firmware[0]
    one, two = (settings.ours.analyze(path, jobs=jobs).seconds for jobs in (1, 2))
    print(f"{path.name} in wall time: {one:.1f} s with one worker, {two:.1f} s with two")
    yield report("the speed of two workers, over one's", f"{one / two:.2f}x", ">= 1.6x", one / two >= 1.6)


def growth(settings: Settings) -> Iterator[bool]:
    """The copies have the same words, so what is done once for each distinct word does not grow here."""
    costs = []
    with tempfile.TemporaryDirectory() as folder:
        for copies in (1, GROWTH):
            path = Path(folder, f"{copies}.bin")
            make_apart(write_copies, path, settings.repeated, copies)
            costs.append(settings.ours.analyze(path, "--base", 0))
            print(f"{copies} of {settings.repeated.name}, {path.stat().st_size / 1e3:.0f} kB: {shown(costs[-1])}")
    yield check_cpu(f"{GROWTH} times the code", costs[1], costs[0], 12)


def write_copies(path: Path, source: Path, copies: int) -> None:
    """A raw image. Each copy starts on a page, so its code finds its own data."""
    import anefw

    image = anefw.load(source)
    assert isinstance(image, anefw.CodeImage)
    start = image.base // _PAGE * _PAGE
    # Firmware may keep a little code far off, in another memory. That is left out.
    near = range(start, start + anefw.RAW_IMAGE_MARGIN)
    stored = [section for section in image.sections if section.data and section.address in near]
    size = max(section.end for section in stored) - start
    memory = bytearray(size + -size % _PAGE)
    for section in stored:
        memory[section.address - start : section.address - start + len(section.data)] = section.data
    path.write_bytes(memory * copies)


def collection(settings: Settings) -> Iterator[bool]:
    costs, findings = [], []
    with empty_folder():
        for size in (0, COLLECTION_SIZE):
            path = Path(f"{size}.kc").absolute()
            make_apart(write_collection, path, settings.library, size)
            costs.append(settings.ours.anefw("analyze", path, "--jobs", 1, "--db", f"{size}.db"))
            print(f"a kernel collection of {path.stat().st_size / 1e6:.1f} MB: {shown(costs[-1])}")
            with closing(sqlite3.connect(f"{size}.db")) as connection:
                findings.append(connection.execute(_KEXT_FINDINGS).fetchall())
    is_same = bool(findings[0]) and findings[0] == findings[1]
    yield report("the kext's findings in it", str(len(findings[1])), "the same", is_same)
    yield check_cpu("the large collection, over the kext alone", costs[1], costs[0], 2)


def write_collection(path: Path, source: Path, size: int) -> None:
    from kernel_collection import make_collection  # It imports LIEF, whose memory every later child would start with.

    make_collection(path, source, size)


TARGETS: dict[str, Callable[[Settings], Iterator[bool]]] = {
    target.__name__: target for target in (index, firmware, library, workers, growth, collection)
}


def parse_arguments() -> argparse.Namespace:
    def path(text: str) -> Path:
        return Path(text).resolve()

    names = [*TARGETS, *(case.name for case in CASES)]
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"The cases: {', '.join(names)}.")
    parser.add_argument("cases", nargs="*", default=["*"], help="names or patterns; also `verbs` and `targets`")
    parser.add_argument("--size", choices=("small", "large"), help="of the verbs' inputs; by default both")
    parser.add_argument("--release", type=path, help="a checkout of the last release")
    parser.add_argument("--shared", type=path, default=ROOT.parent / "shared", help="the real samples")
    parser.add_argument("--code", type=path, help="the verbs' large code, with symbols; by default panthor.ko")
    parser.add_argument("--library", type=path, help="an ELF library for index, library and collection")
    parser.add_argument("--firmware", type=path, nargs="+", help="for firmware; workers takes the first")
    parser.add_argument("--repeated", type=path, help="the code that growth copies")
    arguments = parser.parse_args()
    groups = {"verbs": [case.name for case in CASES], "targets": list(TARGETS)}
    arguments.chosen = set()
    for pattern in arguments.cases:
        matching = groups.get(pattern) or [
            name for name in names if fnmatch(name, pattern) or name.split()[0] == pattern
        ]
        if not matching:
            parser.error(f"no case is called {pattern}")
        arguments.chosen.update(matching)
    return arguments


def main() -> bool:
    arguments = parse_arguments()
    settings = Settings(arguments)
    with tempfile.TemporaryDirectory() as folder:
        met = list(time_verbs([case for case in CASES if case.name in arguments.chosen], settings, Path(folder)))
    for name, target in TARGETS.items():
        if name in arguments.chosen:
            met += target(settings)
    return all(met)


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
