import hashlib
import shutil
import textwrap
from pathlib import Path

import pytest

import anefw
from helpers import ROOT, rows


class Noted:
    """A copy of a file, its notes, and a knowledge base."""

    def __init__(self, source, folder):
        self.path = Path(shutil.copyfile(source, folder / source.name))
        self.notes = Path(f"{self.path}.notes.yaml")
        self.db = folder / "kb.db"

    def write(self, text):
        self.notes.write_text(f"sha256: {hashlib.sha256(self.path.read_bytes()).hexdigest()}\n{textwrap.dedent(text)}")

    def analyze(self, text=None, **options):
        if text is not None:
            self.write(text)
        summary = anefw.analyze(self.path, db=self.db, jobs=1, **options)
        assert summary.errors == []
        return summary

    def rows(self, sql):
        return rows(self.db, sql)


@pytest.fixture
def noted(tmp_path):
    return lambda source: Noted(ROOT / source, tmp_path)


@pytest.fixture
def clock(noted):
    """Its functions are at 0x400000 (probe), 0x40003c (start), 0x40009c (set_rate) and 0x4000dc (log_event)."""
    return noted("corpus/versions/toy_clock_1.ko")
