import os
import sys

import pytest

import anefw
from helpers import PROGRAMS, cli, patching_workers, rows, write

HWX = (PROGRAMS / "rectify.hwx").read_bytes()
RAW = (PROGRAMS / "difference.td").read_bytes()


def analyze(path, db, **arguments):
    return anefw.analyze(path, db=db, only="decode", **arguments)


def test_every_odd_file_is_accounted_for(tmp_path):
    folder = tmp_path / "in"
    write(folder / "sub/a.hwx", HWX)
    odd = b"caf\x1b[0m" if sys.platform == "darwin" else b"caf\xe9 \x1b[0m"  # APFS takes only UTF-8.
    write(folder / os.fsdecode(odd), HWX)
    write(folder / "empty", b"")
    write(folder / "unreadable", b"secret")
    os.mkfifo(folder / "pipe.hwx")
    (folder / "sub/loop").symlink_to(folder)
    (folder / "self").symlink_to("self")
    (folder / "dangling").symlink_to("nowhere")
    refusal = """
        import pathlib
        def guarded_open(path, *arguments, real_open=pathlib.Path.open, **options):
            if path.name == "unreadable":  # Permissions do not stop root.
                raise PermissionError(13, "Permission denied")
            return real_open(path, *arguments, **options)
        pathlib.Path.open = guarded_open
    """
    (folder / "unreadable").chmod(0)
    environment = patching_workers(tmp_path / "plugins", refusal)
    summary = analyze([folder, folder / "sub", folder], folder / "kb.db", environment=environment)
    assert (summary.analysed, summary.unchanged, summary.unknown, len(summary.skipped), summary.failed) == (
        1,
        1,
        1,
        4,
        1,
    )
    assert summary.files == 8
    assert rows(folder / "kb.db", "SELECT path, message FROM errors") == [
        (str(folder / "unreadable"), "Permission denied")
    ]
    found = rows(folder / "kb.db", "SELECT image, path FROM images WHERE kind = 'program' ORDER BY path")
    stored = odd.decode(errors="backslashreplace")
    assert found == [(found[0][0], f"{folder}/{stored}"), (found[0][0], f"{folder}/sub/a.hwx")]
    assert "\x1b" not in cli("query", "SELECT path FROM images", "--db", folder / "kb.db").stdout


def test_a_file_named_directly_gets_its_folders_manifest(tmp_path):
    analyze(PROGRAMS / "difference.td", tmp_path / "kb.db", generation="h13")
    assert rows(tmp_path / "kb.db", "SELECT generation, generation_source, synthetic FROM images") == [
        ("h16", "manifest", 1)
    ]
    assert rows(tmp_path / "kb.db", "SELECT name FROM tensors ORDER BY slot") == [("a",), ("y",), ("b",)]


def test_constants_are_part_of_the_image_and_no_image_themselves(tmp_path):
    for name in "ab":
        write(tmp_path / f"in/sub/{name}.stream", RAW)
        write(tmp_path / f"in/{name}.const", name.encode() * 64)
    entries = [
        f"- {{file: sub/{name}.stream, constants: {{file: {name}.const, slot: 9}}, parameters: {{n: 0x10, k: off}}}}"
        for name in "ab"
    ]
    write(tmp_path / "in/manifest.yaml", "\r\n".join(["Generation: M4 Pro", "images:", *entries]).encode("utf-8-sig"))
    summary = analyze(tmp_path / "in", tmp_path / "kb.db")
    assert (summary.analysed, summary.companions, summary.files) == (2, 3, 5)
    found = "SELECT count(DISTINCT image), count(DISTINCT sha256), generation, parameters FROM images"
    assert rows(tmp_path / "kb.db", found) == [(2, 1, "h16", '{"n": 16, "k": "off"}')]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("{file: a.td, constant: x}", "line 3: unknown key 'constant'; did you mean 'constants'"),
        ("{file: ../outside.td}", "outside the manifest's folder"),
        ("{file: a.td, constants: {file: link, slot: 1}}", "outside the manifest's folder"),
        ("{file: a.td, constants: {file: absent, slot: 1}}", "its constants, absent: No such file"),
        ("{file: absent.td}", "the manifest lists it"),
        ("{file: a.td, format: tdd}", "did you mean 'td'"),
        ("{file: a.td, tensors: [{name: y, slot: 7, direction: out, shape: [1, 2]}]}", "four positive numbers"),
    ],
)
def test_a_wrong_manifest_is_an_error_until_it_is_mended(tmp_path, entry, message):
    write(tmp_path / "in/a.td", RAW)
    (tmp_path / "in/link").symlink_to(write(tmp_path / "outside.td", RAW))
    write(tmp_path / "in/manifest.yaml", f"generation: h16\nimages:\n- {entry}")
    (error,) = analyze(tmp_path / "in", tmp_path / "kb.db").errors
    assert message in error.message
    write(tmp_path / "in/manifest.yaml", "generation: h16")
    analyze(tmp_path / "in", tmp_path / "kb.db")
    assert rows(tmp_path / "kb.db", "SELECT * FROM errors") == []
    assert rows(tmp_path / "kb.db", "SELECT generation FROM images WHERE path LIKE '%a.td' OR path IS NULL") == [
        ("h16",)
    ]


def test_a_generation_flag_claims_no_other_files(tmp_path):
    write(tmp_path / "in/notes.txt", "Some notes, which are no task stream at all.\n" * 40)
    write(tmp_path / "in/zeros", bytes(4096))
    for generation in ("h13", "h16"):
        summary = analyze(tmp_path / "in", tmp_path / "kb.db", generation=generation)
        assert (summary.unknown, summary.files) == (2, 2)


def test_findings_outlive_an_overwritten_file(tmp_path):
    analyze(write(tmp_path / "a.hwx", HWX), tmp_path / "kb.db")
    analyze(write(tmp_path / "a.hwx", (PROGRAMS / "gated_conv.hwx").read_bytes()), tmp_path / "kb.db")
    found = "SELECT path, tasks FROM images JOIN programs USING (image) ORDER BY tasks"
    assert rows(tmp_path / "kb.db", found) == [(None, 1), (str(tmp_path / "a.hwx"), 3)]
