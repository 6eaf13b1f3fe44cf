"""Damaged and unusual programs: an error with an offset, or the whole truth."""

import contextlib
import dataclasses
import random
import shutil
import struct

import pytest

import anefw
from anefw import AnefwError, FormatError, isa
from helpers import PROGRAMS, cli, rows, write

HWX = (PROGRAMS / "gated_conv.hwx").read_bytes()
ANE = (PROGRAMS / "gated_conv.ane").read_bytes()


def commands(data):
    offset = 32
    for _ in range(struct.unpack_from("<I", data, 16)[0]):
        kind, size, flavor = struct.unpack_from("<3I", data, offset)
        yield offset, kind, size, flavor
        offset += size


def changed(data, offset, value, form="<I"):
    result = bytearray(data)
    struct.pack_into(form, result, offset, value)
    return bytes(result)


DESCRIPTOR = next(offset for offset, kind, _, flavor in commands(HWX) if (kind, flavor) == (4, 1))
TASKS = HWX.index(anefw.load(PROGRAMS / "gated_conv.hwx").task_bytes)
SECOND_TASK = struct.unpack_from("<I", HWX, TASKS + 28)[0]


@pytest.mark.parametrize(
    ("name", "data", "cause", "offset"),
    [
        ("a.hwx", changed(HWX, 36, 0), "impossible size, 0", 32),
        ("a.hwx", changed(HWX, 16, 1000), "load command", None),
        ("a.hwx", changed(HWX, 16, 3), "do not fill", None),
        ("a.hwx", changed(HWX, 32 + 72 + 64, 1 << 30), "section 2 of __TEXT is cut short", None),
        ("a.hwx", changed(HWX, DESCRIPTOR + 0x81C, 4), "after 3 tasks, but 4 are declared", None),
        ("a.hwx", changed(HWX, DESCRIPTOR + 0x81C, 2), "after 3 tasks, but 2 are declared", None),
        ("a.hwx", changed(HWX, TASKS + SECOND_TASK + 28, SECOND_TASK), "chain loop", TASKS + SECOND_TASK + 28),
        ("a.hwx", changed(HWX, TASKS + 28, 1 << 20), "past the end", TASKS + 28),
        ("a.hwx", changed(HWX, TASKS + 28, 0), "data after the chain's last task", TASKS + SECOND_TASK),
        ("a.hwx", changed(HWX, TASKS + 40, 63 << 26), "runs past the task", TASKS + 40),
        ("a.hwx", b"some other file that is long enough", "magic", 0),
        ("a.hwx", b"", "header is cut short", 0),
        ("a.ane", changed(ANE, 12, 9), "after 3 tasks, but 9 are declared", None),
        ("a.ane", changed(ANE, 0x18, 1 << 40, "<Q"), "are not the payload's", 0),
        ("a.ane", changed(ANE, 0x20, 1 << 30), "do not fit 32 slots", 0x20),
        ("no-ending", ANE[:-1], "the payload should end at", len(ANE) - 1),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_broken_structure_is_an_error_with_its_offset(tmp_path, environment, name, data, cause, offset):
    with pytest.raises(FormatError, match=cause) as caught:
        anefw.load(write(tmp_path / name, data), environment=environment)
    assert str(caught.value).startswith(f"{tmp_path / name}: at offset 0x")
    assert offset in (None, caught.value.offset)


def assert_every_cut_fails(source, folder, environment, lengths):
    if (source.parent / "manifest.yaml").exists():
        shutil.copytree(source.parent, folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
        folder.chmod(0o755)
    data = source.read_bytes()
    for length in lengths:
        with pytest.raises(FormatError):
            anefw.load(write(folder / source.name, data[:length]), environment=environment)
            pytest.fail(f"{source.name} loads when cut to {length} bytes")


@pytest.mark.parametrize("name", ["gated_conv.hwx", "gated_conv.ane", "difference.td"])
def test_a_cut_corpus_program_never_loads(tmp_path, environment, name):
    size = (PROGRAMS / name).stat().st_size
    lengths = {*range(50), *random.Random(0).sample(range(size), 150), size - 1, max(size - 0x800, 0)}
    assert_every_cut_fails(PROGRAMS / name, tmp_path, environment, lengths)


@pytest.mark.parametrize("name", ["kernels/add.td", "kernels/div.td", "probes/h14/matmul_m1_k256_n512.td"])
def test_a_real_stream_cut_at_any_word_never_loads(shared, tmp_path, environment, name):
    source = shared / "samples" / name
    assert_every_cut_fails(source, tmp_path, environment, range(0, source.stat().st_size, 4))


@pytest.mark.parametrize("name", ["gated_conv.hwx", "gated_conv.ane", "rectify.hwx", "difference.td"])
def test_random_damage_gives_no_unexpected_exception(tmp_path, environment, name):
    data, choose = (PROGRAMS / name).read_bytes(), random.Random(name)
    used = [offset for offset in range(0, len(data) - 3, 4) if any(data[offset : offset + 4])]
    outcomes = set()
    for _ in range(150):
        value = choose.choice([0, 1, 0xFFFFFFFF, 1 << 31, choose.getrandbits(32), choose.getrandbits(12)])
        path = write(tmp_path / name, changed(data, choose.choice(used), value))
        try:
            program = anefw.load_program(path, generation="h16", environment=environment)
        except (FormatError, anefw.UnsupportedError):
            outcomes.add("refused")
            continue
        outcomes.add("loaded")
        assert list(anefw.isa.disassemble(program))
        for suffix in (".hwx", ".ane"):
            with contextlib.suppress(AnefwError):
                anefw.save(program, tmp_path / f"out{suffix}", environment=environment)
    assert outcomes == {"loaded", "refused"}


def test_sections_are_found_through_load_commands(tmp_path):
    """Reverse the commands, move every address, and put the tasks elsewhere with a decoy in their place."""
    data = bytearray(HWX + HWX[TASKS:])
    data[TASKS : TASKS + 4] = b"\xff" * 4
    moved = len(HWX) - TASKS
    text = next(offset for offset, *_ in commands(HWX) if HWX[offset + 8 : offset + 14] == b"__TEXT")
    for position in (text + 40, text + 72 + 48, text + 72 + 80 + 48):
        struct.pack_into("<I", data, position, struct.unpack_from("<I", data, position)[0] + moved)
    for position in range(32, TASKS, 4):
        if data[position + 3] == 0x30 and data[position] % 64 == 0 and data[position + 2] < 2:
            data[position + 3] = 0x55
    table = b"".join(reversed([data[offset : offset + size] for offset, _, size, _ in commands(data)]))
    data[32 : 32 + len(table)] = table
    image, original = anefw.load(write(tmp_path / "h16.signed", bytes(data))), anefw.load(PROGRAMS / "gated_conv.hwx")
    assert (image.generation, image.task_bytes, image.buffers) == ("h13", original.task_bytes, original.buffers)
    assert set(image.tensors) == set(original.tensors)


def test_an_ane_with_its_payload_at_0x800(tmp_path):
    older = anefw.load(write(tmp_path / "older", ANE[:0x800] + ANE[0x1000:]))
    assert older.task_bytes == anefw.load(PROGRAMS / "gated_conv.ane").task_bytes


@pytest.mark.parametrize(("subtype", "generation"), [(1, "h11"), (3, "h12"), (8, "unknown-subtype-8")])
def test_a_subtype_with_no_spec_is_never_decoded(tmp_path, subtype, generation):
    path, db = write(tmp_path / "a.hwx", changed(HWX, 8, subtype)), tmp_path / "kb.db"
    cli("analyze", path, "--db", db, "--generation", "h13", "--only", "decode")
    assert rows(db, "SELECT kind, generation FROM images") == [("program", generation)]
    assert rows(db, "SELECT count(*), (SELECT count(*) FROM tensors) FROM tasks") == [(0, 4)]
    assert rows(db, "SELECT rule FROM lints") == [("not-decoded",)]
    assert f"no spec for {generation}" in cli("explain", path, code=1).stderr


def test_a_raw_stream_has_no_default_generation(tmp_path):
    path = write(tmp_path / "a.td", (PROGRAMS / "difference.td").read_bytes())
    assert anefw.load(path).generation == "unknown"
    assert "--generation" in cli("disasm", path, code=1).stderr
    assert cli("explain", path.rename(tmp_path / "a.bin"), "-g", "M4 Pro").stdout == "t0: slot7 = slot6 - slot8\n"


def test_a_broken_file_leaves_no_findings_and_the_batch_goes_on(tmp_path):
    write(tmp_path / "in/cut.hwx", HWX[: TASKS + 700])
    write(tmp_path / "in/whole.hwx", HWX)
    cli("analyze", tmp_path / "in", "--db", tmp_path / "kb.db", "--only", "decode", code=1)
    ((path, plugin, message),) = rows(tmp_path / "kb.db", "SELECT * FROM errors")
    assert (path, plugin) == (str(tmp_path / "in/cut.hwx"), "formats")
    assert message.startswith(f"at offset {TASKS:#x}")
    assert rows(tmp_path / "kb.db", "SELECT count(*) FROM tasks") == [(3,)]


def test_an_ane_file_cut_by_the_difference_between_the_two_headers_is_refused(shared, tmp_path):
    whole = (shared / "samples/programs/mul_macos26_m4_01abfb.ane").read_bytes()
    assert "cut.ane" in cli("info", write(tmp_path / "cut.ane", whole[:-0x800]), code=1).stderr


def test_a_record_of_a_million_values_is_refused_before_they_are_listed(specs):
    grammar = specs["h16"].grammar
    kinds = tuple(
        dataclasses.replace(kind, length=kind.length and kind.length._replace(bias=1 << 20)) for kind in grammar.records
    )
    spec = dataclasses.replace(specs["h16"], grammar=dataclasses.replace(grammar, records=kinds))
    data = isa.encode(isa.assemble("generation h16\ntask\n0x0 other=1", specs).stream)
    with pytest.raises(FormatError, match="past the limit of 65536"):
        isa.decode(data, spec)
