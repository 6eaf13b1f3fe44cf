import struct
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

import anefw
from anefw import CodeImage, Hints, MmioAccess, MmioCall, MmioPoll, Source
from anefw_formats.raw_arm64 import RawArm64Loader
from anefw_symbolic.mmio.analyzer import MmioAnalyzer
from helpers import run_in_parts


class Builds(NamedTuple):
    paths: dict
    images: dict
    db: Path

    def rows(self, sample, view):
        return anefw.query(f"SELECT * FROM {view} WHERE image = :image", {"image": self.images[sample].id}, db=self.db)


@pytest.fixture(scope="session")
def toys():
    """The folder of the made-up driver."""
    return Path(__file__).resolve().parents[2] / "corpus" / "drivers"


@pytest.fixture(scope="session")
def assembled():
    """Makes a raw image from lines that each start with an instruction word in hex."""

    def image(listing, base=0x8_0000_0000):
        words = [int(line.split()[0], 16) for line in listing.strip().splitlines()]
        data = struct.pack(f"<{len(words)}I", *words)
        return RawArm64Loader().load(Source("code", data, Hints(base=base)), None)

    return image


@pytest.fixture(scope="session")
def analyzed():
    """Runs the MMIO analyzer in this process, on an image or a path, and keeps one type, or the accesses."""

    def findings(image, kind=None, parts=None, **options):
        image = anefw.load(image) if isinstance(image, Path) else image
        combined = run_in_parts(MmioAnalyzer(**options), image, parts)
        return [
            finding for finding in combined if type(finding) in ([kind] if kind else (MmioAccess, MmioCall, MmioPoll))
        ]

    return findings


@pytest.fixture(scope="session")
def builds(analysed_builds):
    paths, db = analysed_builds
    images = {
        sample: image
        for sample, path in paths.items()
        for _, image in anefw.load_all([path])
        if isinstance(image, CodeImage) and not image.background
    }
    return Builds(paths, images, db)


@pytest.fixture
def compiled(tmp_path):
    """Makes an image of the object file that C source compiles to."""
    pytest.importorskip("ziglang")

    def image(source, level, target="aarch64-linux-gnu"):
        (tmp_path / "code.c").write_text(source)
        compiler = [sys.executable, "-m", "ziglang", "clang", "-target", target, "-ffreestanding", level]
        subprocess.run([*compiler, "-c", "code.c"], cwd=tmp_path, check=True)
        return anefw.load(tmp_path / "code.o")

    return image
