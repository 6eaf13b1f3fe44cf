"""What a compiler and a linker made must run, once it is loaded, as its C source says."""

import pytest
import unicorn
from unicorn import arm64_const as registers

import anefw
from helpers import ROOT, write

SOURCE = """
extern long outside(long);
extern long shared_value;
char bytes[4] = {1, 2, 3, 4};
short halves[4] = {10, 20, 30, 40};
long longs[4] = {100, 200, 300, 400};
long *inner = &longs[2];
long *past_import = &shared_value + 1;
static long twice(long x) { return 2 * x; }
static long negated(long x) { return -x; }
long (*table[])(long) = {twice, negated, outside};
long compute(long x) {
    return table[0](x) + table[1](5) + table[2](x) + outside(x) + bytes[1] + halves[3] + longs[1] + *inner
        + (past_import - &shared_value);
}
"""
EXPECTED = 2 * 7000 - 5 + 7000 + 7000 + 2 + 40 + 200 + 300 + 1
RETURN = (0xD65F03C0).to_bytes(4, "little")


def call(image, name, argument):
    """Each import returns its argument."""
    cpu, stack = unicorn.Uc(unicorn.UC_ARCH_ARM64, unicorn.UC_MODE_ARM), 0x100000
    cpu.mem_map(0, stack + 0x1000)
    for address in image.imports:
        cpu.mem_write(address, RETURN)
    for section in image.sections:
        cpu.mem_write(section.address, section.data)
    for register, value in (("X0", argument), ("SP", stack), ("LR", stack)):
        cpu.reg_write(getattr(registers, f"UC_ARM64_REG_{register}"), value)
    cpu.emu_start(next(symbol.address for symbol in image.symbols if symbol.name == name), stack, count=1000)
    return cpu.reg_read(registers.UC_ARM64_REG_X0)


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_an_object_runs(level, zig, tmp_path):
    source, output = write(tmp_path / "a.c", SOURCE), tmp_path / "a.o"
    zig("clang", "-target", "arm64-apple-macos13", level, "-g", "-c", source, "-o", output)
    image = anefw.load(output)
    assert call(image, "compute", 7000) == EXPECTED
    assert {symbol.name for symbol in image.symbols if symbol.kind == "function"} == {"compute", "twice", "negated"}
    assert image.lints == ()


def test_an_arm64e_object_has_plain_pointers(zig, tmp_path):
    source, output = write(tmp_path / "a.c", SOURCE), tmp_path / "a.o"
    zig("clang", "-target", "arm64e-apple-macos13", "-fptrauth-calls", "-O1", "-c", source, "-o", output)
    image = anefw.load(output)
    address = {symbol.name: symbol.address for symbol in image.symbols}
    names = {**image.imports, **{value: name for name, value in address.items()}}
    table = [image.read_integer(address["table"] + 8 * index, 8) for index in range(3)]
    assert [names[pointer] for pointer in table] == ["twice", "negated", "outside"]


def test_a_library_runs(zig, tmp_path):
    source, built, output = write(tmp_path / "a.c", SOURCE), tmp_path / "a.o", tmp_path / "a.dylib"
    zig("clang", "-target", "arm64-apple-macos13", "-O1", "-c", source, "-o", built)
    zig(
        "build-lib",
        "-dynamic",
        "-target",
        "aarch64-macos",
        "-fallow-shlib-undefined",
        "-fno-compiler-rt",
        "-fno-ubsan-rt",
        built,
        f"-femit-bin={output}",
    )
    image = anefw.load(output)
    assert call(image, "compute", 7000) == EXPECTED
    assert "outside" in {image.imports.get(stub) for stub in image.stubs}


def test_the_corpus_is_linked_throughout():
    found = anefw.load_all(sorted((ROOT / "corpus" / "firmware").glob("*.im4p")))
    images = [image for _, image in found if image.kind == "code" and not image.background]
    assert {image.details["file_type"] for image in images} == {"preload", "kext"}
    for image in images:
        assert image.synthetic
        assert image.pointer_slots
        assert len(image.pointers) == len(image.pointer_slots) or image.imports
        assert image.lints == ()
