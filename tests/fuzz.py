"""Fuzz the parsers with atheris: `python tests/fuzz.py TARGET [libFuzzer's options]`.

Any exception other than `AnefwError` is a fault. Mend its whole kind, and keep a small input as a test.
"""

import contextlib
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["anefw", "anefw_formats", "anefw_decode", "anefw_trace", "anefw_memory"]):
    import anefw
    from anefw import isa
    from anefw.files.loading import LoadFailure, load_member, load_source
    from anefw.files.manifest import read_manifest
    from anefw.spec import Specs

    ENVIRONMENT = anefw.Environment()
    ANALYZERS = [analyzer for plugin, analyzer in ENVIRONMENT.analyzers if plugin.name in ("decode", "memory", "trace")]
    ROOT = Path(__file__).resolve().parents[1]
    # Loaders import their parsers on first use.
    for _ in anefw.load_all([ROOT / "corpus"], environment=ENVIRONMENT):
        pass
    isa.disassemble(isa.assemble("generation h13\ntask"))

SCRATCH = Path(tempfile.mkdtemp(prefix="anefw-fuzz-"))


def load(name, generation=None):
    def visit(image, depth):
        for analyzer in ANALYZERS:
            if isinstance(analyzer, anefw.Analyzer) and not analyzer.requires and analyzer.accepts(image):
                for part in analyzer.split(image):
                    list(analyzer.analyze(image, anefw.Context(environment=ENVIRONMENT, part=part)))
        if isinstance(image, anefw.ProgramImage) and image.stream:
            again = isa.assemble("\n".join(isa.disassemble(isa.Program(image.stream))), ENVIRONMENT.specs)
            assert isa.encode(again.stream) == image.task_bytes
        for position in range(min(len(getattr(image, "members", ())), 4) if depth else 0):
            visit(load_member(image, position, ENVIRONMENT), depth - 1)

    def target(data):
        try:
            visit(load_source(anefw.Source(name, data, anefw.Hints(generation=generation)), ENVIRONMENT), 3)
        except LoadFailure as failure:
            raise failure.error from None

    return target


def text_file(name, read):
    def target(data):
        (SCRATCH / name).write_bytes(data)
        read(SCRATCH / name)

    return target


def unwrapped(data):
    """The Mach-O files inside the corpus's wrappers, which the fuzzer would seldom get through."""
    images = anefw.load_all([data], environment=ENVIRONMENT)
    return [bytes(image.source.data) for _, image in images if image.source.data[:4] == b"\xcf\xfa\xed\xfe"]


# Each target, and the files whose bytes it starts from.
TARGETS = {
    "hwx": (load("a.hwx"), "corpus/programs/*.hwx"),
    "ane": (load("a.ane"), "corpus/programs/*.ane"),
    "linked-tasks": (load("a.td", "h13"), "corpus/programs/*.td"),
    "sized-tasks": (load("a.td", "h16"), "corpus/programs/*.td"),
    "elf": (load("a"), "corpus/drivers/*.[ek]*"),
    "im4p": (load("a"), "corpus/firmware/*.im4p"),
    "macho": (load("a"), "corpus/firmware/*.im4p"),
    "trace": (load("a.log"), "corpus/traces/*"),
    "assembly": (lambda data: isa.assemble(data.decode(errors="replace"), ENVIRONMENT.specs), "corpus/programs/*.asm"),
    "manifest": (
        text_file("manifest.yaml", lambda path: read_manifest(path, ENVIRONMENT.specs)),
        "corpus/*/manifest.yaml",
    ),
    "spec": (text_file("a.yaml", lambda path: Specs([path]).check()), "examples/*/specs/*.yaml"),
}


def main():
    if len(sys.argv) < 2 or sys.argv[1] not in TARGETS:
        sys.exit(f"{__doc__}\nTargets: {', '.join(TARGETS)}")
    name = sys.argv[1]
    target, pattern = TARGETS[name]
    seeds = [
        seed
        for path in sorted(ROOT.glob(pattern))
        for seed in (unwrapped(path) if name == "macho" else [path.read_bytes()])
    ]
    (SCRATCH / "seeds").mkdir()
    for number, seed in enumerate(seeds):
        (SCRATCH / "seeds" / str(number)).write_bytes(seed)

    def run(data):
        with contextlib.suppress(anefw.AnefwError):
            target(data)

    options = ["-timeout=20", "-rss_limit_mb=3000", f"-artifact_prefix={SCRATCH}/", *sys.argv[2:]]
    atheris.Setup([sys.argv[0], *options, str(SCRATCH / "seeds")], run)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
