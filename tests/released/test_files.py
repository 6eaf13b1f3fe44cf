"""The files that a release wrote still open, whole. The changelog excuses nothing here."""

import json
import lzma
import re
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import anefw
from helpers import PROGRAMS, ROOT, cli, rows
from released.add_release import NEUTRAL_FOLDER, replace_text
from released.changelog import releases
from released.names import columns_by_view

HERE = Path(__file__).parent
USER = HERE / "user"
USER_FLAGS = ("--plugin-dir", USER / "plugins", "--spec-dir", USER / "specs")
NEWEST, *_, OLDEST = releases()
FORMATS = sorted(path.parent.name for path in HERE.glob("*/kb.db.xz"))
FROM_SPECS = re.compile(r"specs|chips|spec_\w+|field_values|header_values")
"""An analysis puts today's specs in place of the stored ones, and these views follow them."""
RENAMED = {"command_reads.name": "command", "command_accesses.name": "command"}
"""The changelog may give a column another name. Its values must then be found under that."""


@pytest.fixture
def samples(tmp_path):
    return shutil.copytree(USER / "samples", tmp_path / "samples")


@pytest.fixture
def old_db(request, samples, tmp_path):
    """A release's knowledge base, as if it had been made from `samples`."""
    db = tmp_path / "old.db"
    db.write_bytes(lzma.decompress((HERE / request.param / "kb.db.xz").read_bytes()))
    replace_text(db, NEUTRAL_FOLDER, f"{samples.parent}/")
    return db


def as_named_today(columns):
    return {view: [RENAMED.get(f"{view}.{name}", name) for name in names] for view, names in columns.items()}


def contents(columns, ask):
    """The rows of each view. SQLite spells each one, so that every way of asking gives the same text."""
    found = {}
    for view, names in columns.items():
        row = " || ', ' || ".join(f'quote(v."{name}")' for name in names)
        found[view] = Counter(ask(f'SELECT {row} AS row FROM "{view}" v'))
    return found


def in_file(db, columns):
    """What any SQLite client sees."""
    return contents(columns, lambda sql: [row for (row,) in rows(db, sql)])


def lost_rows(before, after):
    """One line for each view that lacks rows, with the first of them."""
    lost = {view: before[view] - after[view] for view in before}
    return "\n".join(f"{view} lacks {next(iter(found))}" for view, found in lost.items() if found)


@pytest.mark.parametrize("old_db", FORMATS, indirect=True)
def test_its_knowledge_base_is_whole_when_it_is_read_and_is_not_changed_by_that(old_db):
    columns, stored = columns_by_view(old_db), old_db.read_bytes()
    before = in_file(old_db, columns)
    assert all(before[view] for view in ("operations", "mmio_accesses", "commands", "command_runs", "padding_totals"))
    with anefw.KnowledgeBase(old_db, environment=anefw.Environment()) as kb:
        assert (
            lost_rows(before, contents(as_named_today(columns), lambda sql: [row["row"] for row in kb.rows(sql)])) == ""
        )
    assert old_db.read_bytes() == stored


@pytest.mark.parametrize("old_db", [OLDEST], indirect=True)
def test_the_verbs_that_read_take_an_old_knowledge_base_and_leave_it_as_it_is(old_db, tmp_path):
    stored = old_db.read_bytes()
    assert "gate" in cli("query", "padded", "--db", old_db, *USER_FLAGS).stdout
    cli("status", "--db", old_db)
    cli("export", "--db", old_db, "--format", "jsonl", "-o", tmp_path / "all.jsonl")
    cli("report", "--db", old_db, "-o", tmp_path / "manual")
    assert any("toy_engine.ko" in page.read_text() for page in (tmp_path / "manual").rglob("*.html"))
    assert old_db.read_bytes() == stored


@pytest.mark.parametrize("old_db", FORMATS, indirect=True)
def test_its_knowledge_base_is_whole_after_it_is_upgraded(old_db):
    columns = columns_by_view(old_db)
    before = in_file(old_db, columns)
    cli("analyze", PROGRAMS / "rectify.hwx", "--db", old_db, "--only", "decode", "--jobs", 1, *USER_FLAGS)
    after = in_file(old_db, as_named_today(columns))
    assert [view for view in columns if before[view] and not after[view]] == []
    stored = {view: found for view, found in before.items() if not FROM_SPECS.fullmatch(view)}
    assert lost_rows(stored, after) == ""
    assert rows(old_db, "PRAGMA integrity_check") == [("ok",)]
    for query in json.loads(cli("query", "--list", "--format", "json").stdout):
        anefw.query(query["name"], db=old_db)


@pytest.mark.slow
@pytest.mark.parametrize("old_db", [NEWEST], indirect=True)
def test_analysing_its_knowledge_base_again_gives_what_a_new_one_holds(old_db, samples, tmp_path):
    """It fails if an analyzer's findings have changed and its version has not."""
    cli("forget", samples.parent / "firmware", "--db", old_db)
    images = set(rows(old_db, "SELECT image, path FROM images"))
    new_db = tmp_path / "new.db"
    whole = ("--option", "inventory.background=true")  # The release listed all of a kernel collection.
    for db in (old_db, new_db):
        cli("analyze", samples, "--db", db, "--jobs", 1, *whole, *USER_FLAGS, code=1)  # One sample is cut short.
    columns = {
        view: [name for name in names if name not in ("run", "seconds")]
        for view, names in columns_by_view(new_db).items()
    }
    old, new = in_file(old_db, columns), in_file(new_db, columns)
    # The runs of a removed analyzer stay.
    old["runs"] = Counter({row: count for row, count in old["runs"].items() if "'send'" not in row})
    assert lost_rows(old, new) == lost_rows(new, old) == ""
    assert images <= set(rows(old_db, "SELECT image, path FROM images"))


@pytest.mark.slow
@pytest.mark.parametrize("old_db", ["f7729a5"], indirect=True)
def test_renewing_its_firmware_keeps_the_rows_of_a_removed_analyzer_and_ends_the_notice(old_db, samples):
    firmware = samples.parent / "firmware"
    firmware.mkdir()
    shutil.copy(ROOT / "corpus/firmware/toy1_ane_fw_O2.im4p", firmware)
    columns = {view: columns_by_view(old_db)[view] for view in ("command_runs", "command_accesses")}
    before = in_file(old_db, columns)
    assert all(before.values())
    assert "older analyzers" in cli("status", "--db", old_db).stderr
    cli("analyze", samples, firmware, "--db", old_db, "--jobs", 1, *USER_FLAGS, code=1)  # One sample is cut short.
    assert lost_rows(before, in_file(old_db, as_named_today(columns))) == ""
    assert cli("status", "--db", old_db).stderr == ""


@pytest.mark.parametrize("old_db", [OLDEST], indirect=True)
@pytest.mark.parametrize("order", [1, -1])
def test_its_knowledge_base_merges_with_a_new_one(old_db, tmp_path, order):
    new, merged = tmp_path / "new.db", tmp_path / "merged.db"
    anefw.analyze(PROGRAMS / "rectify.hwx", db=new, only=["decode"], jobs=1)
    anefw.merge([old_db, new][::order], merged)
    for sql in (
        "SELECT image, path FROM images",
        "SELECT image, task, expression FROM operations",
        "SELECT image, address, offset FROM mmio_accesses",
    ):
        assert sorted(rows(merged, sql), key=repr) == sorted(rows(old_db, sql) + rows(new, sql), key=repr)
    assert ("gate",) in rows(merged, "SELECT name FROM padded_tensors")


def test_a_users_plugin_and_spec_work(tmp_path):
    db = tmp_path / "kb.db"
    cli("analyze", USER / "samples/gated_conv.hwx", "--db", db, "--only", "padding", "--jobs", 1, *USER_FLAGS)
    assert ("gate", 0.5) in rows(db, "SELECT name, used FROM padded_tensors")
    assert rows(db, "SELECT tensors, programs FROM padding_totals") == [(4, 1)]
    assert rows(db, "SELECT address, lsb FROM spec_fields WHERE field = 'my_flag' AND generation = 'h16'") == [
        (0x7004, 3)
    ]
    assert cli(*USER_FLAGS, "tensors", USER / "samples/difference.td").stdout == "a b y\n"


@pytest.fixture(params=releases())
def old_specs(request, tmp_path):
    """It holds the spec that a release `inferred`, and its bundled ones as a user `copied` them."""
    shutil.unpack_archive(HERE / request.param / "specs.tar.xz", tmp_path / "specs")
    return tmp_path / "specs"


@pytest.mark.parametrize("origin", ["inferred", "copied"])
def test_its_specs_still_explain_and_run_a_program(old_specs, origin, tmp_path):
    program, flags = USER / "compiled/difference.td", ("--spec-dir", old_specs / origin)
    cli("spec", "check", old_specs / origin)
    assert "y = x - z" in cli("explain", program, *flags).stdout
    x, z = np.random.default_rng(0).integers(-99, 99, (2, 1, 8, 4, 200)).astype(np.float16)
    np.savez(tmp_path / "in.npz", x=x, z=z)
    cli("run", program, "-i", tmp_path / "in.npz", "-o", tmp_path / "out.npz", *flags)
    assert np.array_equal(np.load(tmp_path / "out.npz")["y"], x - z)


@pytest.mark.filterwarnings("ignore:.*(assumed|is taken to)")
@pytest.mark.parametrize("generation", ["m1", "m4"])
def test_copies_of_its_specs_still_compile_and_profile(old_specs, generation, tmp_path):
    from anefw_compile import Builder, save
    from anefw_emulate import run

    environment = anefw.Environment(spec_dirs=old_specs / "copied")
    builder, weights = Builder(generation, environment), np.random.default_rng(0).integers(-4, 4, (16, 8, 1, 1))
    program = builder.build(y=builder.conv(builder.input("x", (1, 8, 4, 32)), weights.astype(np.float16)))
    x = np.random.default_rng(1).integers(-9, 9, (1, 8, 4, 32)).astype(np.float16)
    assert np.array_equal(run(program, {"x": x})["y"], np.einsum("kc,nchw->nkhw", weights[:, :, 0, 0], x))
    save(program, tmp_path / "conv.td", environment=environment)
    assert "conv" in cli("profile", tmp_path / "conv.td", "--spec-dir", old_specs / "copied").stdout
