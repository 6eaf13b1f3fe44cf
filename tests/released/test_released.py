"""What worked with a release still works. Never change a release's folder to make these pass."""

import gzip
import json
import shutil
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import anefw
from anefw.kb.query import named_queries
from helpers import cli, rows
from released.add_release import NEUTRAL_FOLDER, replace_text
from released.surface import breaks, surface

HERE = Path(__file__).parent
USER = HERE / "user"
USER_FLAGS = ("--plugin-dir", USER / "plugins", "--spec-dir", USER / "specs")


@pytest.fixture(params=sorted(path.parent.name for path in HERE.glob("*/surface.json")))
def release(request):
    return HERE / request.param


@pytest.fixture
def samples(tmp_path):
    return shutil.copytree(USER / "samples", tmp_path / "samples")


@pytest.fixture
def old_db(release, samples, tmp_path):
    """The release's knowledge base, as if it had been made from `samples`."""
    db = tmp_path / "old.db"
    db.write_bytes(gzip.decompress((release / "kb.db.gz").read_bytes()))
    replace_text(db, NEUTRAL_FOLDER, f"{tmp_path}/")
    return db


def columns_by_view(db):
    views = rows(db, "SELECT name FROM sqlite_master WHERE type = 'view' AND name NOT GLOB '_*'")
    return {view: [name for (name,) in rows(db, "SELECT name FROM pragma_table_info(:v)", v=view)] for (view,) in views}


def contents(db, columns, leave_out=()):
    with closing(sqlite3.connect(db)) as connection:
        lists = {view: ", ".join(f'v."{c}"' for c in names if c not in leave_out) for view, names in columns.items()}
        return {view: Counter(connection.execute(f'SELECT {names} FROM "{view}" v')) for view, names in lists.items()}


def test_the_public_surface_has_only_grown(release):
    assert list(breaks(json.loads((release / "surface.json").read_text()), surface())) == []


def test_its_knowledge_base_answers_every_named_query_and_is_not_changed_by_that(old_db, tmp_path):
    before = old_db.read_bytes()
    environment = anefw.Environment(USER / "plugins")
    answers = {name: anefw.query(name, db=old_db, environment=environment) for name in named_queries(environment)}
    assert {"name": "gate", "used": 0.5} in answers["padded"]
    assert "y = a - b" in [row["expression"] for row in answers["explain"]]
    assert [Path(row["path"]).name for row in answers["errors"]] == ["cut.hwx"]
    cli("status", "--db", old_db)
    cli("export", "--db", old_db, "--format", "jsonl", "-o", tmp_path / "all.jsonl")
    cli("report", "--db", old_db, "-o", tmp_path / "manual")
    assert any("toy_engine.ko" in page.read_text() for page in (tmp_path / "manual").rglob("*.html"))
    assert old_db.read_bytes() == before


def test_its_knowledge_base_is_whole_after_it_is_upgraded(old_db):
    # The specs' rows are replaced by today's, and the fields of stored tasks follow from them.
    columns = columns_by_view(old_db)
    stored = {view: columns[view] for (view,) in rows(old_db, "SELECT view FROM _finding_types")}
    stored |= {view: columns[view] for view in ("images", "runs", "errors", "findings")}
    before = contents(old_db, stored)
    assert before["mmio_accesses"] and before["operations"] and before["padding_totals"]
    everything = [analyzer.name for _, analyzer in anefw.Environment().analyzers]
    anefw.analyze(db=old_db, skip=everything, jobs=1)
    after = contents(old_db, stored)
    # `findings` words each finding as the installed plugin does.
    assert after.pop("findings").total() == before.pop("findings").total()
    assert after == before
    assert rows(old_db, "PRAGMA integrity_check") == [("ok",)]


@pytest.mark.slow
def test_analysing_its_knowledge_base_again_gives_what_a_new_one_holds(old_db, samples, tmp_path):
    images = set(rows(old_db, "SELECT image, path FROM images"))
    for db in (old_db, tmp_path / "new.db"):
        cli("analyze", samples, "--db", db, "--jobs", 1, *USER_FLAGS, code=1)  # One sample is cut short.
    columns = columns_by_view(tmp_path / "new.db")
    old, new = (contents(db, columns, leave_out=("run", "seconds")) for db in (old_db, tmp_path / "new.db"))
    assert [view for view in columns if old[view] != new[view]] == []
    assert images <= set(rows(old_db, "SELECT image, path FROM images"))


@pytest.mark.parametrize("order", [1, -1])
def test_its_knowledge_base_merges_with_a_new_one(old_db, tmp_path, order):
    new, merged = tmp_path / "new.db", tmp_path / "merged.db"
    anefw.analyze(HERE.parents[1] / "corpus/programs/rectify.hwx", db=new, only=["decode"], jobs=1)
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


@pytest.fixture(params=["inferred", "copied"])
def old_specs(request, release, tmp_path):
    if request.param == "inferred":
        return release / "inferred"
    shutil.unpack_archive(release / "bundled-specs.zip", tmp_path / "specs")
    return tmp_path / "specs"


def test_its_specs_still_explain_and_run_a_program(old_specs, tmp_path):
    program, flags = USER / "samples/difference.td", ("--spec-dir", old_specs)
    cli("spec", "check", old_specs)
    assert "y = a - b" in cli("explain", program, *flags).stdout
    a, b = np.random.default_rng(0).integers(-99, 99, (2, 1, 8, 4, 256)).astype(np.float16)
    np.savez(tmp_path / "in.npz", a=a, b=b)
    cli("run", program, "-i", tmp_path / "in.npz", "-o", tmp_path / "out.npz", *flags)
    assert np.array_equal(np.load(tmp_path / "out.npz")["y"], a - b)


@pytest.mark.filterwarnings("ignore:.*assumed")
@pytest.mark.parametrize("old_specs", ["copied"], indirect=True)
@pytest.mark.parametrize("generation", ["m1", "m4"])
def test_copies_of_its_specs_still_compile_and_profile(old_specs, generation, tmp_path):
    from anefw_compile import Builder, save
    from anefw_emulate import run

    environment = anefw.Environment(spec_dirs=old_specs)
    builder, weights = Builder(generation, environment), np.random.default_rng(0).integers(-4, 4, (16, 8, 1, 1))
    program = builder.build(y=builder.conv(builder.input("x", (1, 8, 4, 32)), weights.astype(np.float16)))
    x = np.random.default_rng(1).integers(-9, 9, (1, 8, 4, 32)).astype(np.float16)
    assert np.array_equal(run(program, {"x": x})["y"], np.einsum("kc,nchw->nkhw", weights[:, :, 0, 0], x))
    save(program, tmp_path / "conv.td", environment=environment)
    assert "conv" in cli("profile", tmp_path / "conv.td", "--spec-dir", old_specs).stdout
