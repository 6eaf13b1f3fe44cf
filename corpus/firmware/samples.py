"""Build the sample firmware and kext, for either made-up chip and in any variant. Their answers are in key.py.

`toy1` has the M1's task manager offsets, and `toy2` moves, adds and removes commands and registers. `controller.cpp`
has the shape that is reported for Apple's firmware. `rings.c`, for `toy3`, turns on its MMU and speaks the M2's
transport. `python corpus/build.py` rebuilds the committed files, and corpus/machines has messages that run a program.
"""

from functools import cache
from itertools import product
from pathlib import Path
from typing import Literal, NamedTuple

from corpus.firmware import wrapping
from corpus.firmware.linked import Linked, Symbol, link

FIRMWARE_BASES = {1: 0, 2: 0x1000_0000}
COLLECTION_BASE = 0xFFFFFE00_07004000


class Sample(NamedTuple):
    kind: Literal["firmware", "kext"]
    chip: int
    optimization: str
    stripped: bool

    @property
    def generation(self) -> str:
        return f"toy{self.chip}"

    @property
    def file_name(self) -> str:
        stem = "ane_fw" if self.kind == "firmware" else "kernelcache"
        return f"{self.generation}_{stem}_{self.optimization}{'_stripped' * self.stripped}.im4p"

    @property
    def symbols(self) -> dict[str, Symbol]:
        """What the linker placed where, even if the file is stripped. The names are C's, with no underscore."""
        return {symbol.name: symbol for symbol in _link(self.kind, self.chip, self.optimization).symbols}

    def macho(self) -> bytes:
        linked = _link(self.kind, self.chip, self.optimization)
        if self.stripped:
            linked = linked._replace(symbols=[])
        if self.kind == "firmware":
            return wrapping.preload(linked, FIRMWARE_BASES[self.chip])
        return wrapping.fileset(linked, COLLECTION_BASE)

    def im4p(self) -> bytes:
        if self.kind == "firmware":
            return wrapping.im4p("anef", self.macho())
        return wrapping.im4p("krnl", self.macho(), compressed=True)


_VARIANTS = [*product((1, 2), ("O0", "O2", "Os"), (False, True)), (1, "Oz", True)]
FIRMWARES = [Sample("firmware", *variant) for variant in _VARIANTS]
KEXTS = [Sample("kext", *variant) for variant in _VARIANTS]
COMMITTED = [Sample("firmware", 1, "O2", False), Sample("firmware", 2, "Os", True), Sample("kext", 1, "O2", False)]
RING_FIRMWARE = "toy3_ane_fw_rings.im4p"
CLASS_KEXT = "toy_classes_kernelcache.im4p"


CONTROLLER_BUILDS = {"O2": ["-O2"], "Oz": ["-Oz", "-moutline"], "Oz_lto": ["-Oz", "-moutline", "-flto"]}


@cache
def controller(variant: str, *, stripped: bool = True, **macros: int) -> bytes:
    """The C++ firmware, as an IM4P. The macros are those at the top of its source."""
    options = ["-std=c++20", "-fno-exceptions", "-fno-rtti", *CONTROLLER_BUILDS[variant]]
    options += [f"-D{name}={value}" for name, value in macros.items()]
    linked = link(["controller.cpp"], "firmware.ld", 0, options)
    return wrapping.im4p("anef", wrapping.preload(linked._replace(symbols=[]) if stripped else linked, 0))


def ring_firmware(optimization: str = "Os") -> bytes:
    """The firmware that turns on its MMU and speaks the M2's transport, as an IM4P."""
    linked = link(["rings.c"], "firmware.ld", 0, [f"-{optimization}", "-std=gnu23"])
    return wrapping.im4p("anef", wrapping.preload(linked, 0))


def class_kext(optimization: str = "O2", *, stripped: bool = False) -> bytes:
    """A kernel collection whose kext has IOKit's kind of classes, as an IM4P."""
    options = [f"-{optimization}", "-fapple-kext", "-fno-exceptions", "-fno-rtti", "-Wno-inconsistent-missing-override"]
    linked = link(["classes_kernel.cpp", "classes_kext.cpp"], "collection.ld", COLLECTION_BASE, options)
    collection = wrapping.fileset(linked._replace(symbols=[]) if stripped else linked, COLLECTION_BASE)
    return wrapping.im4p("krnl", collection, compressed=True)


def build(folder: Path, samples: list[Sample]) -> dict[Sample, Path]:
    """Writes the samples into a folder, with a manifest, and gives their paths."""
    manifest = "synthetic: true\nimages:\n"
    for sample in samples:
        (folder / sample.file_name).write_bytes(sample.im4p())
        source = f"{sample.kind}.c for chip {sample.chip} at -{sample.optimization}"
        manifest += f"- {{file: {sample.file_name}, generation: {sample.generation}, source: {source}}}\n"
    if samples is COMMITTED:
        (folder / RING_FIRMWARE).write_bytes(ring_firmware())
        manifest += f"- {{file: {RING_FIRMWARE}, generation: toy3, source: rings.c at -Os}}\n"
    (folder / "manifest.yaml").write_text(manifest)
    return {sample: folder / sample.file_name for sample in samples}


@cache
def _link(kind: str, chip: int, optimization: str) -> Linked:
    options = [f"-DCHIP={chip}", f"-{optimization}", "-std=gnu23", "-fno-jump-tables"]
    if kind == "firmware":
        return link(["firmware.c"], "firmware.ld", FIRMWARE_BASES[chip], options)
    return link(["kernel.c", "kext.c"], "collection.ld", COLLECTION_BASE, options)
