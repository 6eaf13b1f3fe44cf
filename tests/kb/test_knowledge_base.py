import json
import shutil
import sqlite3
import struct
from contextlib import closing

import pytest

import anefw
from anefw.kb.connection import MIGRATIONS
from anefw.kb.migrations import migrations
from helpers import PROGRAMS, cli, cli_process, rows, write

PUBLIC_VIEWS = {
    "images": "sha256 path kind format generation size parent_sha256 synthetic image",
    "tasks": "generation sha256 task offset size image",
    "register_writes": "generation sha256 task seq address value register image",
    "field_values": "generation sha256 task register field role value meaning written evidence image",
    "spec_fields": "generation register address field lsb width role evidence source",
    "tensors": "sha256 name direction slot n c h w image",
    "operations": "generation sha256 task kind in_c in_h in_w out_c out_h out_w "
    "kernel_h kernel_w stride_h stride_w groups image",
    "mmio_accesses": "generation sha256 origin function section section_offset "
    "direction width base offset strides image",
    "findings": "generation sha256 plugin kind subject summary evidence image",
    "errors": "path plugin message",
}


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    path = tmp_path_factory.mktemp("kb") / "a?b#c.db"
    anefw.analyze(PROGRAMS, db=path, only="decode")
    return path


@pytest.mark.parametrize("view", PUBLIC_VIEWS)
def test_public_views_have_their_columns(db, view):
    assert {name for (name,) in rows(db, f"SELECT name FROM pragma_table_info('{view}')")} >= set(
        PUBLIC_VIEWS[view].split()
    )


def test_the_version_counts_the_migrations(db):
    assert tuple(migration.name for migration in migrations._migrations) == MIGRATIONS
    assert rows(db, "PRAGMA user_version") == [(len(MIGRATIONS),)]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("PRAGMA user_version = 999", "newer release"),
        (
            "INSERT INTO _sqlite_migrations (migration_set, name, applied_at) VALUES ('anefw', 'later', '')",
            "newer release",
        ),
        ("PRAGMA application_id = 0", "not an anefw knowledge base"),
    ],
)
def test_a_database_that_is_not_ours_to_read_is_refused_untouched(db, tmp_path, change, message):
    other = shutil.copy(db, tmp_path / "other.db")
    with closing(sqlite3.connect(other, isolation_level=None)) as connection:
        connection.execute(change)
    before = other.read_bytes()
    assert message in cli("analyze", PROGRAMS, "--db", other, code=1).stderr
    assert message in cli("query", "SELECT 1", "--db", other, code=1).stderr
    assert (other.read_bytes(), list(tmp_path.iterdir())) == (before, [other])


def test_a_file_that_is_no_database_is_left_alone(tmp_path):
    path = write(tmp_path / "notes.txt", "my notes " * 100)
    assert "not a database" in cli("analyze", PROGRAMS, "--db", path, code=1).stderr
    assert path.read_text() == "my notes " * 100


def test_several_processes_can_create_a_database_at_once(tmp_path):
    processes = [
        cli_process("analyze", PROGRAMS, "--db", tmp_path / "kb.db", "--only", "decode", "-j", 1) for _ in range(5)
    ]
    assert [process.wait() for process in processes] == [0] * 5
    assert rows(tmp_path / "kb.db", "SELECT count(*) FROM tasks") == [(8,)]


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM _images",
        "DELETE FROM tasks",
        "DROP VIEW tasks",
        "PRAGMA user_version = 7",
        "ATTACH '{folder}/new.db' AS new",
        "VACUUM INTO '{folder}/new.db'",
        "SELECT 1; DELETE FROM _images",
        "SELEC 1",
        "no-such-query",
    ],
)
def test_queries_change_nothing(db, tmp_path, sql):
    before = db.read_bytes()
    cli("query", sql.format(folder=tmp_path), "--db", db, code=2)
    assert (db.read_bytes(), list(tmp_path.iterdir())) == (before, [])


def test_a_query_creates_no_database(tmp_path):
    cli("query", "SELECT 1", "--db", tmp_path / "absent.db", code=2)
    assert list(tmp_path.iterdir()) == []


def test_an_endless_query_is_stopped(db):
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n"
    assert "stopped after" in cli("query", endless, "--db", db, "--timeout", 0.1, code=1).stderr


def test_high_addresses_are_exact_in_every_format(db):
    sql = "SELECT :at AS address WHERE address = 0xfffffe0007004001"
    ask = ("query", sql, "--db", db, "-p", "at=0xfffffe0007004001", "--format")
    assert json.loads(cli(*ask, "json").stdout) == [{"address": 0xFFFFFE0007004001}]
    assert cli(*ask, "csv").stdout == f"address\n{0xFFFFFE0007004001}\n"
    assert "0xfffffe0007004001" in cli(*ask, "table").stdout
    assert anefw.query(sql, {"at": 0xFFFFFE0007004001}, db=db) == [{"address": 0xFFFFFE0007004001}]


def test_text_stays_text(db):
    sql = "SELECT '=1+1' AS a, -1 AS a, char(27) || '[2J' AS b, x'00ff' AS c, NULL AS d"
    assert cli("query", sql, "--db", db, "--format", "csv").stdout.startswith("a,a:1,b,c,d\n'=1+1,-1,")
    assert "\\x1b[2J" in cli("query", sql, "--db", db).stdout
    assert json.loads(cli("query", sql, "--db", db, "--format", "json").stdout) == [
        {"a": "=1+1", "a:1": -1, "b": "\x1b[2J", "c": "00ff", "d": None}
    ]
    assert json.loads(cli("query", "SELECT 1 WHERE 0", "--db", db, "--format", "json").stdout) == []


def test_every_named_query_runs(db):
    names = [query["name"] for query in json.loads(cli("query", "--list", "--format", "json").stdout)]
    answers = {name: anefw.query(name, db=db) for name in names}
    assert {"generation": "h14", "kind": "program", "format": "hwx", "images": 1, "paths": 1} in answers["overview"]
    assert answers["coverage"] == []  # Synthetic samples are no evidence about a chip.


def test_which_bits_vary_and_have_no_name(tmp_path):
    for name, bits in (("a", 0x80008000), ("b", 0x80000000)):
        text = f"generation h13\ntask\ncommon.input_size width=1 other={bits}"
        cli("asm", write(tmp_path / "a.asm", text), "-o", tmp_path / f"{name}.td")
    (tmp_path / "manifest.yaml").unlink()  # They stand for real ones.
    anefw.analyze(tmp_path, db=tmp_path / "kb.db", generation="h13", only="decode")
    (row,) = anefw.query("unnamed-bits", {"generation": "M1"}, db=tmp_path / "kb.db")
    assert list(row.values()) == ["h13", 0, "common.input_size", 15, 1, 1, 2]


def test_sql_reads_floats_as_struct_does(tmp_path):
    patterns = [0x0001, 0x03FF, 0x3555, 0x7BFF, 0x8000, 0xC500, 0x7C00, 0xFC00, 0x7E00, 0x7F7F, 0x0080]
    tasks = [
        f"task\npe.bias_scale scale={bits:#x}\npe.final_scale final_scale={bits << 16 | 1:#x}" for bits in patterns
    ]
    cli("asm", write(tmp_path / "a.asm", "\n".join(["generation h13", *tasks])), "-o", tmp_path / "a.hwx")
    anefw.analyze(tmp_path / "a.hwx", db=tmp_path / "kb.db", only="decode")
    found = rows(
        tmp_path / "kb.db",
        "SELECT value, width, meaning FROM field_values WHERE role IN ('pe.scale', 'pe.final_scale')",
    )
    assert len(found) == 2 * len(patterns)
    for value, width, meaning in found:
        (expected,) = struct.unpack("<e" if width == 16 else "<f", value.to_bytes(width // 8, "little"))
        assert float(meaning) == pytest.approx(expected, rel=1e-4, abs=0, nan_ok=True)


def test_the_file_is_whole_after_a_batch_that_a_reader_outlasts(tmp_path):
    db = tmp_path / "kb.db"
    anefw.analyze([], db=db)
    with closing(sqlite3.connect(db)) as reader:
        reader.execute("PRAGMA journal_mode = WAL")  # As a reader finds it during a batch.
        reader.execute("SELECT * FROM programs").fetchall()
        anefw.analyze(PROGRAMS / "gated_conv.hwx", db=db, only=["decode"])
        shutil.copy(db, tmp_path / "copy.db")
    assert rows(tmp_path / "copy.db", "SELECT tasks FROM programs") == [(3,)]
