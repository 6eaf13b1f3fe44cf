import hashlib
import json
import subprocess
import sys
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from anefw.public_samples import read_samples
from helpers import PROGRAMS, cli, rows, write


@pytest.mark.slow
def test_demo(tmp_path):
    output = cli("demo", "--db", tmp_path / "demo.db").stdout
    assert "0 failed" in output and " unknown," not in output
    assert "scratch[0x200] * gate" in output
    assert rows(tmp_path / "demo.db", "SELECT count(*) > 0 FROM mmio_accesses") == [(1,)]
    assert rows(tmp_path / "demo.db", "SELECT path FROM images WHERE kind != 'unknown' AND NOT synthetic") == []


@pytest.mark.parametrize(
    "arguments",
    [
        ("absent",),
        (PROGRAMS, "--generation", "m99"),
        (PROGRAMS, "--only", "decoed"),
        (PROGRAMS, "--jobs", "0"),
        (PROGRAMS, "--option", "decode.speed=1"),
        (PROGRAMS, "--option", "symbolic.linux_hints=perhaps"),
        (PROGRAMS, "--base", "start"),
    ],
)
def test_misuse_exits_with_2_before_anything_is_written(tmp_path, arguments):
    assert cli("analyze", *arguments, "--db", tmp_path / "kb.db", code=2).stdout == ""
    assert list(tmp_path.iterdir()) == []


def test_info():
    facts = json.loads(cli("info", PROGRAMS / "gated_conv.ane", "--format", "json").stdout)
    assert (facts["format"], facts["generation"], facts["generation_source"], facts["tasks"]) == (
        "ane",
        "h13",
        "grammar",
        3,
    )
    assert "gate" in cli("info", PROGRAMS / "gated_conv.hwx").stdout


@pytest.mark.parametrize("verb", [("weights",), ("run", "--random", 0), ("convert",)])
def test_no_command_overwrites_its_input(tmp_path, verb):
    program = write(tmp_path / "p.hwx", (PROGRAMS / "gated_conv.hwx").read_bytes())
    (tmp_path / "link.hwx").symlink_to(program)
    assert "is an input" in cli(*verb, program, "-o", tmp_path / "link.hwx", code=2).stderr
    assert program.read_bytes() == (PROGRAMS / "gated_conv.hwx").read_bytes()


def test_no_library_speaks_at_exit():
    command = [sys.executable, "-m", "anefw", "info", PROGRAMS.parent / "drivers/toy_engine.ko"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stderr == ""


@pytest.mark.parametrize("name", ["gated_conv.hwx", "gated_conv.ane", "difference.td"])
def test_info_imports_nothing_heavy(name):
    command = [sys.executable, "-X", "importtime", "-m", "anefw", "info", PROGRAMS / name]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in report.splitlines()}
    assert "pluggy" in imported
    assert not imported & {"angr", "numba", "numpy", "lief", "capstone", "unicorn", "rich", "sqlite_utils", "pebble"}


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    write(tmp_path / "served/a.hwx", b"sample")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "served")) as httpd:
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{httpd.server_port}"
        httpd.shutdown()


def listing(tmp_path, *samples):
    entries = [
        {"file": file, "url": url, "sha256": hashlib.sha256(data).hexdigest(), "licence": "MIT"}
        for file, url, data in samples
    ]
    return write(tmp_path / "list.yaml", json.dumps({"samples": entries}))


def test_fetch_keeps_only_verified_samples(tmp_path, server):
    samples = listing(
        tmp_path,
        ("wrong.hwx", f"{server}/a.hwx", b"other bytes"),
        ("absent.hwx", f"{server}/absent", b"sample"),
        ("programs/right.hwx", f"{server}/a.hwx", b"sample"),
    )
    fetch = ("corpus", "fetch", "--samples", samples, "-o", tmp_path / "out")
    errors = cli(*fetch, code=1).stderr
    assert "has the hash" in errors
    assert "404" in errors
    assert [path.read_bytes() for path in (tmp_path / "out").rglob("*") if path.is_file()] == [b"sample"]
    assert "present: programs/right.hwx" in cli(*fetch, code=1).stderr


def test_fetch_writes_only_inside_its_folder(tmp_path, server):
    samples = listing(tmp_path, ("../escaped", f"{server}/a.hwx", b"sample"))
    assert "plain name" in cli("corpus", "fetch", "--samples", samples, "-o", tmp_path / "out", code=1).stderr
    assert not (tmp_path / "escaped").exists()


def test_the_public_list_has_the_hashes_of_the_real_samples(shared):
    samples = read_samples()
    assert len(samples) == 31
    for sample in samples:
        assert hashlib.sha256((shared / "samples" / sample.file).read_bytes()).hexdigest() == sample.sha256
