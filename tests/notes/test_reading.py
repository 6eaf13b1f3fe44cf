"""Where notes are found, and how their mistakes are reported."""

import hashlib
import shutil
import zipfile

import pytest

import anefw
from anefw.code import NoteKey
from helpers import ROOT, cli, write


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("functons: {0x400000: a}", 2, "did you mean 'functions'"),
        ("functions:\n  0x400000: a\n  0x400002: b", 4, "no instruction starts at 0x400002"),
        ("functions:\n  0x40: a", 3, "not in the code of this image, whose base is 0x400000"),
        ("functions:\n  toy_clock_operation: a", 3, "did you mean toy_clock_operations"),
        ("functions:\n  0x400000: a\n  sub_400000: b", 4, "has an entry already, on line 3"),
        ("functions:\n  bus_read:\n    accessor: read(arg0)", 4, "is no accessor"),
        ("functions:\n  bus_read:\n    accessor: write32(arg0)", 4, "write it as write32(address, value)"),
        ("functions:\n  bus_read:\n    accessor: read32(base + arg1)", 4, "'base' is not a number"),
        ("functions:\n  bus_read:\n    accessor: read32(arg8)", 4, "arg0 to arg7"),
        ("functions:\n  0x400000: {verdict: maybe}", 3, "unknown value 'maybe'"),
        ('functions:\n  0x400000: "a\\nb"', 3, "one line"),
        ("devices:\n  a: {same_as: b}\n  b: {same_as: a}", 3, "in a circle"),
        ("devices:\n  a:\n    registers:\n      0: {fields: {'5:4': x, 4: y}}", 5, "overlap"),
        ("devices:\n  a:\n    registers:\n      010: x", 5, "octal or decimal"),
        ("dispatchers:\n  0x400000:\n    commands:\n      1: {fields: {8: a b}}", 5, "one that C takes"),
        ("members:\n  inner: {functions: {0x400000: a}}", 3, "no container"),
    ],
)
def test_a_mistake_is_reported_with_its_line(clock, text, line, cause):
    clock.write(text)
    with pytest.raises(anefw.AnefwError) as raised:
        anefw.load(clock.path)
    assert f"{clock.notes}:{line}: " in str(raised.value)
    assert cause in str(raised.value)


@pytest.mark.parametrize(("first", "cause"), [("sha256: 0123456789abcdef", "other bytes"), ("", "say which bytes")])
def test_notes_must_be_for_these_bytes(clock, first, cause):
    clock.notes.write_text(f"{first}\nfunctions: {{0x400000: probe}}\n")
    message = cli("disasm", clock.path, "--function", "probe", code=1).output
    assert cause in message
    assert hashlib.sha256(clock.path.read_bytes()).hexdigest() in message


def test_a_mistake_loses_no_finding_and_repeats_no_run(clock):
    clock.analyze("functions: {0x400000: probe}", only=["functions"])
    before = clock.rows("SELECT run, analyzer FROM runs")
    clock.write("functions: {0x400000: [probe]}")
    assert anefw.analyze(clock.path, db=clock.db, only=["functions"]).failed == 1
    clock.analyze("functions: {0x400000: probe}", only=["functions"])
    assert clock.rows("SELECT run, analyzer FROM runs") == before
    assert clock.rows("SELECT gone FROM images") == [(0,)]


def test_spellings_of_one_thing_are_one_key(clock):
    clock.write("devices: {'arg0 -> 0X010': {registers: {16: A}}, 4096: {registers: {0x1004: {fields: {4-5: B}}}}}")
    notes = anefw.load(clock.path).notes
    assert notes.get(NoteKey("register", device="arg0->0x10", offset=0x10)).name == "A"
    assert notes.get(NoteKey("field", device="0x2000", offset=4, msb=5, lsb=4)).name == "B"


@pytest.mark.parametrize("name", ["toy_clock_1.notes.yaml", "toy_clock_1.ko.Notes.YML", "kept/mine.yaml"])
def test_other_places_for_notes(clock, name):
    clock.write("functions: {0x400000: probe}")
    folder = clock.path.parent
    write(folder / name, clock.notes.read_bytes())
    clock.notes.unlink()
    if "/" in name:
        write(folder / "manifest.yaml", f"images: [{{file: toy_clock_1.ko, notes: {name}}}]")
    summary = anefw.analyze(folder, db=clock.db, only=["functions"])
    assert (summary.analysed, summary.unknown, summary.failed) == (1, 0, 0)
    assert clock.rows("SELECT name FROM functions WHERE named_by = 'notes'") == [("probe",)]
    assert anefw.notes_path(clock.path, anefw.Environment().specs) == folder / name


def test_notes_of_no_file_are_an_error(clock):
    write(clock.path.parent / "toy_clock.ko.notes.yaml", "functions: {}")
    (error,) = anefw.analyze(clock.path.parent, db=clock.db, only=["functions"]).errors
    assert error.path.endswith("toy_clock.ko.notes.yaml")


def test_a_container_hands_its_notes_to_its_members(noted, tmp_path):
    with zipfile.ZipFile(tmp_path / "both.zip", "w") as archive:
        archive.write(ROOT / "corpus/firmware/toy3_ane_fw_rings.im4p", "fw.im4p")
        archive.write(ROOT / "corpus/versions/toy_clock_1.ko", "drivers/clock.ko")
    (tmp_path / "made").mkdir()
    both = noted(shutil.move(tmp_path / "both.zip", tmp_path / "made"))
    both.write("members: {fw.im4p: {functions: {0xd0: unload}}, drivers/clock.ko: {functions: {0x400000: probe}}}")
    images = [image for _, image in anefw.load_all([both.path]) if isinstance(image, anefw.CodeImage)]
    assert [image.notes.names for image in images] == [{0xD0: "unload"}, {0x400000: "probe"}]
    both.write("functions: {0xd0: unload}")
    with pytest.raises(anefw.AnefwError, match="put the entries under `members:`"):
        anefw.load(both.path)


@pytest.mark.parametrize("name", ["a.ko", "z.ko"])
def test_copies_share_their_notes(clock, name):
    folder = clock.path.parent
    shutil.copyfile(clock.path, folder / name)
    clock.write("functions: {0x400000: probe}")
    named = "SELECT name FROM functions WHERE named_by = 'notes'"
    for path in (folder, folder / name):
        assert anefw.analyze(path, db=clock.db, only=["functions"]).warnings == []
        assert clock.rows(named) == [("probe",)]
    write(folder / f"{name}.notes.yaml", clock.notes.read_text().replace("probe", "other"))
    (warning,) = anefw.analyze(folder, db=clock.db, only=["functions"]).warnings
    assert "is for the same bytes, and differs" in warning
    assert clock.rows(named) == [("other" if name == "a.ko" else "probe",)]
