import random
import struct

import pytest

import anefw
from anefw import AnefwError, FormatError
from helpers import cli, rows, write

KERNEL = 0xFFFFFE0007004000
SIGNED = ".diversity = 0xffff, .addrDiv = 1, .key = 3"
ANE = "com.apple.driver.AppleH11ANEInterface"


def arm64e(target, step, bind=""):
    return [
        (f"arm64e_rebase .target = {target}, .next = {step}", 0x8010),
        (f"arm64e_rebase .target = {target}, .high8 = 0x80, .next = {step}", 0x80 << 56 | 0x8010),
        (f"arm64e_auth_rebase .target = 0x20, {SIGNED}, .auth = 1, .next = {step}", 0x8020),
        (f"arm64e_bind{bind} .ordinal = 1, .addend = 0x7fff8, .bind = 1, .next = {step}", ("second", -8)),
        (f"arm64e_auth_bind{bind} .ordinal = 0, {SIGNED}, .bind = 1, .auth = 1", ("first", 0)),
    ]


def plain(target):
    return [
        (f"64_rebase .target = {target}, .high8 = 0x80, .next = 2", 0x80 << 56 | 0x8010),
        ("64_bind .ordinal = 1, .addend = 255, .bind = 1", ("second", 255)),
    ]


def kernel_cache(step):
    return [
        (f"64_kernel_cache_rebase .target = 0x10, .next = {step}", 0x8010),
        (f"64_kernel_cache_rebase .target = 0x20, {SIGNED}, .isAuth = 1, .next = {step}", 0x8020),
        ("64_kernel_cache_rebase .target = 0x30, .cacheLevel = 1", ("kernel_collection_1+0x30", 0)),
    ]


CHAINS = {
    1: arm64e(0x8010, 1),
    2: plain(0x8010),
    6: plain(0x10),
    7: arm64e(0x10, 2),
    8: kernel_cache(2),
    9: arm64e(0x10, 1),
    10: arm64e(0x8010, 2),
    11: kernel_cache(8),
    12: arm64e(0x10, 1, "24"),
    14: [
        ("arm64e_segmented_rebase .targetSegOffset = 0x10, .next = 2", 0x8010),
        (f"arm64e_auth_segmented_rebase .targetSegOffset = 8, .targetSegIndex = 1, {SIGNED}, .auth = 1", 0xC008),
    ],
}


@pytest.mark.parametrize("pointer_format", CHAINS)
def test_each_pointer_format_with_its_table_in_no_segment(pointer_format, build, load, pack_pointers):
    initializers, targets = zip(*CHAINS[pointer_format], strict=True)
    table = build.fixup_table(pointer_format, 0x4000, [0x18], [b"_first", b"_second"])
    image = load(build.firmware(bytes(0x18) + pack_pointers(initializers), table=table))[""]
    imports = {name: address for address, name in image.imports.items()}
    expected = [target if isinstance(target, int) else imports[target[0]] + target[1] for target in targets]
    assert image.pointer_slots == tuple(range(0xC018, 0xC018 + 8 * len(targets), 8))
    assert [image.read_integer(slot, 8) for slot in image.pointer_slots] == expected
    assert image.lints == ()


def test_firmware_is_mapped_by_its_segments_and_without_its_header(build, load):
    image = load(build.firmware(b"data"))[""]
    assert (image.base, image.entry, image.architecture) == (0x8000, 0x8004, "arm64")
    assert image.read_integer(0x8004, 4) == 0xD65F03C0
    assert image.read(0xC000, 4) == b"data"
    assert image.read(0xD000, 4) == bytes(4)
    assert not any(b"\xcf\xfa\xed\xfe" in section.data for section in image.sections)
    assert [(section.name, section.executable, section.writable) for section in image.sections] == [
        ("__TEXT.__text", True, False),
        ("__TEXT.__cstring", False, False),
        ("__DATA.__const", False, False),
        ("__DATA.__bss", False, True),
    ]


@pytest.mark.parametrize("base", [0, 0x8000, KERNEL])
@pytest.mark.parametrize(
    "listing",
    [
        {"starts": (10, 1, 0x4008), "unit": 2},
        {"starts": (10, 1, 0x1008), "unit": 1},
        {"starts": (10, 1, 0x4008), "unit": 0},
        {"starts": (10, 1, 0x1008), "unit": 0},
        {"starts": (0, 0x4008, 0xFFFFFFFF), "starts_name": b"__thread_starts", "unit": 0},
    ],
)
def test_chains_that_a_section_lists(base, listing, build, load):
    unsigned = (base + 4) % 2**43 | (base >> 56) << 43 | 4 << 51
    image = load(build.firmware(struct.pack("<4Q", 7, unsigned, 7, 1 << 63 | 0x100), base=base, **listing))[""]
    assert image.pointers == {base + 0x4008: base + 4, base + 0x4018: base + 0x100}
    assert image.read_integer(base + 0x4010, 8) == 7


def test_an_unknown_pointer_format_is_counted_and_the_rest_stands(build, load):
    image = load(build.firmware(b"data", starts=(99, 2, 0x4000, 0x4008)))[""]
    assert [(lint.location, lint.message[0]) for lint in image.lints] == [("chain of format 99", "2")]
    assert image.read(0xC000, 4) == b"data"


def test_threaded_binds(build, load):
    code = b"\xd0\x01" + b"\x40_puts\0\x90" + b"\x71\x00\xd1\x00"
    commands = (
        build.segment(b"__TEXT", 0x4000, 0, 0x1000),
        build.segment(b"__DATA", 0x5000, 0x1000, 0x10),
        build.command(0x80000022, struct.pack("<10I", 0, 0, 0x1010, len(code), *[0] * 6)),
    )
    pointers = struct.pack("<2Q", 1 << 63 | 1 << 51 | 0x20, 1 << 62)
    image = load(build.lay_out(0x1010, {0: build.header(6, *commands), 0x1000: pointers}) + code)[""]
    assert image.read_integer(0x5000, 8) == 0x4020
    assert image.imports[image.read_integer(0x5008, 8)] == "puts"


def test_a_kext_with_classic_relocations(build, load):
    external = struct.pack("<4I", 0x1000, 0x2D000000, 0x1004, 0x8D000000)  # BRANCH26, TLVP_LOAD_PAGE21
    local = struct.pack("<2I", 0x1008, 0x06000001)
    commands = (
        build.segment(b"__TEXT", 0, 0, 0x1000),
        build.segment(b"__TEXT_EXEC", 0x1000, 0x1000, 0x10, protection=5),
        build.command(0x2, struct.pack("<4I", 0x1028, 1, 0x1038, 8)),
        build.command(0xB, struct.pack("<56x4I", 0x1010, 2, 0x1020, 1)),
    )
    tables = external + local + struct.pack("<IB11x", 1, 1) + b"\0_IOLog\0"
    parts = {0: build.header(build.KEXT, *commands), 0x1000: struct.pack("<IIQ", 0x94000000, 0, 0x1004)}
    image = load(build.lay_out(0x1010, parts) + tables)[""]
    assert image.imports[0x1000 + 4 * (image.read_integer(0x1000, 4) - 0x94000000)] == "IOLog"
    assert image.pointers == {0x1008: 0x1004}
    assert [lint.location for lint in image.lints] == ["ARM64_RELOC_TLVP_LOAD_PAGE21"]


def test_encrypted_code_is_not_taken_for_instructions(build, load):
    commands = (
        build.segment(b"__TEXT", 0, 0, 0x1000, (b"__text", 0x800, 0x800, build.CODE)),
        build.command(0x2C, struct.pack("<4I", 0x800, 0x800, 1, 0)),
    )
    image = load(build.lay_out(0x1000, {0: build.header(2, *commands)}))[""]
    assert [section.executable for section in image.sections] == [False]
    assert [lint.rule for lint in image.lints] == ["encrypted"]


@pytest.mark.parametrize(("magic", "layout"), [(0xCAFEBABE, ">5I"), (0xCAFEBABF, ">IIQQI4x")])
def test_a_fat_file_with_arm64_second(magic, layout, build, load):
    intel, arm = build.header(2, cpu=0x01000007), build.firmware()
    table = struct.pack(layout, 0x01000007, 3, 0x100, len(intel), 8)
    table += struct.pack(layout, 0x0100000C, 0x80000002, 0x200, len(arm), 8)
    images = load(build.lay_out(0x200, {0: struct.pack(">II", magic, 2) + table, 0x100: intel}) + arm)
    assert [images[name].architecture for name in ("x86_64", "arm64e")] == ["x86_64", "arm64"]
    assert images["arm64e"].id == load(arm)[""].id


def test_a_java_class_is_not_a_fat_file(load):
    assert load(b"\xca\xfe\xba\xbe\0\0\0\x34" + bytes(100))[""].kind == "unknown"


def test_each_entry_of_a_fileset_is_linked_by_itself(build, load):
    names = ["com.apple.kernel", ANE, "com.apple.driver.AppleT8132ANEHAL", "com.apple.AppleLCDPanel", "a.PLANES"]
    container, *entries = load(build.fileset([name.encode() for name in names])).values()
    assert [member.name for member in container.members] == names
    assert [entry.background for entry in entries] == [True, False, False, True, True]
    assert len({entry.id for entry in entries}) == len(names)
    kernel_code = entries[0].sections[1].address
    for entry in entries:
        _, code, constants = entry.sections
        assert entry.pointers == {constants.address: code.address}
        assert entry.imports == ({} if entry is entries[0] else {kernel_code: "IOLog"})
        assert len(entry.source.data) < 0x4000


def test_an_entry_differs_with_the_collection_that_links_it(build, load):
    data = build.fileset([b"com.apple.kernel", ANE.encode()])
    one, other = load(data)[ANE], load(data.replace(b"_IOLog", b"_panic"))[ANE]
    assert one.source.sha256 == other.source.sha256
    assert one.id != other.id


def test_addresses_above_2_63_stay_exact(build, tmp_path):
    path, db = write(tmp_path / "kernelcache", build.fileset([b"com.apple.kernel", ANE.encode()])), tmp_path / "kb.db"
    address = KERNEL + 0x4000
    cli("analyze", path, "--db", db, "--only", "functions")
    assert rows(db, f"SELECT count(*) FROM functions WHERE address = {address:#x}") == [(1,)]
    sql = "SELECT address FROM functions WHERE address = :at"
    for output in ("json", "csv"):
        shown = cli("query", "--db", db, sql, "-p", f"at={address:#x}", "--format", output).stdout
        assert hex(address) in shown or str(address) in shown


def test_damage_names_its_offset(build, load):
    data = build.firmware(struct.pack("<Q", 0x7FF << 51), starts=(10, 1, 0x4000))
    with pytest.raises(FormatError, match="0xdffc, which no segment stores"):
        load(data)
    with pytest.raises(FormatError, match=r"0x2000: segment __TEXT takes"):
        load(data[:-1])
    with pytest.raises(FormatError, match=r"0x20: load command 0 of 3 is 0 bytes"):
        load(data[:36] + bytes(4) + data[40:])
    with pytest.raises(FormatError, match="load command 3 of 9"):
        load(data[:16] + b"\x09" + data[17:])


def test_no_damage_gives_a_traceback(build, load):
    table = build.fixup_table(7, 0x4000, [0], [b"_first"])
    choose, refused = random.Random(0), 0
    for data in (build.firmware(struct.pack("<Q", 1 << 62), table=table), build.fileset([b"a", b"ANE"])):
        places = [near for at, byte in enumerate(data) if byte for near in (at, at + 1) if near < len(data)]
        for _ in range(300):
            damaged = bytearray(data)
            damaged[choose.choice(places)] = choose.choice([0, 0x80, 0xFF, choose.randrange(256)])
            try:
                load(damaged)
            except (FormatError, anefw.UnsupportedError):
                refused += 1
            except AnefwError as error:
                pytest.fail(str(error))
    assert refused > 50


@pytest.mark.parametrize(
    ("packed", "expected"),
    [(0x9_7FC0_3000_00, ["9.511.3"]), (0x4D2_0000_0000_00, ["1234.0"]), (0x1_0080_3010_05, ["1.2.3.4.5"]), (0, [])],
)
def test_the_source_version_is_among_the_versions(build, tmp_path, packed, expected):
    file = write(tmp_path / "kext", build.header(build.KEXT, build.command(0x2A, struct.pack("<Q", packed))))
    assert anefw.analyze(file, db=tmp_path / "kb.db", only=["inventory"], jobs=1).errors == []
    found = rows(tmp_path / "kb.db", "SELECT version FROM versions WHERE kind = 'source-version'")
    assert [version for (version,) in found] == expected
