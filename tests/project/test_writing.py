"""The rule for writing, and programs that are saved whole. test_outputs.py tries every verb."""

import errno
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import anefw
import anefw_emulate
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
        result = cli("run", RECTIFY, "-i", tmp_path / "in.npz", "-o", tmp_path / name, "--force", code=2)
        assert "is an input" in result.stderr
    assert snapshot(tmp_path) == before


def test_a_failed_renaming_is_undone(tmp_path, monkeypatch):
    anefw.write_file(tmp_path / "a", "old")
    anefw.write_file(tmp_path / "c", "old")
    before, replace = snapshot(tmp_path), Path.replace

    def fail(draft, target):
        if target.name == "c" and draft.read_text() == "new":
            raise PermissionError
        return replace(draft, target)

    monkeypatch.setattr(Path, "replace", fail)
    with pytest.raises(anefw.AnefwError), anefw.writing_together():
        for name in "abc":
            anefw.write_file(tmp_path / name, "new")
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
@pytest.mark.parametrize(("during", "result"), [("open", "old"), ("replace", "new")])
def test_a_signal_leaves_all_files_old_or_all_new(tmp_path, name, during, result):
    script = f"""if True:
        import pathlib, signal, anefw
        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.signal(signal.SIGHUP, signal.SIG_DFL)
        step = pathlib.Path.{during}
        def signalling(path, *arguments, **options):
            if path.name == "b":
                signal.raise_signal(signal.{name})
            return step(path, *arguments, **options)
        pathlib.Path.{during} = signalling
        with anefw.writing_together():
            for name in "abc":
                anefw.write_file(name, "new")
    """
    for file in "abc":
        anefw.write_file(tmp_path / file, "old")
    ended = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert abs(ended.returncode) % 128 == getattr(signal, name)
    assert snapshot(tmp_path) == {tmp_path / file: result.encode() for file in "abc"}
    anefw.write_file(tmp_path / "c", "its receipt is right")


def test_an_archive_can_go_to_a_device():
    assert cli("run", RECTIFY, "--random", "0", "-o", "/dev/null").stdout.startswith("y ")


def compile_op(op, output, *flags, code=0):
    return cli("compile", op, "--shape", "8", "-g", "m1", "-o", output, *flags, code=code)


def rewrite(verb, program, output, *flags, code=0):
    """Through `convert`, or through `disasm` and `asm`."""
    if verb == "asm":
        program = write(program.with_suffix(".asm"), cli("disasm", program).stdout)
    return cli(verb, program, "-o", output, *flags, code=code)


@pytest.fixture
def real_probe(tmp_path):
    """A folder as it comes from someone else: its probe counts as evidence."""
    (tmp_path / "made").mkdir()
    compile_op("sigmoid", tmp_path / "made/a.td")
    folder = shutil.copytree(tmp_path / "made", tmp_path / "real")
    write(folder / "manifest.yaml", (folder / "manifest.yaml").read_text().replace("  synthetic: true\n", ""))
    assert not anefw.load(folder / "a.td").synthetic
    return folder / "a.td"


@pytest.mark.parametrize("verb", ["convert", "asm"])
@pytest.mark.parametrize("older", [None, "sigmoid", "relu"])
@pytest.mark.parametrize(("op", "function"), [("tanh", np.tanh), ("abs", np.abs)])
def test_a_raw_stream_gets_its_own_constants(tmp_path, verb, older, op, function):
    compile_op(op, tmp_path / "source.hwx")
    if older:
        compile_op(older, tmp_path / "a.td")
    rewrite(verb, tmp_path / "source.hwx", tmp_path / "a.td")
    x = np.linspace(-2, 2, 8).reshape(1, 1, 1, 8)
    np.testing.assert_allclose(anefw_emulate.run(tmp_path / "a.td", {"x": x})["y"], function(x), atol=0.01)
    assert (tmp_path / "a.const").exists() == (op == "tanh")


@pytest.mark.parametrize("verb", ["convert", "asm"])
def test_a_real_probe_is_kept_or_with_force_becomes_synthetic(tmp_path, real_probe, verb):
    before = snapshot(real_probe.parent)
    rewrite(verb, tmp_path / "made/a.td", real_probe, code=2)  # Though the bytes are the same.
    assert snapshot(real_probe.parent) == before
    rewrite(verb, tmp_path / "made/a.td", real_probe, "--force")
    assert anefw.load(real_probe).synthetic


@pytest.mark.parametrize("flags", [["b.td"], ["b.ane"], ["b.hwx"], ["b.ane", "--eiln"]])
def test_what_is_converted_is_synthetic(real_probe, flags):
    cli("convert", real_probe, "-o", real_probe.with_name(flags[0]), *flags[1:])
    assert anefw.load(real_probe.with_name(flags[0])).synthetic and not anefw.load(real_probe).synthetic


def test_a_plan_spares_a_real_probe_and_writes_none(tmp_path, real_probe):
    probe = {"op": "relu", "c": 4, "h": 1, "w": 4}
    plan = write(tmp_path / "plan.yaml", anefw.probe_plan_text({"first": probe, "a": probe}))
    before = snapshot(tmp_path)
    assert "a.td exists" in cli("compile", plan, "-g", "m1", "-o", real_probe.parent, code=2).stderr
    assert snapshot(tmp_path) == before


def test_a_manifest_in_a_folder_above_is_heeded(tmp_path):
    (tmp_path / "sub").mkdir()
    compile_op("sigmoid", tmp_path / "sub/a.td")
    entries = "- {file: b.td, constants: {file: sub/a.const, slot: 8}}\n- {file: sub/r.hwx, parameters: {op: relu}}"
    write(tmp_path / "manifest.yaml", f"images:\n{entries}\n")
    assert "uses a.const" in compile_op("tanh", tmp_path / "sub/a.td", code=1).stderr
    compile_op("tanh", tmp_path / "sub/r.hwx", code=2)
    compile_op("tanh", tmp_path / "sub/r.hwx", "--force")
    assert anefw.load(tmp_path / "sub/r.hwx").source.hints.parameters["op"] == "tanh"


def test_a_manifest_keeps_its_line_ends(tmp_path):
    manifest = write(tmp_path / "manifest.yaml", b"images:\r\n- file: b.td\r\n")
    compile_op("relu", tmp_path / "a.td")
    assert manifest.read_bytes().count(b"\n") == manifest.read_bytes().count(b"\r\n") > 2


def test_an_edited_entry_is_kept(tmp_path):
    compile_op("relu", tmp_path / "a.td")
    manifest = tmp_path / "manifest.yaml"
    write(manifest, manifest.read_text() + "  computes: what I found out\n")
    before = snapshot(tmp_path)
    assert "the manifest entry of a.td was changed" in compile_op("abs", tmp_path / "a.td", code=2).stderr
    assert snapshot(tmp_path) == before


def test_a_manifest_keeps_its_spelling_and_comments(tmp_path):
    text = """\
        # top
        ---
        synthetic: True
        images:
          - file: a.td  # first
            parameters: {a: 010, b: 0X1f, d: 15:8, e: "14.10", f: 14.10, h: 2020-13-45, i: +5, j: off}
          - file: x.td
            tensors: []

          # above the last
          - {file: b.td}
        """
    manifest = write(tmp_path / "manifest.yaml", text)
    lines = manifest.read_text().splitlines()
    compile_op("relu", tmp_path / "x.td", "--force")
    assert [line for line in lines if line not in manifest.read_text().splitlines()] == ["    tensors: []"]


def test_programs_that_a_script_saves_together_share_a_manifest(tmp_path):
    program = anefw.load_program(RECTIFY)
    with anefw.writing_together():
        for name in ("a.td", "b.td"):
            anefw.save(program, tmp_path / name)
    assert [anefw.load_program(tmp_path / name).tensors for name in ("a.td", "b.td")] == [program.tensors] * 2


def test_a_script_needs_force_to_replace_a_stranger(tmp_path):
    theirs = Path(shutil.copy(PROGRAMS / "gated_conv.hwx", tmp_path))
    with pytest.raises(anefw.UsageError, match="force=True"):
        anefw.save(anefw.load_program(RECTIFY), theirs)
    anefw.save(anefw.load_program(RECTIFY), theirs, force=True)
    assert anefw.load_program(theirs).spec.generation == "h14"
