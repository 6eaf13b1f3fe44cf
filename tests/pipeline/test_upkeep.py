"""merge, forget, status, and which work a batch repeats."""

import gzip
import json
import time

import anefw
from anefw.pipeline.workers.pool import LocalPool
from helpers import PROGRAMS, ROOT, cli, contents, rows, write

HWX = (PROGRAMS / "rectify.hwx").read_bytes()
FLAKY = """
    import pathlib, anefw
    class Flaky(anefw.Analyzer):
        name, produces = "flaky", ()
        def accepts(self, image):
            return image.kind == "program"
        def analyze(self, image, context):
            here = pathlib.Path(__file__).parent
            with (here / "log").open("a") as log:
                print(image.source.name, file=log)
            assert not (image.source.name == "b.td" and (here / "broken").exists())
            return []
    anefw_analyzers = anefw.hookimpl(lambda: [Flaky()])
"""


def test_merged_parts_equal_the_whole(distinct_programs, tmp_path):
    paths = sorted(distinct_programs.iterdir())[:9]
    broken, example = write(tmp_path / "broken.hwx", HWX[:100]), ROOT / "examples/anefw-cycles"
    with_plugin = anefw.Environment([example])
    anefw.analyze([*paths[:6], broken], db=tmp_path / "a.db", only="decode")
    anefw.analyze(paths[4:], db=tmp_path / "b.db", only="decode,cycles", environment=with_plugin)
    anefw.analyze([*paths, broken], db=tmp_path / "whole.db", only="decode")
    anefw.analyze(paths[4:], db=tmp_path / "whole.db", only="cycles", environment=with_plugin)
    before = [(tmp_path / name).read_bytes() for name in ("a.db", "b.db")]
    assert cli("merge", tmp_path / "a.db", tmp_path / "b.db", "-o", tmp_path / "c.db").stderr == ""
    assert contents(tmp_path / "c.db") == contents(tmp_path / "whole.db")
    assert rows(tmp_path / "c.db", "SELECT count(*) FROM task_cycles") == [(15,)]
    assert [(tmp_path / name).read_bytes() for name in ("a.db", "b.db")] == before
    assert anefw.analyze(paths, db=tmp_path / "c.db", only="decode").unchanged == 9
    assert "no record of writing it" in cli("merge", tmp_path / "a.db", "-o", tmp_path / "b.db", code=2).stderr


def test_in_a_merge_the_later_run_wins_unless_it_failed(tmp_path):
    for name, page_size in (("a", 64), ("b", 128)):
        anefw.analyze(
            PROGRAMS / "rectify.hwx",
            db=tmp_path / f"{name}.db",
            only="memory",
            options={"memory": {"page_size": page_size}},
        )
    anefw.analyze(
        PROGRAMS / "rectify.hwx", db=tmp_path / "c.db", only="memory", options={"memory": {"max_steps": None}}
    )
    assert rows(tmp_path / "c.db", "SELECT plugin FROM errors") == [("memory",)]
    (warning,) = anefw.merge([tmp_path / f"{name}.db" for name in "abc"], tmp_path / "all.db")
    assert "1 of its runs replace" in warning
    assert rows(tmp_path / "all.db", "SELECT DISTINCT page_size, (SELECT count(*) FROM errors) FROM buffer_usage") == [
        (128, 0)
    ]


def test_forget_takes_members_along_unless_they_are_elsewhere(tmp_path):
    other, db = (PROGRAMS / "gated_conv.hwx").read_bytes(), tmp_path / "kb.db"
    write(tmp_path / "in/packed/a.gz", gzip.compress(HWX))
    write(tmp_path / "in/packed/b.gz", gzip.compress(other))
    write(tmp_path / "in/packed/broken.hwx", HWX[:100])
    loose = write(tmp_path / "in/loose", other)
    anefw.analyze(tmp_path / "in", db=db, only="decode")
    assert cli("forget", tmp_path / "in/packed", "--db", db).stdout == "forgot 3 images\n"
    assert rows(db, "SELECT path, (SELECT count(*) FROM tasks), (SELECT count(*) FROM errors) FROM images") == [
        (str(loose), 3, 0)
    ]
    assert anefw.forget([anefw.load(loose).source.sha256[:8].upper()], db=db) == 1
    assert rows(db, "SELECT * FROM findings") == []
    assert "no such path" in cli("forget", loose, "--db", db, code=2).stderr
    assert anefw.analyze(loose, db=db, only="decode").analysed == 1


def test_status_and_retrying_only_what_failed(tmp_path):
    plugins, db = write(tmp_path / "plugins/flaky.py", FLAKY).parent, tmp_path / "kb.db"
    write(plugins / "broken", "")
    write(tmp_path / "in/a.hwx", HWX)
    write(tmp_path / "in/b.td", (PROGRAMS / "difference.td").read_bytes())
    write(tmp_path / "in/c.hwx", HWX[:100])
    common = ("--db", db, "--plugin-dir", plugins, "--only", "decode,flaky")
    cli("analyze", tmp_path / "in", "-g", "h16", *common, code=1)
    status = json.loads(cli("status", "--db", db, "--format", "json").stdout)
    assert status["files"] == [{"seen": 3, "unfinished": 0, "failed": 2}]
    assert [(row["analyzer"], row["done"], row["failed"], row["of_images"]) for row in status["coverage"]] == [
        ("decode", 2, 0, 2),
        ("flaky", 1, 1, 2),
    ]
    assert [row["path"][-5:] for row in status["failures"]] == ["/b.td", "c.hwx"]
    seconds = [row["seconds"] for row in status["slowest"]]
    assert len(seconds) == 3 and seconds == sorted(seconds, reverse=True)

    for name in ("broken", "log"):
        (plugins / name).unlink()
    write(tmp_path / "in/c.hwx", HWX + b"\0")
    write(tmp_path / "in/new.hwx", HWX + b"\0\0")
    assert "2 files: 2 analysed" in cli("analyze", "--retry-failed", *common).stdout
    assert sorted((plugins / "log").read_text().split()) == ["b.td", "c.hwx"]
    assert rows(db, "SELECT generation FROM images WHERE path LIKE '%b.td'") == [("h16",)]
    assert "failures" not in cli("status", "--db", db).stdout


def test_an_unchanged_file_is_not_read_again_but_a_changed_one_is(tmp_path, monkeypatch):
    path, db = write(tmp_path / "in/a.gz", gzip.compress(HWX)), tmp_path / "kb.db"
    write(tmp_path / "in/notes", "no program")
    time.sleep(0.1)
    anefw.analyze(path.parent, db=db, only="decode")
    with monkeypatch.context() as patch:
        patch.setattr(LocalPool, "_schedule", None)
        summary = anefw.analyze(path.parent, db=db, only="decode")
    assert (summary.unchanged, summary.unknown, summary.errors) == (2, 1, [])
    write(path, b"no longer an archive")
    assert anefw.analyze(path.parent, db=db, only="decode").unchanged == 0
    assert rows(db, "SELECT path FROM images WHERE kind = 'program'") == [(None,)]


def test_forget_and_merge_keep_the_specs_that_a_user_added(tmp_path):
    write(tmp_path / "specs/h99.yaml", "generation: h99\nextends: h16\n")
    db, fields = tmp_path / "kb.db", "SELECT count(*) > 0 FROM field_values WHERE generation = 'h99'"
    common = ("--db", db, "--only", "decode", "--spec-dir", tmp_path / "specs")
    cli("analyze", write(tmp_path / "in/a.td", (PROGRAMS / "difference.td").read_bytes()), "-g", "h99", *common)
    cli("analyze", write(tmp_path / "in/b.hwx", HWX), *common)
    cli("forget", tmp_path / "in/b.hwx", "--db", db)
    cli("merge", db, "-o", tmp_path / "merged.db")
    assert rows(db, fields) == rows(tmp_path / "merged.db", fields) == [(1,)]


def test_forgetting_one_copy_keeps_the_other(tmp_path, caplog):
    first, second, db = write(tmp_path / "a.hwx", HWX), write(tmp_path / "b.hwx", HWX), tmp_path / "kb.db"
    anefw.analyze([first, second], db=db, only="decode")
    assert anefw.forget(first, db=db) == 0
    assert f"also stored as {second};" in caplog.text
    assert rows(db, "SELECT path FROM images JOIN programs USING (image)") == [(str(second),)]


def test_a_broken_manifest_loses_no_findings(tmp_path):
    write(tmp_path / "in/a.td", (PROGRAMS / "difference.td").read_bytes())
    manifest, db = write(tmp_path / "in/manifest.yaml", "generation: h16\n"), tmp_path / "kb.db"
    anefw.analyze(manifest.parent, db=db, only="decode")
    before = contents(db)["register_writes"]
    write(manifest, "generation: [h16\n")
    assert [error.path for error in anefw.analyze(manifest.parent, db=db, only="decode").errors] == [str(manifest)]
    assert before and contents(db)["register_writes"] == before
