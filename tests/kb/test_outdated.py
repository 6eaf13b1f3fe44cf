"""Findings of older analyzers are announced, renewed, and never preferred by a merge."""

import json
import sqlite3
import subprocess
from contextlib import closing

import pytest

import anefw
from anefw.kb import migrations
from anefw.kb.connection import APPLICATION_ID
from helpers import ROOT, cli, cli_process, rows, write

PLUGIN = """
    import anefw
    class Counter(anefw.Analyzer):
        name, version, produces = {name!r}, {version}, (anefw.Lint,)
        def accepts(self, image):
            return True
        def analyze(self, image, context):
            yield anefw.Lint(rule="count", location="", message="{name} {version}")
    class Follower(Counter):
        name, version = "follower", 1
        def analyze(self, image, context):
            yield anefw.Lint(rule="follow", location="", message="after {name} {version}")
    anefw_analyzers = anefw.hookimpl(lambda: [Counter(), Follower()])
"""
FOUND = "SELECT message FROM lints WHERE rule = 'count'"


@pytest.fixture
def release(tmp_path):
    """The flags that load one version of the plugin `mine`."""

    def flags(name, version):
        plugin = write(tmp_path / f"{name}{version}/mine.py", PLUGIN.format(name=name, version=version))
        return "--plugin-dir", plugin.parent

    return flags


@pytest.fixture
def file(tmp_path):
    return write(tmp_path / "in/file", "any bytes")


def test_the_notice_names_a_step_that_ends_it(release, file, tmp_path):
    db = tmp_path / "kb.db"
    old, new = ("--db", db, *release("count", 1)), ("--db", db, *release("count", 2))
    cli("analyze", file, *old)
    anefw.record(file, anefw.load(file), [], plugin="emulate", name="emulate:boot", db=db)
    assert cli("status", *old).stderr == cli("status", "--db", db).stderr == ""
    cli("analyze", file, *new, "--only", "decode")
    answer = cli("query", FOUND, "--format", "json", *new)
    assert json.loads(answer.stdout) == [{"message": "count 1"}]
    (notice,) = answer.stderr.splitlines()
    assert "older analyzers: count;" in notice and f"`anefw analyze --db {db}`" in notice and str(file) in notice
    assert cli("status", *new).stderr == cli("report", "-o", tmp_path / "site", *new).stderr == answer.stderr
    cli("analyze", file, *new)
    assert cli("status", *new).stderr == ""
    assert rows(db, FOUND) == [("count 2",)]
    assert ("emulate:boot",) in rows(db, "SELECT analyzer FROM runs")


def test_the_notice_names_another_step_for_a_file_that_is_gone(release, file, tmp_path):
    new = ("--db", tmp_path / "kb.db", *release("count", 2))
    cli("analyze", file, *new[:2], *release("count", 1))
    file.unlink()
    assert "`anefw forget` those that you no longer have" in cli("status", *new).stderr
    cli("forget", file, *new)
    assert cli("status", *new).stderr == ""


def test_the_findings_of_a_removed_analyzer_stay_and_get_no_notice(release, file, tmp_path):
    db = tmp_path / "kb.db"
    cli("analyze", file, "--db", db, *release("count", 1))
    assert cli("status", "--db", db, *release("tally", 1)).stderr == ""
    cli("analyze", file, "--db", db, *release("tally", 1))
    assert sorted(rows(db, FOUND)) == [("count 1",), ("tally 1",)]


def test_serve_gives_the_notice_too(release, file, tmp_path):
    pytest.importorskip("datasette")
    cli("analyze", file, "--db", tmp_path / "kb.db", *release("count", 1))
    arguments = ("serve", "--db", tmp_path / "kb.db", "--port", 0, *release("count", 2))
    with cli_process(*arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as server:
        address = server.stdout.readline()
        server.terminate()
        _, remarks = server.communicate()
    assert address.startswith("http://") and "older analyzers: count;" in remarks


@pytest.mark.parametrize("order", [1, -1])
def test_a_merge_keeps_the_newer_analyzers_run(release, file, tmp_path, order):
    inputs = [tmp_path / "1.db", tmp_path / "2.db"]
    for version, db in enumerate(inputs, 1):
        cli("analyze", file, "--db", db, *release("count", version))
    assert "2 of its runs" in cli("merge", *inputs[::order], "-o", tmp_path / "all.db").stderr
    assert sorted(rows(tmp_path / "all.db", "SELECT message FROM lints")) == [("after count 2",), ("count 2",)]


@pytest.mark.parametrize("order", [1, -1])
def test_a_merge_keeps_the_installed_spec(tmp_path, order):
    write(tmp_path / "specs/h16.yaml", "generation: h16\nextends: h13\n")
    inputs = [tmp_path / "installed.db", tmp_path / "other.db"]
    anefw.analyze(db=inputs[0], only="decode")
    anefw.analyze(db=inputs[1], only="decode", environment=anefw.Environment(spec_dirs=tmp_path / "specs"))
    anefw.merge(inputs[::order], tmp_path / "all.db")
    fields = "SELECT * FROM spec_fields ORDER BY generation, address, lsb"
    assert rows(tmp_path / "all.db", fields) == rows(inputs[0], fields) != rows(inputs[1], fields)


def test_an_analyzer_can_be_chosen_apart_from_the_plugin_of_its_name(tmp_path):
    def ran(name, *flags):
        cli("analyze", ROOT / "corpus/drivers/toy_engine.ko", "--db", tmp_path / name, *flags)
        return {
            analyzer for (analyzer,) in rows(tmp_path / name, "SELECT analyzer FROM runs WHERE analyzer != '(load)'")
        }

    alone = ran("a.db", "--only", "symbolic.symbolic")
    assert "symbolic" in alone and not alone & {"messages", "registers"}
    assert ran("b.db", "--only", "functions", "--skip", "symbolic.symbolic") == {"functions"}


def test_an_older_format_keeps_its_biases_and_the_names_of_its_commands(tmp_path):
    old = tmp_path / "old.db"
    with closing(sqlite3.connect(old, isolation_level=None)) as connection:
        migrations.migrations.apply(migrations.Database(connection), stop_before="move_biases_into_fields")
        connection.executescript(f"""
            PRAGMA application_id = {APPLICATION_ID};
            PRAGMA user_version = 3;
            INSERT INTO _specs VALUES ('h99', '');
            INSERT INTO _spec_registers VALUES ('h99', 'task', 4, 'size', 255, NULL, NULL, NULL, '', '');
            INSERT INTO _spec_fields VALUES ('h99', 'task', 4, 0, 4, 'rows', 'unsigned', 1, NULL, 'inferred', '', ''),
                ('h99', 'task', 4, 4, 4, 'columns', 'unsigned', 1, NULL, 'inferred', '', '');
            INSERT INTO _spec_biases VALUES ('h99', 'task', 4, 4, 1);
            INSERT INTO _runs VALUES (1, NULL, 'h99', 'p', 'a', 1, '{{}}', NULL, NULL, NULL);
            CREATE TABLE _command_reads_rows (run INTEGER, name TEXT);
            INSERT INTO _command_reads_rows VALUES (1, 'PING');
            CREATE VIEW broken AS SELECT * FROM missing;""")
    before = old.read_bytes()
    old.chmod(0o444)
    anefw.merge([old], tmp_path / "new.db")
    for db in (old, tmp_path / "new.db"):
        biases = anefw.query("SELECT field, bias FROM spec_fields WHERE generation = 'h99' ORDER BY lsb", db=db)
        assert biases == [{"field": "rows", "bias": 0}, {"field": "columns", "bias": 1}]
        assert anefw.query("SELECT command FROM command_reads", db=db) == [{"command": "PING"}]
    assert old.read_bytes() == before
