"""A real Dask scheduler and its workers, on loopback."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack

import psutil
import pytest

import anefw
from helpers import AMPLE_SECONDS, PROGRAMS, cli, contents, rows, wait_until, write

pytest.importorskip("distributed", reason="Dask is not installed")

PLUGIN = """
    import dataclasses, os, pathlib, signal, anefw

    @dataclasses.dataclass(frozen=True, kw_only=True)
    class Half(anefw.Finding):
        view, summary = "halves", "{total}"
        total: int

    class Trouble(anefw.Analyzer):
        name, produces = "trouble", (Half,)
        def accepts(self, image):
            return image.kind == "program"
        def split(self, image):
            return [0, 1]
        def analyze(self, image, context):
            if image.source.name == "7.hwx":
                os.kill(os.getpid(), signal.SIGKILL)
            if image.source.name == "20.hwx" and (mark := os.environ.get("LOSE_WORKER_ONCE")):
                try:
                    pathlib.Path(mark).touch(exist_ok=False)
                except FileExistsError:
                    pass
                else:
                    os.kill(os.getppid(), signal.SIGKILL)
            yield Half(total=sum(image.task_bytes[context.part :: 2]), evidence="observed")

    anefw_analyzers = anefw.hookimpl(lambda: [Trouble()])
"""
LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    """Start a scheduler. Yield its address, and a function that starts a worker."""
    from distributed import Client

    for limit in ("_CONNECT_SECONDS", "_WAIT_FOR_WORKERS_SECONDS"):
        monkeypatch.setattr(f"anefw.pipeline.workers.cluster.{limit}", AMPLE_SECONDS)
    with ExitStack() as stack:

        def dask(*arguments, **variables):
            command = [sys.executable, "-m", "dask", *map(str, arguments), *LOOPBACK]
            process = subprocess.Popen(command, env=os.environ | variables, cwd=tmp_path, stderr=subprocess.DEVNULL)
            stack.callback(stop, process)

        def start_workers(*variables):
            for settings in variables:
                dask(
                    "worker",
                    address,
                    "--nthreads",
                    1,
                    "--local-directory",
                    tmp_path,
                    *settings.pop("flags", ()),
                    **settings,
                )
            with Client(address, set_as_default=False) as client:
                client.wait_for_workers(len(variables), timeout=AMPLE_SECONDS)

        card = tmp_path / "scheduler.json"
        dask("scheduler", "--port", 0, "--scheduler-file", card)
        wait_until(lambda: card.exists() and card.read_text().endswith("}"))
        address = json.loads(card.read_text())["address"]
        yield address, start_workers


def stop(process):
    if process.poll() is None:
        for member in (*psutil.Process(process.pid).children(recursive=True), process):
            member.kill()
    process.wait()


def test_a_cluster_finds_the_same_though_it_loses_a_worker(cluster, distinct_programs, tmp_path):
    address, start_workers = cluster
    inputs = shutil.copytree(distinct_programs, tmp_path / "in")
    write(inputs / "large.hwx", (PROGRAMS / "rectify.hwx").read_bytes() + bytes(1 << 20))
    write(inputs / "a.td", (PROGRAMS / "difference.td").read_bytes())
    write(inputs / "a.const", b"constants")
    write(inputs / "manifest.yaml", "images: [{file: a.td, generation: m4, constants: {file: a.const, slot: 9}}]")
    plugins = write(tmp_path / "plugins/trouble.py", PLUGIN).parent
    theirs = {
        "ANEFW_PLUGIN_DIR": str(shutil.copytree(plugins, tmp_path / "theirs")),
        "LOSE_WORKER_ONCE": str(tmp_path / "lost"),
    }
    start_workers({**theirs}, {**theirs, "flags": ["--no-nanny"]})
    arguments = ("analyze", inputs, "--only", "decode,trouble", "--plugin-dir", plugins)
    cli(*arguments, "--db", tmp_path / "local.db", "--jobs", 1, code=1)
    cli(*arguments, "--db", tmp_path / "cluster.db", "--scheduler", address, code=1)
    assert (tmp_path / "lost").exists()
    assert contents(tmp_path / "cluster.db") == contents(tmp_path / "local.db")
    assert rows(tmp_path / "cluster.db", "SELECT path FROM errors") == [(str(inputs / "7.hwx"),)]
    assert rows(tmp_path / "cluster.db", "SELECT count(*) FROM halves") == [(2 * 41,)]


def test_a_worker_with_other_specs_is_refused(cluster, tmp_path):
    address, start_workers = cluster
    specs = write(tmp_path / "specs/mine.yaml", "generation: h16\nextends: h16").parent
    start_workers({"ANEFW_SPEC_DIR": str(specs)}, {})
    summary = anefw.analyze(PROGRAMS, db=tmp_path / "kb.db", only="decode", scheduler=address)
    assert (summary.analysed, summary.errors) == (4, [])
    (warning,) = summary.warnings
    assert "spec mine.yaml" in warning
    plugins = write(tmp_path / "plugins/extra.py", "").parent
    environment = anefw.Environment([plugins])
    version = environment.plugins["extra"].version()
    environment.plugins["extra"].version = lambda: version + "-edited"
    with pytest.raises(anefw.AnefwError, match=r"every Dask worker was refused.*plugin extra is"):
        anefw.analyze(PROGRAMS, db=tmp_path / "new.db", scheduler=address, environment=environment)
    assert not (tmp_path / "new.db").exists()
