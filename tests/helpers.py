"""What many tests need."""

import json
import sqlite3
import subprocess
import sys
import textwrap
import time
from contextlib import closing
from pathlib import Path

from click.testing import CliRunner

from anefw.cli.main import main

ROOT = Path(__file__).resolve().parents[1]
PROGRAMS = ROOT / "corpus" / "programs"


def cli(*arguments, code=0, stdin=None):
    """Run a command in this process, and check its exit code."""
    result = CliRunner().invoke(main, [str(argument) for argument in arguments], input=stdin, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def cli_process(*arguments, **options):
    return subprocess.Popen([sys.executable, "-m", "anefw", *map(str, arguments)], text=True, **options)


def rows(db, sql, **parameters):
    """Ask with plain sqlite3, as any client would."""
    with closing(sqlite3.connect(db)) as connection:
        return connection.execute(sql, parameters).fetchall()


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str):
        path.write_text(textwrap.dedent(content).lstrip("\n"))
    else:
        path.write_bytes(content)
    return path


def read_key(shared, name):
    return json.loads((shared / "keys" / name).read_text())


def contents(db):
    """All that a knowledge base says, apart from timings and the numbers of runs."""
    views = ("images", "findings", "register_writes", "operations", "errors")
    return {view: sorted(rows(db, f"SELECT * FROM {view}"), key=repr) for view in views}


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
