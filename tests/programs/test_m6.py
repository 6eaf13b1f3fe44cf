"""The M6: its own generation, and files with several streams."""

import struct

import numpy as np
import pytest

import anefw
import anefw_emulate
from anefw import FormatError, UnsupportedError
from helpers import PROGRAMS, cli, rows, write

PAGE = 0x4000
TEXT_ADDRESS = 0x30004000
STREAM_HEADER = struct.pack("<4I", 1, 0, 0, 0)
NAMES = ["main__nonbonded_ane0", "main__bonded_ane0", "main__bonded_ane1"]


def stream(width):
    """One task, marked as the last, that writes the input's width."""
    return STREAM_HEADER + struct.pack("<11I", 11 << 16, *[0] * 7, 9, 1, width)


def segment(name, section, address, size, offset):
    head = struct.pack("<2I16s4Q4I", 0x19, 152, name, address, size, offset, size, 5, 5, 1, 0)
    return head + struct.pack("<16s16s2Q8I", section, name, address, size, offset, *[0] * 7)


def hwx(text, starts):
    """Laid out as 751K/Apple-Neural-Engine-Microarchitecture-Study-M6 reports, in notes/hwx_h18g.md."""
    names, symbols = b"\0", b""
    for name, start in starts.items():
        symbols += struct.pack("<IBBHQ", len(names), 0xE, 2, 0, TEXT_ADDRESS + start)
        names += f"text_section_start_for_{name}\0".encode()
    commands = segment(b"__RUNTIME", b"__runtime", TEXT_ADDRESS - PAGE, 16, PAGE)
    commands += segment(b"__TEXT", b"__text", TEXT_ADDRESS, len(text), 2 * PAGE)
    commands += struct.pack("<6I", 2, 24, 0x1000, len(starts), 0x1000 + len(symbols), len(names))
    header = struct.pack("<8I", 0xBEEFFACE, 0x80, 11, 2, 3, len(commands), 0, 0)
    return ((header + commands).ljust(0x1000, b"\0") + symbols + names).ljust(2 * PAGE, b"\0") + text


TEXT = stream(64).ljust(PAGE, b"\0") + stream(33).ljust(PAGE, b"\0") + stream(31)
STARTS = {name: index * PAGE for index, name in enumerate(NAMES)}


@pytest.mark.parametrize(
    ("name", "generation"), [("m6", "h18g"), ("T8152", "h18g"), ("H18G", "h18g"), ("t8150", "h18")]
)
def test_the_m6_is_not_h18(specs, name, generation):
    assert specs.generation(name) == generation


def test_its_ne_registers_have_moved(specs):
    roles = specs["m6"].roles
    assert [roles[role][0].address for role in ("weights.format", "ne.mode", "ne.post_scale")] == [
        0x4900,
        0x4908,
        0x4914,
    ]


@pytest.mark.filterwarnings("ignore:.*assumed")
def test_a_program_that_ran_on_an_m6(shared):
    path = shared / "trials/programs/h18g/matvec_k256_n256_seeded.td"
    weights = np.load(path.with_suffix(".weights.npz"))["w"].astype(float)
    x = np.random.default_rng(0).normal(size=256).astype(np.float16)
    result = anefw_emulate.run(anefw.load_program(path), {"x": x.reshape(1, 1, 1, 256)})["y"]
    expected = weights.reshape(256, 256) @ x
    assert abs(result.ravel() - expected).max() < 1e-3 * abs(expected).max()


def test_every_stream_of_an_hwx_is_read(tmp_path):
    path, db = write(tmp_path / "a.hwx", hwx(TEXT, STARTS)), tmp_path / "kb.db"
    container, *streams = (image for _, image in anefw.load_all(path))
    assert [member.name for member in container.members] == [f"{name}.td" for name in NAMES]
    assert [image.generation for image in streams] == ["h18g"] * 3
    assert [list(task.writes) for image in streams for task in image.stream.tasks] == [[(4, 64)], [(4, 33)], [(4, 31)]]
    cli("analyze", path, "--db", db, "--only", "decode")
    assert rows(db, "SELECT count(*) FROM tasks") == [(3,)]
    assert rows(db, "SELECT location FROM lints WHERE rule = 'runtime-graph'") == [("__RUNTIME",)]
    error = cli("explain", path, code=1).stderr
    assert all(name in error for name in NAMES)


def test_streams_that_no_symbol_names_are_not_lost(tmp_path):
    unnamed_first = anefw.load(write(tmp_path / "a.hwx", hwx(TEXT, {"second": PAGE, "third": 2 * PAGE})))
    assert b"".join(member.read() for member in unnamed_first.members) == TEXT
    with pytest.raises(UnsupportedError, match="3 streams"):
        list(anefw.load_all(write(tmp_path / "b.hwx", hwx(TEXT, {}))))
    with pytest.raises(FormatError, match="'far' starts outside"):
        anefw.load(write(tmp_path / "c.hwx", hwx(TEXT, {"far": 3 * PAGE})))


def test_several_raw_streams_are_refused_with_their_offsets(tmp_path):
    error = cli("explain", write(tmp_path / "a.td", TEXT), "-g", "m6", code=1).stderr
    assert "3 streams of tasks, at 0x10, 0x4010, 0x8010" in error
    one = (PROGRAMS / "difference.td").read_bytes()
    twice = write(tmp_path / "b.td", one + bytes(-len(one) % 16) + one)
    assert "2 streams" in cli("explain", twice, "-g", "m4", code=1).stderr
