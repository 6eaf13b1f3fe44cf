import random
import struct
import zlib

import lzfse
import pytest

import anefw
from anefw import FormatError, UnsupportedError
from helpers import cli, rows, write

# Three bytes; 9 more from the first of them; 3 from the ring's spaces; one byte.
LZSS_STREAM, LZSS_TEXT = b"\x27abc\xee\xf6\x00\x10!", b"abcabcabcabc   !"


def lzss(stream=LZSS_STREAM, text=LZSS_TEXT, size=None):
    header = b"complzss" + struct.pack(">3I", zlib.adler32(text), size or len(text), len(stream))
    return header.ljust(0x180, b"\0") + stream


def sizes(build, size):
    return build.der(0x30, build.der(2, b"\1"), build.der(2, size.to_bytes(4)))


def keybags(build):
    bags = (
        build.der(0x30, build.der(2, kind), build.der(4, bytes(16)), build.der(4, bytes(32))) for kind in (b"\1", b"\2")
    )
    return build.der(4, build.der(0x30, *bags))


def test_the_real_samples_hold_one_program(shared):
    images = {path.rpartition("/")[2]: image for path, image in anefw.load_all([shared / "samples" / "img4"])}
    program = images["hello.im4p!test"]
    assert program.id == images["hello.img4!IM4P!test"].id
    assert (program.architecture, len(program.source.data)) == ("x86_64", 49424)  # by openssl asn1parse
    assert images["hello.im4p"].details["description"] == "Test Image4 payload."
    assert [element["element"] for element in images["hello.img4"].describe()["elements"]] == ["manifest"]


@pytest.mark.parametrize(
    "text",
    [
        b"tiny",
        b"short and repeated " * 20,
        bytes(random.Random(0).choices(b"abcdefgh", k=300_000)),
        random.Random(0).randbytes(9000),
    ],
    ids=["stored", "lzvn", "several blocks", "incompressible"],
)
def test_lzfse_and_the_bytes_after_it(text, build, load):
    images = load(build.im4p(lzfse.compress(text) + b"more bvx$", sizes(build, len(text))))
    assert images[""].details["compression"] == "lzfse"
    assert (images["anef"].source.data, images["extra"].source.data) == (text, b"more bvx$")


def test_lzss_and_the_bytes_after_it(build, load):
    images = load(build.im4p(lzss() + build.firmware()) + b"padding")
    assert images["anef"].source.data == LZSS_TEXT
    assert images["extra"].format == "macho"
    assert images["trailing"].source.data == b"padding"


def test_compressed_payloads_are_checked(build, load):
    packed = lzfse.compress(b"text " * 5000)
    for data, cause in [
        (build.im4p(lzss(LZSS_STREAM.replace(b"b", b"x"))), "checksum"),
        (build.im4p(lzss(size=17)), "stated 17 bytes"),
        (build.im4p(lzss(size=15)), "stated 15 bytes"),
        (build.im4p(lzss()[:-1]), "too soon"),
        (build.im4p(packed[:-4]), "too soon"),
        (build.im4p(packed, sizes(build, 5)), "25000 bytes, not 5"),
        (build.im4p(packed[:4] + b"\1" + packed[5:]), "LZFSE"),
        (build.im4p(packed)[:-1], "cut short"),
        (b"", "cut short"),
    ]:
        with pytest.raises(FormatError, match=cause):
            load(data, "a.im4p")


def test_a_stated_size_over_the_limit_is_refused(build, load):
    for payload in (lzss(size=3 << 30), b"bvxn" + struct.pack("<II", 3 << 30, 0) + b"bvx$"):
        with pytest.raises(UnsupportedError, match="limit of 1024 MiB"):
            load(build.im4p(payload))


def test_further_elements_are_walked_by_tag_and_kept(build, load):
    properties = build.der(0xA0, build.der(0x30, build.der(0x16, b"PAYP"), build.der(0x31)))
    strange = b"\xff\x84\xea\x85\x9c\x42\x03new"
    images = load(build.im4p(lzfse.compress(b"text"), strange, properties, sizes(build, 4)))
    assert [each["element"] for each in images[""].describe()["elements"]] == ["unfamiliar", "properties", "sizes"]
    assert images[""].elements[0].content == b"new"
    assert [strange.hex() in lint.message for lint in images[""].lints] == [True]
    assert images["anef"].source.data == b"text"


def test_an_encrypted_payload_is_reported_and_the_batch_goes_on(build, tmp_path):
    secret = build.im4p(
        random.Random(0).randbytes(64), keybags(build), sizes(build, 999), tag=b"sepi", description=b"v7"
    )
    path, db = write(tmp_path / "in" / "a.im4p", secret), tmp_path / "kb.db"
    write(tmp_path / "in" / "b.im4p", build.im4p(build.firmware()))
    cli("analyze", tmp_path / "in", "--db", db, "--only", "decode")
    assert rows(db, "SELECT rule, message FROM lints") == [
        ("encrypted", "sepi (v7), 64 bytes, keybags: production, development; not decrypted")
    ]
    assert sorted(rows(db, "SELECT format FROM images")) == [("im4p",), ("im4p",), ("macho",)]
    assert "999" in cli("info", path).stdout


def test_keybags_beside_a_plain_payload_do_not_hide_it(build, load):
    assert load(build.im4p(build.firmware(), keybags(build)))["anef"].format == "macho"
