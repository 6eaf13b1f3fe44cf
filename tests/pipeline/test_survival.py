"""Batches that are killed, interrupted, or run out of room."""

import multiprocessing
import os
import random
import resource
import signal
import subprocess
import time
from concurrent.futures import Future
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing

import pebble
import psutil
import pytest

import anefw
from anefw.files.locator import Listing, Locator
from anefw.pipeline.jobs import Loaded, LoadJob
from anefw.pipeline.workers.pool import Limits, LocalPool
from helpers import AMPLE_SECONDS, PROGRAMS, cli, cli_process, contents, patching_workers, rows, wait_until, write

STALL = """
    import ctypes, os, pathlib, anefw
    class Stall(anefw.Analyzer):
        name, produces = "stall", ()
        def accepts(self, image):
            return image.source.name == "30.hwx"
        def analyze(self, image, context):
            mark = pathlib.Path(__file__).with_name("mark")
            if not mark.exists():
                mark.write_text(str(os.getpid()))
                while True:
                    ctypes.PyDLL(None).sleep(600)  # In C, holding the interpreter's lock.
            return []
    anefw_analyzers = anefw.hookimpl(lambda: [Stall()])
"""


@pytest.fixture(scope="module")
def undisturbed(distinct_programs, tmp_path_factory):
    db = tmp_path_factory.mktemp("undisturbed") / "kb.db"
    anefw.analyze(distinct_programs, db=db, only="decode", jobs=1)
    return contents(db)


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.slow
def test_kills_at_random_moments_leave_a_sound_database(distinct_programs, undisturbed, tmp_path):
    db, choose = tmp_path / "kb.db", random.Random(0)
    arguments = ("analyze", distinct_programs, "--db", db, "--only", "decode")
    for attempt in range(20):
        # The first kills land in the making of the database, and the later ones among rewritten findings.
        with cli_process(*arguments, "--force", stdout=subprocess.PIPE) as process:
            written = db if attempt < 4 else db.with_name("kb.db-wal")
            before = written.stat().st_mtime_ns if attempt >= 4 and written.exists() else 0
            wait_until(lambda: process.poll() is not None or (written.exists() and written.stat().st_mtime_ns > before))  # noqa: B023
            time.sleep(choose.uniform(0, 0.4))
            process.kill()
            process.communicate(timeout=AMPLE_SECONDS)  # The pipe closes only when every worker has gone too.
        assert rows(db, "PRAGMA integrity_check") == [("ok",)]
        assert rows(db, "PRAGMA foreign_key_check") == []
    cli(*arguments)
    assert contents(db) == undisturbed


@pytest.mark.parametrize(("stop", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -signal.SIGKILL)])
def test_a_stopped_batch_keeps_what_is_done_and_leaves_no_worker(distinct_programs, undisturbed, tmp_path, stop, code):
    plugins, db = write(tmp_path / "plugins/stall.py", STALL).parent, tmp_path / "kb.db"
    arguments = ("analyze", distinct_programs, "--db", db, "-j", 2, "--only", "decode,stall", "--plugin-dir", plugins)
    with cli_process(
        *arguments, stderr=subprocess.PIPE, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        wait_until(lambda: (plugins / "mark").exists() and (plugins / "mark").read_text())
        wait_until(lambda: anefw.query("SELECT count(*) AS n FROM programs", db=db) == [{"n": 40}])
        wait_until(lambda: anefw.status(db=db)["files"] == [{"seen": 40, "unfinished": 1, "failed": 0}])
        process.send_signal(stop)
        assert "Traceback" not in process.communicate(timeout=AMPLE_SECONDS)[1]
    assert process.returncode == code
    wait_until(lambda: is_gone(int((plugins / "mark").read_text())))
    assert "1 analysed, 39 unchanged" in cli(*arguments).stdout
    assert contents(db) == undisturbed


def test_a_full_disk_leaves_a_sound_database(distinct_programs, undisturbed, tmp_path):
    db = tmp_path / "kb.db"
    anefw.analyze(distinct_programs / "0.hwx", db=db, only="decode")
    arguments = ("analyze", distinct_programs, "--db", db, "--only", "decode")
    # A limit on the size of files fails writes as a full disk does.
    with cli_process(
        *arguments, stderr=subprocess.PIPE, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000,) * 2)
    ) as process:
        errors = process.communicate()[1]
    assert (process.returncode, errors.splitlines()[-1]) == (1, f"error: {db}: disk I/O error")
    assert rows(db, "PRAGMA integrity_check") == [("ok",)]
    assert rows(db, "SELECT count(*) BETWEEN 1 AND 39 FROM programs") == [(1,)]
    cli(*arguments)
    assert contents(db) == undisturbed


def test_a_job_that_eats_memory_is_stopped_at_the_limit(distinct_programs, tmp_path):
    glutton = """
        import time, anefw
        class Glutton(anefw.Analyzer):
            name, produces = "glutton", ()
            def accepts(self, image):
                return image.source.name == "3.hwx"
            def analyze(self, image, context):
                held = [b"x" * (50 << 20) for _ in range(30)]
                time.sleep(3600)  # until it is stopped
        anefw_analyzers = anefw.hookimpl(lambda: [Glutton()])
    """
    plugins, db = write(tmp_path / "plugins/glutton.py", glutton).parent, tmp_path / "kb.db"
    arguments = (
        "analyze",
        distinct_programs,
        "--db",
        db,
        "--plugin-dir",
        plugins,
        "--only",
        "decode,glutton",
        "--max-memory",
        "0.5G",
    )
    assert cli_process(*arguments).wait() == 1
    assert rows(db, "SELECT * FROM errors") == [
        (str(distinct_programs / "3.hwx"), "glutton", "it ran out of memory: the limit is 512 MiB")
    ]
    assert rows(db, "SELECT count(*) FROM programs") == [(40,)]


LOAD = LoadJob(Locator(PROGRAMS / "rectify.hwx", Listing(anefw.Hints())), {})


@pytest.fixture
def impatient_channel(monkeypatch):
    monkeypatch.setattr(pebble.CONSTS, "channel_lock_timeout", 0.5)


@pytest.fixture
def pool(environment, impatient_channel):
    with closing(LocalPool(environment, 1, Limits(AMPLE_SECONDS, None))) as pool:
        yield pool


def test_a_worker_that_is_killed_while_idle_fails_no_job(pool):
    assert isinstance(pool.submit([LOAD])[0].result(), Loaded)
    for pause in range(0, 30, 3):  # The next job comes before, while and after the pool notices.
        for worker in multiprocessing.active_children():
            os.kill(worker.pid, signal.SIGKILL)
            wait_until(lambda: is_gone(worker.pid))  # noqa: B023
        time.sleep(pause / 1000)
        assert isinstance(pool.submit([LOAD])[0].result(AMPLE_SECONDS), Loaded)


def test_progress_shows_a_job_that_runs_again_after_those_that_went_out_meanwhile(pool, monkeypatch):
    sent = []
    monkeypatch.setattr(pebble.ProcessPool, "schedule", lambda *_, **__: sent.append(Future()) or sent[-1])
    first, second = jobs = [LOAD, LOAD._replace(analyzers={"decode": {}})]
    pool.submit(jobs)
    sent[0].set_exception(BrokenProcessPool())
    wait_until(lambda: len(list(pool.in_turn(jobs))) == 2)
    assert list(pool.in_turn(jobs)) == [second, first]


def test_a_job_that_a_breaking_pool_drops_runs_again(pool, monkeypatch):
    def drop(processes, *_, **__):
        monkeypatch.undo()
        processes.stop()
        return Future()

    monkeypatch.setattr(pebble.ProcessPool, "schedule", drop)
    assert isinstance(pool.submit([LOAD])[0].result(AMPLE_SECONDS), Loaded)


def test_a_worker_that_is_killed_while_it_answers_fails_only_its_own_job(tmp_path, impatient_channel):
    dying = """
        import os, signal, time, pebble
        from anefw.pipeline.jobs import Worker
        class Fatal:
            def __reduce__(self):
                os.kill(os.getpid(), signal.SIGKILL)
        def answer(worker, job, sent, run=Worker.run):
            time.sleep(0.2 if job.analyzers else 0.5)
            return Fatal() if job.analyzers else run(worker, job, sent)
        Worker.run = answer
        pebble.CONSTS.channel_lock_timeout = 0.5
    """
    with closing(LocalPool(patching_workers(tmp_path, dying), 2, Limits(AMPLE_SECONDS, None))) as pool:
        fatal, *others = pool.submit([LOAD._replace(analyzers={"decode": {}}), LOAD, LOAD])
        assert "signal 9" in fatal.result(AMPLE_SECONDS).message
        assert [type(other.result(AMPLE_SECONDS)) for other in others] == [Loaded, Loaded]


@pytest.mark.slow
def test_a_thousand_damaged_samples_each_load_or_fail_cleanly(shared, tmp_path):
    samples, choose, cuts = shared / "samples", random.Random(0), set()
    originals = [path for folder in ("programs", "drivers", "img4") for path in sorted((samples / folder).iterdir())]
    originals = [path for path in (*originals, *sorted(samples.glob("kernels/*.td"))) if path.stat().st_size < 70_000]
    for number in range(1000):
        original = choose.choice(originals)
        data, path = bytearray(original.read_bytes()), tmp_path / f"in/{number}_{original.name}"
        if number % 3 == 0:
            del data[choose.randrange(4, len(data.rstrip(b"\0"))) :]
            cuts.add(str(path))
        else:
            # Counts and offsets lie in the first bytes, and in an ELF file's last.
            places = [*range(0, min(len(data), 1024) - 4, 4), *range(max(len(data) - 1024, 0) & ~3, len(data) - 4, 4)]
            place = choose.choice([place for place in places if any(data[place : place + 4])])
            data[place : place + 4] = choose.choice([0, 1, 0xFFFFFFFF, 0x7FFFFFFF, choose.getrandbits(16)]).to_bytes(
                4, "little"
            )
        write(path, bytes(data))
    summary = anefw.analyze(
        tmp_path / "in",
        db=tmp_path / "kb.db",
        generation="h13",
        only="decode",
        timeout=AMPLE_SECONDS,
        max_memory=2 << 30,
    )
    assert anefw.status(db=tmp_path / "kb.db")["files"][0]["seen"] == 1000
    assert cuts <= {error.path for error in summary.errors}
    # An unexpected exception is reported with its type, and a crash or a hang in the pool's words.
    assert [
        error
        for error in summary.errors
        if any(sign in error.message for sign in ("Error: ", "error: ", "worker died", "timed out", "out of memory"))
    ] == []
