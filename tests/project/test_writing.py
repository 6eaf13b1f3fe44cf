"""No verb writes over an input or the user's own file, and a failed write leaves the old file."""

import errno
import shutil

import numpy as np
import pytest

import anefw
from helpers import PROGRAMS, ROOT, cli, write

RECTIFY = PROGRAMS / "rectify.hwx"


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_full_disk_leaves_the_old_file_and_no_draft(tmp_path):
    def fill(file):
        file.write(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    anefw.write_file(tmp_path / "a", "good")
    with pytest.raises(anefw.AnefwError, match="a: No space left"):
        anefw.write_file(tmp_path / "a", fill)
    assert snapshot(tmp_path) == {tmp_path / "a": b"good"}


def test_its_own_file_is_replaced_until_someone_edits_it(tmp_path):
    for text in ("one", "two"):
        anefw.write_file(tmp_path / "a", text)
    write(tmp_path / "a", "mine")
    with pytest.raises(anefw.UsageError, match="was changed after anefw wrote it"):
        anefw.write_file(tmp_path / "a", "three")
    assert (tmp_path / "a").read_text() == "mine"


def test_files_that_are_written_together_all_appear_or_none(tmp_path):
    before = snapshot(write(tmp_path / "b", "mine").parent)
    with pytest.raises(anefw.UsageError, match="no record"), anefw.writing_together():
        for name in "ab":
            anefw.write_file(tmp_path / name, "new")
    assert snapshot(tmp_path) == before


def test_mutate_spares_a_folder_of_cases(tmp_path):
    before = snapshot(shutil.copytree(ROOT / "corpus/golden", tmp_path / "golden"))
    assert "cases.yaml" in cli("mutate", RECTIFY, "-o", tmp_path / "golden", code=2).stderr
    assert snapshot(tmp_path) == before


def test_run_spares_its_input_under_any_name(tmp_path):
    (tensor,) = (tensor for tensor in anefw.load_program(RECTIFY).tensors if tensor.direction == "in")
    np.savez(tmp_path / "in.npz", **{tensor.name: np.ones(tensor.shape)})
    (tmp_path / "link.npz").symlink_to("in.npz")
    before = snapshot(tmp_path)
    for name in ("in.npz", "link.npz"):
        assert "is an input" in cli("run", RECTIFY, "-i", tmp_path / "in.npz", "-o", tmp_path / name, code=2).stderr
    assert snapshot(tmp_path) == before


def test_an_edited_plan_is_kept(tmp_path):
    plan = tmp_path / "plan.yaml"
    cli("probes", "plan", "-o", plan)
    write(plan, plan.read_text() + "# mine\n")
    cli("probes", "plan", "-o", plan, code=2)
    assert plan.read_text().endswith("# mine\n")


@pytest.mark.parametrize(
    "command",
    [("convert", RECTIFY), ("asm", PROGRAMS / "rectify.asm"), ("compile", "relu", "--shape", "1,4,1,4", "-g", "m1")],
)
def test_a_text_file_is_not_replaced_by_a_program(tmp_path, command):
    notes = write(tmp_path / "notes.hwx", "mine")
    assert "notes.hwx exists" in cli(*command, "-o", notes, code=2).stderr
    assert notes.read_text() == "mine"
