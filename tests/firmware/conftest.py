import json
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import anefw
from anefw.cli.main import main
from helpers import ROOT


@pytest.fixture(scope="session")
def cases(tmp_path_factory):
    pytest.importorskip("ziglang")
    path = tmp_path_factory.mktemp("cases") / "cases.o"
    options = "-target aarch64-none-elf -mcpu=apple-m1 -O1 -ffreestanding -fno-unwind-tables -c"
    source = Path(__file__).with_name("cases.c")
    subprocess.run([sys.executable, "-m", "ziglang", "clang", *options.split(), source, "-o", path], check=True)
    return path


@pytest.fixture(scope="session")
def emulate():
    """Run `anefw emulate`, check that its exit code fits its report, and give the report."""

    def run(*arguments):
        result = CliRunner().invoke(main, ["emulate", *map(str, arguments), "--format", "json"], catch_exceptions=False)
        assert result.stdout, result.output
        report = json.loads(result.stdout)
        assert result.exit_code == report["stop"]["failed"]
        return report

    return run


@pytest.fixture(scope="session")
def call(emulate, cases):
    return lambda function, *arguments: emulate(cases, "--no-symbolic", "--call", function, *arguments)


@pytest.fixture(scope="session")
def db(cases, environment, tmp_path_factory):
    """The cases and the sample firmwares, analysed once."""
    path = tmp_path_factory.mktemp("firmware") / "kb.db"
    inputs = [cases, *(ROOT / "corpus/firmware").glob("*_fw_*.im4p")]
    assert anefw.analyze(inputs, db=path, only=["send"], environment=environment).errors == []
    return path
