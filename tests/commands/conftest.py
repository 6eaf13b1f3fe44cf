import shutil
import subprocess

import pytest

import anefw
from anefw import CodeImage
from anefw_symbolic.commands.analyzer import CommandAnalyzer
from corpus.firmware.linked import zig
from helpers import run_in_parts

GCC = "aarch64-linux-gnu-gcc"


@pytest.fixture(scope="session")
def recovered(environment):
    """Runs the command analyzer in this process, on the last code image in a file."""

    def findings(path, parts=None, **options):
        images = [image for _, image in anefw.load_all([path], environment=environment) if isinstance(image, CodeImage)]
        return run_in_parts(CommandAnalyzer(**options), images[-1], parts)

    return findings


@pytest.fixture(scope="session")
def compiled(tmp_path_factory):
    """Compiles a C file to an object, with `clang` or `gcc` and their options."""

    def build(source, compiler, *options):
        output = tmp_path_factory.mktemp("object") / f"{source.stem}.o"
        arguments = (*options, "-w", "-ffreestanding", "-c", str(source), "-o", str(output))
        if compiler == "clang":
            pytest.importorskip("ziglang")
            zig("clang", "-target", "aarch64-none-elf", *arguments)
        elif shutil.which(GCC):
            subprocess.run([GCC, *arguments], check=True)
        else:
            pytest.skip(f"{GCC} is not installed")
        return output

    return build
