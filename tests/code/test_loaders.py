import contextlib
import random
import struct
import subprocess
import sys

import pytest

import anefw
from anefw import AnefwError, FormatError, Hints, Source, UnsupportedError
from anefw.arm64 import Flow
from anefw_formats.elf import ElfLoader
from anefw_formats.raw_arm64 import RawArm64Loader
from anefw_symbolic.instructions import read_code
from anefw_symbolic.mmio.analyzer import MmioAnalyzer

BUILDS = ("toy_engine.ko", "toy_engine_debug.elf", "toy_engine_stripped.so")
RELA, CALL26 = 4, 283


def load_elf(data, **hints):
    return ElfLoader().load(Source("test", bytes(data), Hints(**hints)), None)


def relocation_offsets(data):
    """Where each relocation lies in the file."""
    (table,), (count,) = struct.unpack_from("<Q", data, 0x28), struct.unpack_from("<H", data, 0x3C)
    headers = (struct.unpack_from("<4xI16xQQ", data, table + 64 * index) for index in range(count))
    return [at for kind, start, size in headers if kind == RELA for at in range(start, start + size, 24)]


def symbol(image, name):
    return next(symbol for symbol in image.symbols if symbol.name == name)


@pytest.mark.parametrize("base", [None, 0xFFFF_8000_0000_0000])
def test_an_object_is_linked_at_any_base(toys, base):
    image = load_elf((toys / "toy_engine.ko").read_bytes(), base=base)
    assert image.lints == ()
    assert base in (None, image.base)
    chips = symbol(image, "toy_chips").address
    assert [image.read(image.pointers[slot], 8) for slot in (chips, chips + 8)] == [
        struct.pack("<II", 0x40, 0x44),
        struct.pack("<II", 0x840, 0x848),
    ]
    probe = symbol(image, "toy_probe")
    code = read_code(image, probe.address, probe.size)
    callees = [probe.address + 4 * n + one.distance for n, one in enumerate(code) if one.flow is Flow.CALL]
    assert image.imports[callees[0]] == "ioremap"


def test_a_library_moves_with_its_signed_pointers(toys):
    data = (toys / "toy_engine_stripped.so").read_bytes()
    at_zero, moved = load_elf(data), load_elf(data, base=0x7000_0000)
    assert len(at_zero.pointers) == 2 + 9  # toy_chips and toy_operations
    assert moved.pointers == {slot + 0x7000_0000: to + 0x7000_0000 for slot, to in at_zero.pointers.items()}
    assert moved.id != at_zero.id


def test_segments_stand_in_for_a_missing_section_table(toys):
    data = bytearray((toys / "toy_engine_debug.elf").read_bytes())
    whole = load_elf(data)
    data[0x28:0x30], data[0x3C:0x40] = bytes(8), bytes(4)
    bare = load_elf(data)
    assert bare.section_at(bare.entry).executable
    assert bare.read(bare.entry, 16) == whole.read(symbol(whole, "toy_power_on").address, 16)


def test_an_unsupported_relocation_is_counted_and_the_rest_stand(toys):
    data = bytearray((toys / "toy_engine.ko").read_bytes())
    call = next(at for at in relocation_offsets(data) if struct.unpack_from("<I", data, at + 8) == (CALL26,))
    struct.pack_into("<I", data, call + 8, 549)  # thread-local
    image = load_elf(data)
    assert [(lint.location, lint.message[0]) for lint in image.lints] == [("R_AARCH64_TLSLE_ADD_TPREL_HI12", "1")]
    assert symbol(image, "toy_chips").address in image.pointers


def test_a_relocation_outside_its_section_is_a_lint_and_the_rest_is_kept(toys):
    data = bytearray((toys / "toy_engine.ko").read_bytes())
    symbols = load_elf(data).symbols
    struct.pack_into("<Q", data, relocation_offsets(data)[0], 0x10000)
    image = load_elf(data)
    assert [lint.rule for lint in image.lints] == ["relocation-out-of-range", "unapplied-relocation"]
    assert image.symbols == symbols


@pytest.mark.parametrize("name", BUILDS)
def test_every_truncation_is_an_error(toys, name):
    data = (toys / name).read_bytes()
    for size in range(0, len(data), 7):
        with pytest.raises(FormatError, match="at offset 0x"):
            load_elf(data[:size])


@pytest.mark.parametrize("name", BUILDS)
def test_damage_raises_nothing_unexplained(toys, analyzed, name):
    choose = random.Random(name)
    for _ in range(60):
        data = bytearray((toys / name).read_bytes())
        for _ in range(5):
            data[choose.randrange(len(data))] = choose.randrange(256)
        with contextlib.suppress(AnefwError):
            analyzed(load_elf(data))


def test_code_for_another_processor_loads_and_is_not_analysed(toys):
    data = bytearray((toys / "toy_engine.ko").read_bytes())
    struct.pack_into("<H", data, 18, 62)
    image = load_elf(data)
    assert (image.kind, image.architecture) == ("code", "x86_64")
    assert not MmioAnalyzer().accepts(image)


def test_raw_code_is_claimed_only_when_asked(tmp_path):
    path = tmp_path / "boot.bin"
    path.write_bytes(bytes.fromhex("c0035fd6"))
    assert anefw.load(path).kind == "unknown"
    image = anefw.load(path, base=0x8000)
    assert (image.format, image.entry, image.read_integer(0x8000, 4)) == ("raw-arm64", 0x8000, 0xD65F03C0)


@pytest.mark.parametrize("base", [None, 2, 2**64 - 4])
def test_raw_code_needs_a_usable_base(base):
    with pytest.raises(UnsupportedError, match="base"):
        RawArm64Loader().load(Source("boot", bytes(8), Hints(base=base)), None)


@pytest.mark.parametrize("linked", [0, 0x100E_0000, 0xFFFF_FFF0_0000_8000])
def test_raw_code_at_a_wrong_base_is_told_where_it_was_linked(tmp_path, linked):
    pytest.importorskip("ziglang")
    source = "".join(f"int get{n}(int x) {{ return x * {n + 3}; }}" for n in range(10))
    source += "const void *table[] = {" + "".join(f'"service {n}", get{n},' for n in range(10)) + "};"
    (tmp_path / "code.c").write_text(source)
    (tmp_path / "code.ld").write_text(f"SECTIONS {{ . = {linked}; .all : {{ *(.text* .rodata* .data*) }} }}")
    for command in ("clang -target aarch64-none-elf -O2 -c code.c", "ld.lld -T code.ld --oformat binary code.o -o raw"):
        subprocess.run([sys.executable, "-m", "ziglang", *command.split()], cwd=tmp_path, check=True)
    assert anefw.load(tmp_path / "raw", base=linked).lints == ()
    (lint,) = anefw.load(tmp_path / "raw", base=0x1010_0000).lints
    assert lint.rule == "doubtful-base"
    assert f"linked for {linked:#x}:" in lint.message
    for _ in range(2):
        summary = anefw.analyze([tmp_path / "raw"], db=tmp_path / "kb.db", base=0x1010_0000, only=["inventory"])
        assert summary.warnings == [f"{tmp_path / 'raw'}: {lint.message}"]


@pytest.mark.parametrize(
    ("ending", "rules"),
    [("c0035fd6", []), ("ff0f5fd6", []), ("1eff2fe1", ["doubtful-code"])],
    ids=["ret", "retab", "bx lr of 32-bit Arm"],
)
def test_raw_bytes_that_never_return_are_doubted(ending, rules):
    data = random.Random(0).randbytes(0x4000) + bytes.fromhex(ending)
    image = RawArm64Loader().load(Source("boot", data, Hints(base=0x8000)), None)
    assert [lint.rule for lint in image.lints] == rules


def test_registering_imports_no_heavy_library():
    script = (
        "import sys, anefw_formats, anefw_symbolic;"
        "anefw_formats.anefw_loaders(); anefw_symbolic.anefw_analyzers();"
        "print(*{'angr', 'lief', 'pyvex'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""
