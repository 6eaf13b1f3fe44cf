"""Findings outlive a poorer reading of their file, and the file itself."""

import shutil

import pytest

import anefw
from helpers import PROGRAMS, ROOT, cli, contents, rows, write

STREAM = (PROGRAMS / "difference.td").read_bytes()
LOG = next((ROOT / "corpus/traces").glob("*.log"))


@pytest.fixture
def db(tmp_path):
    return tmp_path / "kb.db"


@pytest.fixture
def folder(tmp_path):
    """Two programs that count as real ones."""
    for name in ("rectify.hwx", "gated_conv.hwx"):
        write(tmp_path / "in" / name, (PROGRAMS / name).read_bytes().replace(b"anefw ", b"other "))
    return tmp_path / "in"


def analyze(folder, db, *flags, code=0):
    return cli("analyze", folder, "--db", db, "--only", "decode,trace", *flags, code=code)


def explained(db, **settings):
    return [row["path"].rpartition("/")[2] for row in anefw.query("explain", db=db, **settings)]


def test_a_forgotten_generation_deletes_nothing(tmp_path, db):
    write(tmp_path / "in/a.td", STREAM)
    shutil.copy(LOG, tmp_path / "in")
    analyze(tmp_path / "in", db, "-g", "h16")
    before = contents(db)
    assert rows(db, "SELECT count(*) > 0 FROM mmio_accesses") == [(1,)]
    assert "read as before" in cli("analyze", tmp_path / "in", "--db", db, "--only", "decode").stderr
    assert contents(db) == before


@pytest.mark.parametrize(("manifest", "code"), [("generaton: h13\n", 1), ("generation: [\n", 1), ("images: []\n", 0)])
def test_a_broken_manifest_deletes_nothing(tmp_path, db, manifest, code):
    write(tmp_path / "in/trace.log", LOG.read_bytes())
    write(tmp_path / "in/manifest.yaml", "generation: h13\nimages: [{file: trace.log}]\n")
    analyze(tmp_path / "in", db)
    before = rows(db, "SELECT * FROM mmio_accesses")
    write(tmp_path / "in/manifest.yaml", manifest)
    cli("analyze", tmp_path / "in", "--db", db, "--only", "decode", code=code)
    assert rows(db, "SELECT * FROM mmio_accesses") == before != []
    assert rows(db, "SELECT generation, gone FROM images") == [("h13", 0)]


def test_a_corrected_manifest_leaves_one_reading_even_after_a_failure(tmp_path, db):
    write(tmp_path / "in/a.td", STREAM)
    for generation, code in (("h16", 0), ("h13", 1), ("h18", 0)):
        write(tmp_path / "in/manifest.yaml", f"generation: {generation}\nimages: [{{file: a.td}}]\n")
        analyze(tmp_path / "in", db, code=code)
    assert rows(db, "SELECT generation FROM images") == [("h18",)]


def test_vanished_paths_are_marked_and_their_findings_stay(folder, db):
    analyze(folder, db)
    (folder / "gated_conv.hwx").unlink()
    (folder / "rectify.hwx").rename(folder / "moved.hwx")
    analyze(folder, db)
    paths = {path.rpartition("/")[2]: gone for path, gone in rows(db, "SELECT path, gone FROM paths")}
    assert paths == {"gated_conv.hwx": 1, "rectify.hwx": 1, "moved.hwx": 0}
    assert rows(db, "SELECT count(*) FROM tasks") == [(4,)]
    assert explained(db) == ["moved.hwx"]
    assert explained(db, gone=True) == ["gated_conv.hwx"] * 3 + ["moved.hwx"]
    assert [row["programs"] for row in anefw.query("coverage", db=db)] == [1]
    assert "forgot 1 image" in cli("forget", "--gone", "--db", db).output
    assert rows(db, "SELECT count(*) FROM tasks UNION ALL SELECT count(*) FROM paths") == [(1,), (1,)]


def test_an_image_that_is_met_elsewhere_loses_its_dead_path(folder, db):
    analyze(folder, db)
    analyze(folder.rename(folder.with_name("renamed")), db)
    assert rows(db, "SELECT count(*), sum(instr(path, '/renamed/') > 0) FROM images") == [(2, 2)]


def test_copies_count_once_and_a_file_that_returns_is_no_longer_gone(folder, db, tmp_path):
    shutil.copy(folder / "rectify.hwx", folder / "twin.hwx")
    analyze(folder, db)
    before = explained(db)
    assert before == ["gated_conv.hwx"] * 3 + ["rectify.hwx"]
    (folder / "gated_conv.hwx").rename(tmp_path / "away")
    analyze(folder, db)
    (tmp_path / "away").rename(folder / "gated_conv.hwx")
    analyze(folder, db)
    assert explained(db) == before
    assert rows(db, "SELECT sum(gone) FROM paths") == [(0,)]


def test_forgetting_a_folder_takes_the_builds_that_were_overwritten(folder, db):
    analyze(folder, db)
    shutil.copy(PROGRAMS / "rectify.hwx", folder)
    analyze(folder, db)
    assert "forgot 3 images" in cli("forget", folder, "--db", db).output
    assert rows(db, "SELECT count(*) FROM images") == [(0,)]


def test_the_manual_leaves_out_gone_images_unless_asked(folder, db, tmp_path):
    analyze(folder, db)
    (folder / "gated_conv.hwx").unlink()
    analyze(folder, db)
    for flags in ((), ("--gone",)):
        cli("report", "--db", db, "-o", tmp_path / "manual", *flags)
        assert any("gated_conv" in page.read_text() for page in (tmp_path / "manual").rglob("*.html")) == bool(flags)


def test_a_merge_keeps_what_is_gone(folder, db, tmp_path):
    analyze(folder, db)
    (folder / "gated_conv.hwx").unlink()
    analyze(folder, db)
    anefw.merge([db], tmp_path / "all.db")
    assert sorted(rows(tmp_path / "all.db", "SELECT * FROM paths")) == sorted(rows(db, "SELECT * FROM paths"))
