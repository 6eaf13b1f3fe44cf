import bz2
import gzip
import lzma
import random
import re
import struct
import tarfile
import tracemalloc
import zipfile

import lzfse
import pytest

import anefw
from anefw import FormatError, UnsupportedError
from anefw_formats.containers import limits
from anefw_formats.containers.streams import zstd
from helpers import ROOT, cli, rows, write

COMPRESSORS = {"gz": gzip.compress, "xz": lzma.compress, "zst": zstd.compress, "bz2": bz2.compress}
DRIVER = min((ROOT / "corpus" / "drivers").glob("*.ko")).read_bytes()


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_a_compressed_module(suffix, load):
    compress = COMPRESSORS[suffix]
    packed = compress(DRIVER[:99]) + compress(DRIVER[99:])
    assert load(packed, f"a.ko.{suffix}")["a.ko"].id == load(DRIVER)[""].id
    with pytest.raises(FormatError, match="cut short"):
        load(packed[:-9])


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_a_compressed_tar(suffix, build, load):
    images = load(COMPRESSORS[suffix](build.tar({"./lib/a.ko": DRIVER, "empty": b""})))
    assert {name: image.format for name, image in images.items()} == {"": "tar", "lib/a.ko": "elf", "empty": "unknown"}


def test_the_same_bytes_loose_and_in_archives_are_one_image(build, tmp_path):
    folder, db = tmp_path / "in", tmp_path / "kb.db"
    write(folder / "a.ko", DRIVER)
    write(folder / "b.zip", build.zip({"../../c.ko": DRIVER, "d.tar": build.tar({"e.ko.xz": lzma.compress(DRIVER)})}))
    cli("analyze", folder, "--db", db, "--only", "decode")
    found = rows(db, "SELECT path, image, parent_sha256 IS NULL FROM images WHERE kind = 'code' ORDER BY path")
    assert [(path.removeprefix(f"{folder}/"), loose) for path, _, loose in found] == [
        ("a.ko", 1),
        ("b.zip!../../c.ko", 0),
        ("b.zip!d.tar!e.ko.xz!e.ko", 0),
    ]
    assert len({image for _, image, _ in found}) == 1
    assert sorted(path.name for path in tmp_path.rglob("*.ko")) == ["a.ko"]


def test_every_entry_of_a_tar_is_accounted_for(tmp_path):
    with tarfile.open(tmp_path / "a.tar", "w", format=tarfile.GNU_FORMAT) as archive:
        for name in ("a.ko", "a.ko", "._a.ko", ".DS_Store", "__MACOSX/b", "caf\udce9"):
            archive.add(write(tmp_path / "file", DRIVER), name)
        for name, kind in (("hard", tarfile.LNKTYPE), ("loop", tarfile.SYMTYPE), ("pipe", tarfile.FIFOTYPE)):
            header = tarfile.TarInfo(name)
            header.type, header.linkname = kind, "a.ko" if name == "hard" else name
            archive.addfile(header)
    image = anefw.load(tmp_path / "a.tar")
    assert {member.name: member.read() for member in image.members} == dict.fromkeys(
        ["a.ko", "(2)/a.ko", "caf\\xe9", "hard"], DRIVER
    )
    assert [lint.location for lint in image.lints] == ["._a.ko", ".DS_Store", "__MACOSX/b", "loop", "pipe"]


def test_a_damaged_tar_is_not_read_in_part(build, load):
    data = build.tar({"a": b"1", "b": b"2"})
    for damaged in (data[:1024], data[:1100], data[:1536], data[:1030] + b"x" + data[1031:]):
        with pytest.raises(FormatError, match=r"at offset 0x[48]00"):
            load(damaged)
    packed = gzip.compress(data)
    with pytest.raises(FormatError, match="CRC"):
        load(packed[:-8] + bytes(4) + packed[-4:])


def test_a_damaged_or_encrypted_member_costs_only_itself(build, tmp_path):
    data = bytearray(build.zip({"damaged": DRIVER, "sound": DRIVER, "locked": b"secret"}))
    data[100] ^= 0xFF
    data[data.rindex(b"PK\1\2") + 8] |= 1
    db = tmp_path / "kb.db"
    cli("analyze", write(tmp_path / "a.zip", data), "--db", db, "--only", "decode", code=1)
    assert [path.rpartition("!")[2] for (path,) in rows(db, "SELECT path FROM errors")] == ["damaged"]
    assert rows(db, "SELECT rule, location FROM lints") == [("encrypted", "locked")]
    assert rows(db, "SELECT count(*) FROM images WHERE kind = 'code'") == [(1,)]


def test_a_disk_image_in_an_ipsw_is_never_held(build, tmp_path, environment):
    path = tmp_path / "restore.ipsw"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("system.dmg", lzma.compress(b"first block") + bytes(limits.BULK))
        archive.writestr("Firmware/ane/h13_ane_fw_styx_j5x.im4p", build.im4p(build.firmware()))
    list(anefw.load_all([write(tmp_path / "warm.zip", build.zip({"a": build.im4p(build.firmware())}))]))
    tracemalloc.start()
    images = [image for _, image in anefw.load_all([path], environment=environment)]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < limits.BULK / 8
    assert [(lint.rule, lint.location) for lint in images[0].lints] == [("unread-member", "system.dmg")]
    assert (images[-1].format, images[-1].generation) == ("macho", "h13")


def test_a_large_member_is_read_if_a_loader_wants_it(build, load, monkeypatch):
    monkeypatch.setattr(limits, "BULK", 100)
    firmware = build.firmware()
    for data in (build.zip({"a": firmware}), gzip.compress(build.tar({"a": firmware})), gzip.compress(firmware)):
        assert list(load(data).values())[-1].source.data == firmware
    assert list(load(gzip.compress(bytes(9000)))) == [""]
    monkeypatch.setattr(limits, "MOST_IN_MEMORY", 9000)
    for data in (build.zip({"a": firmware}), gzip.compress(firmware)):
        with pytest.raises(UnsupportedError, match="for one member"):
            load(data)


def test_totals_are_refused_from_the_headers_alone(build, load, monkeypatch):
    header = tarfile.TarInfo("huge")
    header.size = 1 << 40
    with pytest.raises(UnsupportedError, match="limit of 256 GiB"):
        load(gzip.compress(header.tobuf(tarfile.GNU_FORMAT)))
    data = bytearray(build.zip({str(index): b"" for index in range(100)}))
    for entry in re.finditer(b"PK\1\2", bytes(data)):
        struct.pack_into("<I", data, entry.start() + 24, 0xFFFFFFF0)
    with pytest.raises(UnsupportedError, match="limit of 256 GiB"):
        load(data)
    monkeypatch.setattr(limits, "MOST_MEMBERS", 2)
    for archive in (build.zip, build.tar):
        with pytest.raises(UnsupportedError, match="limit of 2 members"):
            load(archive(dict.fromkeys("abc", b"")))


def test_deep_nesting_is_refused(tmp_path):
    data = b"core"
    for _ in range(20):
        data = gzip.compress(data)
    result = cli("analyze", write(tmp_path / "deep", data), "--db", tmp_path / "kb.db", "--only", "decode", code=1)
    assert "nested more than 16 deep" in result.output


def test_no_damage_gives_a_traceback(build, load):
    members = {"a": b"text " * 99, "b": build.im4p(lzfse.compress(DRIVER[4:]))}
    choose, refused = random.Random(0), 0
    for data in (
        build.zip(members),
        build.tar(members),
        members["b"],
        *(pack(b"ab" * 99) for pack in COMPRESSORS.values()),
    ):
        for _ in range(100):
            damaged = bytearray(data)
            damaged[choose.choice([1, -1]) * choose.randrange(min(len(data), 160))] = choose.randrange(256)
            try:
                load(damaged)
            except (FormatError, UnsupportedError):
                refused += 1
    assert refused > 100
