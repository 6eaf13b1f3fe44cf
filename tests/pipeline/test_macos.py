"""What differs on macOS, as far as another system can show it."""

import ctypes
import os
import struct
import subprocess
import sys
from collections import namedtuple
from types import SimpleNamespace

import psutil
import pytest

import anefw
from anefw.pipeline.workers import host
from helpers import AMPLE_SECONDS, PROGRAMS, rows, write

HWX = PROGRAMS / "rectify.hwx"


@pytest.mark.parametrize(("method", "how"), [("spawn", ["script.py"]), ("forkserver", ["-m", "script"])])
def test_a_script_needs_no_main_guard(tmp_path, method, how):
    script = f"""
        import multiprocessing
        import anefw
        multiprocessing.set_start_method({method!r})
        print(anefw.analyze({str(HWX)!r}, only="decode", jobs=1).errors)
        print(anefw.query("SELECT tasks FROM programs"))
    """
    write(tmp_path / "script.py", script)
    done = subprocess.run([sys.executable, *how], cwd=tmp_path, capture_output=True, text=True, timeout=AMPLE_SECONDS)
    assert (done.stdout, done.stderr) == ("[]\n[{'tasks': 1}]\n", "")


def test_a_mapped_file_does_not_count_against_the_limit(tmp_path, monkeypatch):
    reader = """
        import time, zlib, anefw
        class Reader(anefw.Analyzer):
            name, produces = "reader", ()
            def accepts(self, image):
                return True
            def analyze(self, image, context):
                zlib.crc32(image.source.data)
                time.sleep(0.3)
                return []
        anefw_analyzers = anefw.hookimpl(lambda: [Reader()])
    """
    environment = anefw.Environment(write(tmp_path / "plugins/reader.py", reader).parent)
    # A forked worker starts with all of this process's memory.
    limit = host.private_memory(os.getpid()) + (100 << 20)
    os.truncate(write(tmp_path / "large", b"text"), limit + (50 << 20))
    on_macos, real = namedtuple("pmem", "rss vms pfaults pageins"), psutil.Process.memory_info
    monkeypatch.setattr(psutil.Process, "memory_info", lambda process: on_macos(*real(process)[:2], 0, 0))
    summary = anefw.analyze(
        tmp_path / "large", db=tmp_path / "kb.db", only="reader", jobs=1, max_memory=limit, environment=environment
    )
    assert summary.errors == []


def test_private_memory_is_the_footprint_on_macos(monkeypatch):
    def proc_pid_rusage(pid, flavor, usage):
        """`struct rusage_info_v0`: a UUID, six counters, the resident size, the footprint and two times."""
        if (pid, flavor) != (42, 0):
            return -1
        answer = struct.pack("16x48xQQ16x", 800 << 20, 90 << 20)
        assert ctypes.sizeof(usage) >= len(answer)
        ctypes.memmove(usage, answer, len(answer))
        return 0

    monkeypatch.setattr(host, "_libc", lambda: SimpleNamespace(proc_pid_rusage=proc_pid_rusage))
    assert host.private_memory(42) == 90 << 20
    with pytest.raises(ProcessLookupError):
        host.private_memory(43)


def test_the_finders_files_are_skipped(tmp_path):
    write(tmp_path / "in/x.hwx", HWX.read_bytes())
    names = ("._x.hwx", ".DS_Store", "._manifest.yaml", "__MACOSX/._x.hwx")
    litter = [write(tmp_path / "in" / name, b"\0\x05\x16\x07\0\x02\0\0Mac OS X".ljust(4096, b"\0")) for name in names]
    summary = anefw.analyze(tmp_path / "in", db=tmp_path / "kb.db", only="decode", jobs=1)
    assert (summary.errors, set(summary.skipped)) == ([], set(map(str, litter)))
    assert rows(tmp_path / "kb.db", "SELECT path FROM images") == [(str(tmp_path / "in/x.hwx"),)]
    assert [path for path, _ in anefw.load_all(tmp_path / "in")] == [str(tmp_path / "in/x.hwx")]
