"""Entries are put into notes in whatever style the user wrote them."""

import hashlib
import shutil

import pytest

import anefw
from anefw.code import Note
from anefw_symbolic.carry.text import with_entries
from helpers import ROOT

ODD = 'null: "é", {x} #\n\u2028 *y'
ADDED = [
    Note(kind="function", address=0x400000, comment=ODD),
    Note(kind="function", address=0x40003C, name="null", no_return=True),
    Note(kind="field", device="*0x4000->0x8", offset=-4, msb=5, lsb=4, name="F"),
]


@pytest.mark.parametrize(
    "written",
    [
        "functions:\n  0x400000: mine",
        "functions:\r\n    0X400000: mine, all mine # why\r\n\r\n# Next.\r\ndata:\r\n",
        "Functions: {4194304: mine, 0x40009c: {size: 8},}\ndevices: {}\n",
        "functions:\n  sub_400000:\n    NAME: mine\n    comment:\n    prototype: |\n      int f(\n      void)\n\n...\n",
        "functions:\n  0x400000: >-\n    mine\n  0x40003c:\ndevices:\n  '*0x4000 -> 0x08': {registers: {-4: R}}\n",
        "functions:\n  0x400000:\n    'mine'\n  0x40009c: &same {comment: x}\n  0x4000dc: *same\n",
    ],
)
def test_text_is_only_inserted(tmp_path, written):
    path = shutil.copyfile(ROOT / "corpus/versions/toy_clock_1.ko", tmp_path / "clock.ko")
    notes = tmp_path / "clock.notes.yaml"
    before = f"sha256: {hashlib.sha256(path.read_bytes()).hexdigest()}\n{written}"
    notes.write_bytes(before.encode())
    present = anefw.load(path).notes
    after = with_entries(before, "", present, ADDED)
    rest = iter(after)
    assert all(character in rest for character in before)
    notes.write_bytes(after.encode())
    now = anefw.load(path).notes
    assert [now.get(note.key).name for note in present] == [note.name for note in present]
    first, second, field = (now.get(note.key) for note in ADDED)
    assert (first.comment, second.name, second.no_return, field.name) == (ODD, "null", True, "F")
