"""Names from inputs stay text in all that a command prints."""

import csv
import io
import json
import os
import pty
import shutil
import subprocess
from contextlib import suppress

import pytest

from helpers import PROGRAMS, ROOT, cli, cli_process, rows, write

ESCAPE = "\x1b[2J\x9b\r\u202e"
SPELLED_OUT = r"\x1b[2J\x9b\r\u202e"
TENSORS = {"input  a ": "=1+1", "input  b ": "<script>*/'; --", "input  gate": f"@{ESCAPE}", "output y ": f"y{ESCAPE}"}
NAME = f"=1+1 <script>'; --[red]{ESCAPE}"
PROGRAM, DRIVER, LOG, BROKEN, DB = (NAME + ending for ending in (".hwx", ".ko", ".log", ".broken.hwx", ".db"))
SYMBOLS = {b"toy_enable": b"=1+1\x1b[2J*/", b"toy_submit": b"<script>\x1bc"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hostile")
    text = (PROGRAMS / "gated_conv.asm").read_text()
    for declaration, name in TENSORS.items():
        text = text.replace(f"\n{declaration}", f"\n{declaration.split()[0]} {json.dumps(name)} ")
    cli("asm", "-", "-o", folder / PROGRAM, stdin=text)
    driver = (ROOT / "corpus/drivers/toy_engine.ko").read_bytes()
    for old, new in SYMBOLS.items():
        driver = driver.replace(old, new)
    write(folder / DRIVER, driver)
    write(folder / BROKEN, (folder / PROGRAM).read_bytes()[:200])
    shutil.copy(ROOT / "corpus/traces/submit.log", folder / LOG)
    cli("analyze", folder, "--db", folder / DB, "--only", "decode", "--only", "inventory", code=1)
    return folder


@pytest.fixture(autouse=True)
def _inside(folder, monkeypatch):
    monkeypatch.chdir(folder)


def control_characters(text):
    return {character for character in text if not character.isprintable()} - {"\n"}


@pytest.mark.parametrize(
    ("code", "arguments"),
    [
        *((0, (verb, PROGRAM)) for verb in ("info", "explain", "memory")),
        (0, ("info", DRIVER)),
        (0, ("convert", PROGRAM, "-o", "converted.ane")),
        (0, ("run", PROGRAM, "--random", 1, "-o", "outputs.npz")),
        (0, ("diff", PROGRAM, PROGRAMS / "rectify.hwx")),
        (0, ("timeline", LOG, "-o", "timeline.json")),
        (0, ("status", "--db", DB)),
        (0, ("query", "explain", "--db", DB)),
        (0, ("query", "errors", "--db", DB, "--format", "csv")),
        (0, ("perf", "plan", "-o", f"{NAME}.yaml")),
        (0, ("compile", "relu", "-g", "h13", "--shape", "1,4,2,16", "-o", f"compiled{NAME}.hwx")),
        (1, ("analyze", PROGRAM, BROKEN, "--only", "decode", "--db", f"new{DB}")),
        *((1, (verb, BROKEN)) for verb in ("info", "explain", "disasm", "profile", "mutate", "emulate", "pages")),
        *((2, (verb, f"absent{NAME}")) for verb in ("info", "analyze", "verify", "views", "completion")),
        (2, ("run", PROGRAM, "-o", "outputs.npz")),
        (2, ("explain", PROGRAM, NAME)),
        (2, ("explain", PROGRAM, f"--{ESCAPE}")),
        (2, ("forget", f"absent{NAME}", "--db", DB)),
        (2, ("merge", DB, "-o", DB)),
        (2, ("query", ESCAPE.split()[0])),
        (2, (NAME,)),
    ],
    ids=lambda value: ascii(value[0])[:12] if isinstance(value, tuple) else None,
)
def test_terminal_escapes_are_spelled_out(code, arguments):
    output = cli(*arguments, code=code).output_bytes.decode()
    assert control_characters(output) == set()
    assert SPELLED_OUT[:7] in output


def test_text_that_is_read_back_keeps_the_names():
    text = cli("disasm", PROGRAM).stdout
    assert control_characters(text) == set()
    cli("asm", "-", "-o", "again.hwx", stdin=text)
    printed = cli("info", "again.hwx", "--format", "json").stdout
    assert control_characters(printed) == set()
    assert [tensor["name"] for tensor in json.loads(printed)["tensors"]] == list(TENSORS.values())


def test_an_emulated_function_is_named_as_text():
    output = cli("emulate", DRIVER, "--call", "=1+1\x1b[2J*/", "--no-symbolic").output
    assert control_characters(output) == set()
    assert r"=1+1\x1b[2J*/" in output


def test_csv_holds_no_formula_and_no_escape():
    def column(sql):
        return [row[0] for row in csv.reader(io.StringIO(cli("query", sql, "--db", DB, "--format", "csv").stdout))]

    tensors = column("SELECT name FROM tensors ORDER BY slot")
    assert tensors == ["name", "'=1+1", "<script>*/'; --", f"'@{SPELLED_OUT}", f"y{SPELLED_OUT}"]
    assert {r"'=1+1\x1b[2J*/", r"<script>\x1bc"} < set(column("SELECT name FROM symbols"))
    assert column("""SELECT ' =1' AS "=2" UNION ALL VALUES ('-1.5'), (char(9) || '=3')""") == [
        "'=2",
        "' =1",
        "-1.5",
        r"\t=3",
    ]
    assert [name for (name,) in rows(DB, "SELECT name FROM tensors ORDER BY slot")] == list(TENSORS.values())


WAITING = """
    import pathlib

    import anefw
    from helpers import wait_until

    class Waiting(anefw.Analyzer):
        name = "waiting"
        produces = (anefw.Lint,)

        def accepts(self, image):
            return True

        def analyze(self, image, context):
            wait_until(pathlib.Path("seen").exists)
            return []

    @anefw.hookimpl
    def anefw_analyzers():
        return [Waiting()]
"""


def test_the_progress_bar_shows_a_name_as_text(folder):
    write(folder / "plugins/waiting.py", WAITING)
    ours, theirs = pty.openpty()
    variables = os.environ | {"TERM": "xterm", "COLUMNS": "200", "PYTHONPATH": str(ROOT / "tests")}
    arguments = ("analyze", PROGRAM, "--plugin-dir", "plugins", "--only", "waiting", "--db", "progress.db")
    shown = b""
    with cli_process(*arguments, stdout=subprocess.DEVNULL, stderr=theirs, env=variables), suppress(OSError):
        os.close(theirs)
        while data := os.read(ours, 4096):
            shown += data
            if b"waiting: " in shown:
                (folder / "seen").touch()
    os.close(ours)
    assert f"waiting: =1+1 <script>'; --[red]{SPELLED_OUT}.hwx".encode() in shown
    assert b"\x1b[2J" not in shown
