"""What many tests need."""

import copy
import json
import multiprocessing
import os
import sqlite3
import subprocess
import sys
import textwrap
import time
from contextlib import closing
from pathlib import Path

from click.testing import CliRunner

import anefw
from anefw.cli.main import main
from anefw_symbolic.functions.analyzer import FunctionAnalyzer
from anefw_symbolic.index.analyzer import UsesAnalyzer

ROOT = Path(__file__).resolve().parents[1]
PROGRAMS = ROOT / "corpus" / "programs"
AMPLE_SECONDS = 900
"""For what must happen, however busy the machine is. Only a test that fails waits so long."""


def cli(*arguments, code=0, stdin=None):
    """Run a command in this process, and check its exit code."""
    result = CliRunner().invoke(main, [str(argument) for argument in arguments], input=stdin, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def cli_process(*arguments, **options):
    """Start a command in a process of its own, with this one's start method."""
    method = multiprocessing.get_start_method(allow_none=True)
    start = f"import multiprocessing as m, anefw.__main__ as a; m.set_start_method({method!r}, force=True); a.run()"
    return subprocess.Popen([sys.executable, "-c", start, *map(str, arguments)], text=True, **options)


def patching_workers(folder, source):
    """An environment whose workers run `source` as they start, since a spawned one sees no `monkeypatch`."""
    write(
        folder / "patch.py",
        f"""
        import os, anefw
        class Patch(anefw.Analyzer):
            produces, analyze = (), None
            @property
            def name(self):  # A worker asks for it once, as it starts.
                if os.getpid() != {os.getpid()}:
                    exec({textwrap.dedent(source)!r}, {{}})
                return "patch"
            def accepts(self, image):
                return False
        anefw_analyzers = anefw.hookimpl(lambda: [Patch()])
        """,
    )
    return anefw.Environment(folder)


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


def wait_until(condition, seconds=AMPLE_SECONDS):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


def index_of(image):
    """The rows of the analyzer `uses`, by view."""
    found = list(UsesAnalyzer().analyze(image, anefw.Context(environment=None, required=functions_in(image))))
    return {kind.view: [row for row in found if type(row) is kind] for kind in UsesAnalyzer.produces}


def functions_in(image):
    """What the analyzers of code require of the analyzer `functions`."""
    found = list(FunctionAnalyzer().analyze(image, None))
    return {kind: [finding for finding in found if type(finding) is kind] for kind in FunctionAnalyzer.produces}


def run_in_parts(analyzer, image, parts=None):
    """As workers would run an analyzer of code: each part gets its own copies of the functions."""
    required = functions_in(image)

    def context(part=None):
        return anefw.Context(environment=None, part=part, required=copy.deepcopy(required))

    parts = parts or analyzer.split_with(image, context())
    results = [result for part in parts for result in analyzer.analyze(image, context(part))]
    return list(analyzer.combine(image, results, context()))
