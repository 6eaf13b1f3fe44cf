"""A verb that is given `--db` finds the image as it was stored, and answers as it does without."""

import gzip
import json
import shutil
import struct

import pytest

import anefw
from helpers import ROOT, cli, rows, write

DRIVER = (ROOT / "corpus/drivers/toy_engine.ko").read_bytes()
LOG = next((ROOT / "corpus/traces").glob("*.log"))
SURVEY = ("--only", "registers", "--jobs", 1)
CALL = ("--call", "toy_set_mode", "--set", "x1=2")
PATHS = "SELECT image, path FROM images WHERE NOT gone ORDER BY path"
EXECUTED = """SELECT DISTINCT generation, gone FROM mmio_accesses JOIN images USING (image, generation)
    WHERE label = 'toy_set_mode'"""


@pytest.fixture
def db(tmp_path):
    return tmp_path / "kb.db"


def same_answer(db, *command):
    answer = cli(*command, "--db", db).stdout
    assert answer == cli(*command).stdout
    return answer


@pytest.mark.parametrize(
    ("name", "content"), [("a.ko", DRIVER), ("a.ko.gz", gzip.compress(DRIVER))], ids=["bare", "member"]
)
def test_a_file_and_its_copy_need_no_generation_again(tmp_path, db, name, content):
    driver, copy = write(tmp_path / name, content), write(tmp_path / "copy" / name, content)
    cli("analyze", driver, "-g", "m1", "--db", db, *SURVEY)
    same_answer(db, "emulate", driver, *CALL)
    assert rows(db, EXECUTED) == [("h13", 0)]
    # The accesses that were just recorded are no part of these answers.
    assert "str" in same_answer(db, "disasm", driver, "--function", "toy_set_mode")
    assert same_answer(db, "diff", driver, copy, "--format", "json").strip() == "[]"
    assert rows(db, "SELECT generation, count(path) FROM images WHERE kind = 'code' GROUP BY image") == [("h13", 2)]


def test_another_generation_leaves_the_stored_image_at_its_path(tmp_path, db):
    driver = write(tmp_path / "a.ko", DRIVER)
    cli("analyze", driver, "-g", "m1", "--db", db, *SURVEY)
    before = rows(db, PATHS)
    same_answer(db, "disasm", driver, "--function", "toy_set_mode", "-g", "m4")
    assert "counts as gone" in cli("emulate", driver, *CALL, "-g", "m4", "--db", db).stderr
    assert rows(db, PATHS) == before
    assert rows(db, EXECUTED) == [("h16", 1)]
    assert anefw.forget(driver, db=db) == 2


def test_the_python_calls_on_bytes_that_are_stored_with_two_generations(tmp_path, db):
    paths = {name: write(tmp_path / f"{name}.ko", DRIVER) for name in ("h13", "h16", "unknown")}
    for generation in ("h13", "h16"):
        anefw.analyze(paths[generation], generation=generation, db=db, only="symbolic.symbolic", jobs=1)
    image, kinds = anefw.load(paths["h13"]), [anefw.MmioAccess]
    expected = anefw.context_for(paths["h13"], image, kinds).findings(anefw.MmioAccess)
    assert expected
    for generation, path in paths.items():
        assert anefw.context_for(path, image, kinds, db=db).findings(anefw.MmioAccess) == expected
        anefw.record(path, image, [anefw.Lint(rule="r", location="l", message=generation)], plugin="p", name="n", db=db)
    assert sorted(rows(db, "SELECT generation, message FROM lints WHERE rule = 'r'")) == [
        (name, name) for name in paths
    ]
    assert anefw.diff(paths["h13"], paths["h16"], db=db) == []


def test_raw_code_needs_no_base_again(tmp_path, db):
    mov_x0_7, ret = 0xD28000E0, 0xD65F03C0
    code = write(tmp_path / "raw.bin", struct.pack("<2I", mov_x0_7, ret))
    cli("analyze", code, "--base", "0x8000", "--db", db, *SURVEY)
    for verb, flag in (("disasm", "--function"), ("emulate", "--call")):
        assert (
            cli(verb, code, flag, "0x8000", "--db", db).stdout
            == cli(verb, code, flag, "0x8000", "--base", "0x8000").stdout
        )
    before = rows(db, PATHS)
    same_answer(db, "disasm", code, "--function", "0x4000", "--base", "0x4000")
    assert rows(db, PATHS) == before
    assert anefw.diff(code, shutil.copy(code, tmp_path / "copy.bin"), db=db) == []


def test_a_timeline_shows_a_stored_trace_once(tmp_path, db):
    log = write(tmp_path / "a.log", LOG.read_bytes())
    cli("analyze", log, "-g", "m1", "--db", db, "--only", "trace")
    cli("timeline", log, "-o", tmp_path / "with.json", "--db", db)
    cli("timeline", log, "-o", tmp_path / "without.json")
    assert json.loads((tmp_path / "with.json").read_text()) == json.loads((tmp_path / "without.json").read_text())


def test_a_command_that_is_not_clear_lists_its_matches(db):
    error = cli("explain", ROOT / "corpus/firmware/toy1_ane_fw_O2.im4p", "--command", "GET", "--db", db, code=2).stderr
    names = ("CONFIG_GET", "RESOURCE_INFO_GET", "STATS_BUFFER_SIZE_GET", "MCACHE_SIZE_GET", "CPU_LOAD_GET")
    assert "5 matches" in error and all(f"CSNE_CMD_{name}" in error for name in names)
