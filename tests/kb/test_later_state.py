"""What was deleted, changed or forgotten does not come back."""

import gzip
import io
import shutil
import sqlite3
import zipfile
from contextlib import closing

import pytest

import anefw
from helpers import PROGRAMS, ROOT, cli, rows, write

FIRST, SECOND = ((PROGRAMS / name).read_bytes() for name in ("rectify.hwx", "gated_conv.hwx"))
STATE = ("SELECT path, image FROM paths WHERE NOT gone ORDER BY path", "SELECT path FROM errors")


def archive(members):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as file:
        for name, content in members.items():
            file.writestr(zipfile.ZipInfo(name), content)
    return data.getvalue()


HISTORIES = {
    "deleted": (FIRST, None),
    "changed": (FIRST, SECOND),
    "broken": (FIRST, FIRST[:100]),
    "mended": (FIRST[:100], FIRST),
    "returned": (FIRST, None, FIRST),
    "changed back": (FIRST, SECOND, FIRST),
    "repacked": (archive({"one.gz": gzip.compress(FIRST)}), archive({"two": SECOND})),
}


@pytest.mark.parametrize(
    ("history", "how"),
    [
        *((history, "copied") for history in HISTORIES),
        *((history, "without times") for history in ("deleted", "changed", "broken", "repacked")),
        *((history, "apart") for history in ("changed", "broken", "mended", "repacked")),
    ],
)
def test_a_merge_keeps_the_later_state_of_a_path(tmp_path, environment, history, how):
    earlier, later, file = tmp_path / "earlier.db", tmp_path / "later.db", tmp_path / "in/a.hwx"
    for content in HISTORIES[history]:
        if later.exists():
            (shutil.move if how == "apart" else shutil.copy)(later, earlier)
        if content is None:
            file.unlink()
        else:
            write(file, content)
        anefw.analyze(file.parent, db=later, only="decode", jobs=1, environment=environment)
    if how == "without times":  # As older releases wrote them.
        for db in (earlier, later):
            with closing(sqlite3.connect(db)) as connection:
                connection.executescript(
                    "".join(f"UPDATE {t} SET seen = 0;" for t in ("_paths", "_gone_paths", "_load_errors"))
                )
    for order in (1, -1):
        merged = tmp_path / f"merged{order}.db"
        anefw.merge([earlier, later][::order], merged, environment=environment)
        assert [rows(merged, sql) for sql in STATE] == [rows(later, sql) for sql in STATE]
        assert anefw.status(db=merged)["files"] == anefw.status(db=later)["files"]
        assert set(rows(merged, "SELECT image, path FROM paths")) >= set(rows(earlier, "SELECT image, path FROM paths"))


@pytest.fixture
def without_secure_delete(monkeypatch):
    """As in SQLite's own default build."""
    connect = sqlite3.connect

    def careless(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.execute("PRAGMA secure_delete = OFF")
        return connection

    monkeypatch.setattr(sqlite3, "connect", careless)


@pytest.mark.parametrize("by_hash", [False, True])
@pytest.mark.parametrize("while_served", [False, True])
def test_forget_leaves_no_trace(tmp_path, without_secure_delete, by_hash, while_served):
    driver, db = ROOT / "corpus/drivers/toy_engine.ko", tmp_path / "kb.db"
    members = {"driver.ko": driver.read_bytes(), "cut.hwx": FIRST[:100]}
    secret = write(tmp_path / "in/unreleased.zip", archive(members))
    write(tmp_path / "in/kept.hwx", FIRST)
    for force in (False, True):  # The replaced runs leave free pages.
        anefw.analyze(secret.parent, db=db, only="registers,decode", force=force, jobs=1)
    sha256 = anefw.load(secret).source.sha256
    traces = ("toy_set_mode", "unreleased", "cut.hwx", sha256, anefw.load(driver).id)

    def found():
        stored = b"".join(path.read_bytes() for path in tmp_path.glob("kb.db*"))
        return tuple(trace for trace in traces if trace.encode() in stored)

    assert found() == traces
    with closing(sqlite3.connect(db)) as reader:
        if while_served:  # An open connection keeps the journal on disk.
            reader.executescript("PRAGMA journal_mode = WAL; SELECT * FROM images")
        assert cli("forget", sha256 if by_hash else secret, "--db", db).stdout == "forgot 2 images\n"
        assert found() == ()
    assert rows(db, "SELECT DISTINCT path FROM images JOIN tasks USING (image)") == [(str(tmp_path / "in/kept.hwx"),)]
