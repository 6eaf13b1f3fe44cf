"""Code that is not arm64 gets an inventory, and no verb calls it analysed."""

import subprocess
import sys
import time

import pytest

import anefw
from helpers import cli, write


@pytest.fixture(scope="module", params=["x86_64-linux-none", "arm-none-eabi"])
def foreign(request, tmp_path_factory):
    pytest.importorskip("ziglang")
    source = write(tmp_path_factory.mktemp("foreign") / "one.c", "int one(void) { return 1; }")
    path = source.with_suffix(".o")
    subprocess.run(
        [sys.executable, "-m", "ziglang", "clang", "-target", request.param, "-c", source, "-o", path], check=True
    )
    time.sleep(0.1)  # A file that was just written is never taken for unchanged.
    return path


def test_it_is_called_not_arm64(foreign, tmp_path):
    db = tmp_path / "kb.db"
    for _ in range(2):
        assert "1 file: 1 not arm64, 0 failed" in cli("analyze", foreign, "--db", db).stdout
    assert [row["kind"] for row in anefw.status(db=db)["images"]] == ["code, not arm64"]
    assert [row["cause"] for row in anefw.query("not-analysed", db=db)] == ["not-arm64"]
    assert {"name": "one"} in anefw.query("SELECT name FROM symbols", db=db)
    assert "not arm64" in cli("info", foreign).stdout


def test_a_container_of_it_says_so(shared, tmp_path):
    summary = anefw.analyze(shared / "samples/img4/hello.im4p", db=tmp_path / "kb.db")
    assert (summary.not_arm64, summary.errors) == (1, [])
