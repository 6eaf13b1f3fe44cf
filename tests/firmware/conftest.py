import json
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest
from click.testing import CliRunner

import anefw
from anefw.cli.main import main
from helpers import AMPLE_SECONDS, ROOT


@pytest.fixture(scope="session")
def compiled(tmp_path_factory):
    """Gives the object file of a C file in this folder."""
    pytest.importorskip("ziglang")

    @cache
    def build(name, level="-O1"):
        source = Path(__file__).with_name(name)
        path = tmp_path_factory.mktemp(source.stem) / f"{source.stem}.o"
        options = f"-target aarch64-none-elf -mcpu=apple-m1 {level} -ffreestanding -fno-unwind-tables -c"
        subprocess.run([sys.executable, "-m", "ziglang", "clang", *options.split(), source, "-o", path], check=True)
        return path

    return build


@pytest.fixture(scope="session")
def cases(compiled):
    return compiled("cases.c")


@pytest.fixture(scope="session")
def emulate():
    """Run `anefw emulate`, check that its exit code fits its report, and give the report."""

    def run(*arguments):
        patience = () if "--timeout" in arguments else ("--timeout", AMPLE_SECONDS)
        flags = map(str, (*arguments, *patience, "--format", "json"))
        result = CliRunner().invoke(main, ["emulate", *flags], catch_exceptions=False)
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
    assert anefw.analyze(inputs, db=path, only=["boot"], environment=environment).errors == []
    return path
