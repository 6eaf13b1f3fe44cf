"""`anefw notes`, on two releases of a made-up driver. Addresses and offsets are from its C source."""

import hashlib
import json
import shutil
import textwrap
from pathlib import Path

import pytest

import anefw
from anefw.code import NoteKey
from anefw_symbolic.carry import carry_notes, open_notes
from corpus.firmware import key
from corpus.firmware.samples import Sample
from helpers import ROOT, cli

PROBE, START, SET_RATE, LOG_EVENT = 0x400000, 0x40003C, 0x40009C, 0x4000DC
OLD_NOTES = f"""
    functions:
      {PROBE:#x}: probe
      {START:#x}: {{name: start, comment: "Gives up: 1000 tries.", prototype: int start(struct clock *clock)}}
      {SET_RATE:#x}: set_rate
      {LOG_EVENT:#x}: log_event
      bus_read: {{accessor: read32(arg0 + arg1)}}
      printk: {{no_return: false}}
    devices:
      arg0->0x0:
        name: clock
        registers:
          0x0: {{name: CONTROL, fields: {{0: RUN}}}}
          0x4: {{name: STATUS, fields: {{0: LOCKED}}}}
      arg0->0x8: {{name: pll, registers: {{0x28: PLL_STATUS}}}}
      arg0->0x10: {{verdict: reject}}
      arg3: nowhere
"""


def copied(source, folder):
    return Path(shutil.copyfile(ROOT / source, folder / Path(source).name))


def write_notes(path, text):
    notes = Path(f"{path}.notes.yaml")
    notes.write_bytes(f"sha256: {hashlib.sha256(path.read_bytes()).hexdigest()}\n{textwrap.dedent(text)}".encode())
    return notes


@pytest.fixture
def clocks(tmp_path):
    return [copied(f"corpus/versions/toy_clock_{version}.ko", tmp_path) for version in (1, 2)]


def test_all_is_carried_to_a_structure_that_has_grown_and_a_second_run_changes_nothing(clocks):
    old, new = clocks
    write_notes(old, OLD_NOTES)
    unplaced = json.loads(cli("notes", new, "--from", old, "--format", "json").stdout)
    assert [(one["what"], one["reason"]) for one in unplaced] == [("device arg3", "the old version has no such device")]

    image = anefw.load(new)
    (table,) = (symbol.address for symbol in image.symbols if symbol.name == "toy_clock_operations")
    names = [image.notes.names.get(image.pointers[table + 8 * slot]) for slot in range(5)]
    assert names == ["probe", "start", "set_rate", "log_event", None]
    assert image.notes.get(NoteKey("function", image.pointers[table + 8])).comment == "Gives up: 1000 tries."
    assert {note.about: note.name or note.verdict for note in image.notes if note.device} == {
        "device arg0->0x8": "clock",
        "register 0x0 of arg0->0x8": "CONTROL",
        "bits 0:0 of register 0x0 of arg0->0x8": "RUN",
        "register 0x4 of arg0->0x8": "STATUS",
        "bits 2:2 of register 0x4 of arg0->0x8": "LOCKED",
        "device arg0->0x10": "pll",
        "register 0x28 of arg0->0x10": "PLL_STATUS",
        "device arg0->0x18": "reject",
    }
    assert all(note.source.startswith("carried from toy_clock_1.ko, ") for note in image.notes)
    text = Path(f"{new}.notes.yaml").read_bytes()
    assert carry_notes(new, old).added == []
    assert Path(f"{new}.notes.yaml").read_bytes() == text


def test_the_users_entries_and_their_spelling_stay(clocks):
    old, new = clocks
    write_notes(old, f"functions:\n  {PROBE}: probe\n  {START}: {{name: start, comment: Old.}}\n  {SET_RATE}: set_rate")
    mine = f"""
        # Mine.
        functions:
            sub_{START:x}: my_start  # short
        data: {{toy_clock_operations: set_rate}}  # taken
    """
    notes = write_notes(new, mine)
    carried = carry_notes(new, old)
    (refused,) = carried.unplaced
    assert refused.name == "set_rate" and refused.reason.endswith("has it already")
    entries = [(note.name, note.comment) for note in anefw.load(new).notes]
    assert entries == [("my_start", "Old."), ("probe", None), ("set_rate", None)]
    assert all(part in notes.read_text() for part in ("# Mine.", "my_start  # short", "set_rate}  # taken"))


@pytest.mark.slow
def test_a_merged_device_takes_its_registers_along(clocks):
    old, new = clocks
    devices = "{arg0->0x0: {name: clock, registers: {0x104: EVENT}}, arg0->0x10: {same_as: clock + 0x100}}"
    write_notes(old, f"devices: {devices}")
    assert carry_notes(new, old).unplaced == []
    notes = anefw.load(new).notes
    merged = notes.get(NoteKey("device", device="arg0->0x18"))
    assert (merged.same_as, merged.same_as_offset) == ("arg0->0x8", 0x100)
    assert notes.get(NoteKey("register", device="arg0->0x8", offset=0x104)).name == "EVENT"


@pytest.mark.slow
def test_verdicts_on_functions_and_an_accessors_offset_follow_the_code(clocks):
    old, new = clocks
    functions = f"{{{LOG_EVENT}: {{verdict: reject}}, {SET_RATE}: {{accessor: 'write32(arg0->0x8 + 0x20, arg1)'}}}}"
    write_notes(old, f"functions: {functions}")
    assert carry_notes(new, old).unplaced == []
    image = anefw.load(new)
    (table,) = (symbol.address for symbol in image.symbols if symbol.name == "toy_clock_operations")
    set_rate, log_event = (image.notes.get(NoteKey("function", image.pointers[table + 8 * slot])) for slot in (2, 3))
    assert (set_rate.accessor, log_event.verdict) == ("write32(arg0->0x10 + 0x20, arg1)", "reject")


@pytest.mark.slow
def test_symbols_name_a_stripped_firmware_and_a_command_follows_its_new_id(tmp_path):
    pytest.importorskip("ziglang")
    before, after = Sample("firmware", 1, "O2", False), Sample("firmware", 2, "Os", True)
    old, new = (copied(f"corpus/firmware/{sample.file_name}", tmp_path) for sample in (before, after))
    was, now = next(iter(key.command_changes().moved.values()))
    write_notes(old, f"dispatchers: {{engine_dispatch: {{commands: {{{was}: MINE}}}}}}")
    carry_notes(new, old)
    (image,) = (image for _, image in anefw.load_all([new]) if isinstance(image, anefw.CodeImage))
    truth = {symbol.address: name for name, symbol in after.symbols.items()}
    assert image.notes.names.items() <= truth.items()
    code = {symbol.address for name, symbol in after.symbols.items() if symbol.is_function and name in before.symbols}
    assert len(code & image.notes.names.keys()) >= 0.9 * len(code)
    assert [(note.id, note.name) for note in image.notes.of_kind("command")] == [(now, "MINE")]


def test_notes_are_started_where_the_manifest_says_and_then_checked(clocks):
    path = clocks[0]
    path.with_name("manifest.yaml").write_text(f"images: [{{file: {path.name}, notes: mine.yaml}}]")
    assert "wrote mine.yaml" in cli("notes", path).stderr
    notes = path.with_name("mine.yaml")
    assert f"sha256: {hashlib.sha256(path.read_bytes()).hexdigest()}\n" in notes.read_text()
    notes.write_text(notes.read_text() + "functions: {bus_read: read}\n")
    assert json.loads(cli("notes", path, "--format", "json").stdout) == [{"kind": "function", "entries": 1}]
    notes.write_text(notes.read_text() + "data: {0x10: lost}\n")
    assert "mine.yaml:11: 0x10 is not in this image" in cli("notes", path, code=1).stderr


def test_a_refusal_leaves_no_notes_behind(clocks, tmp_path):
    old, new = clocks
    text = tmp_path / "text.txt"
    text.write_text("no code")
    with pytest.raises(anefw.UnsupportedError):
        open_notes(text)
    with pytest.raises(anefw.UnsupportedError):
        carry_notes(new, text)
    with pytest.raises(anefw.UsageError, match="name two versions"):
        carry_notes(old, old)
    assert list(tmp_path.glob("*.yaml")) == []
