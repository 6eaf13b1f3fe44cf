"""Rebuild the corpus's binaries from their C sources: `python corpus/build.py`. It needs `anefw[corpus]`."""

import tempfile
from pathlib import Path

from corpus.firmware import samples
from corpus.firmware.linked import zig

CORPUS = Path(__file__).resolve().parent
DRIVERS = CORPUS / "drivers"
VERSIONS = CORPUS / "versions"

COMMON = "-target aarch64-linux-gnu -ffreestanding -fno-ident -fno-asynchronous-unwind-tables -fno-unwind-tables"
AUTHENTICATED = "-mcpu=apple-m1 -mbranch-protection=pac-ret+b-key+bti -Xclang -fptrauth-calls"
LINKED = "-z max-page-size=4096 -z norelro"

# Each output, with the compiler's options and the linker's. An object is not linked.
BUILDS = {
    "toy_engine.ko": ("-O2 -DLINUX -fno-pic", None),
    "toy_engine_debug.elf": (f"-O0 -fno-pic {AUTHENTICATED}", "--entry toy_power_on"),
    "toy_engine_stripped.so": (f"-Os -fPIC -fvisibility=hidden {AUTHENTICATED}", "--shared --strip-all"),
}


def build(folder: Path) -> None:
    for name, (compiling, linking) in BUILDS.items():
        output = str(folder / name)
        with tempfile.TemporaryDirectory() as scratch:
            compiled = output if linking is None else str(Path(scratch) / "toy_engine.o")
            zig("clang", *COMMON.split(), *compiling.split(), "-c", "toy_engine.c", "-o", compiled, folder=DRIVERS)
            if linking is not None:
                zig("ld.lld", *LINKED.split(), *linking.split(), compiled, "-o", output)
        (folder / name).chmod(0o644)


def build_versions(folder: Path) -> None:
    """Two releases of one driver, as objects that keep only the symbols that a kernel needs to link them."""
    for version in (1, 2):
        output = folder / f"toy_clock_{version}.ko"
        with tempfile.TemporaryDirectory() as scratch:
            compiled = str(Path(scratch) / "toy_clock.o")
            options = [*COMMON.split(), "-O2", "-fno-pic", f"-DVERSION={version}"]
            zig("clang", *options, "-c", "toy_clock.c", "-o", compiled, folder=VERSIONS)
            zig("ld.lld", "--relocatable", "--discard-all", compiled, "-o", str(output))
        output.chmod(0o644)


if __name__ == "__main__":
    build(DRIVERS)
    build_versions(VERSIONS)
    samples.build(CORPUS / "firmware", samples.COMMITTED)
    (CORPUS / "kexts" / samples.CLASS_KEXT).write_bytes(samples.class_kext())
