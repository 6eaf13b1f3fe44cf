"""What was asked for and cannot happen is an error, and Python calls warn as their commands do."""

import csv

import numpy as np
import pytest

import anefw
import anefw_emulate
from anefw_compile import Builder
from helpers import PROGRAMS, cli, rows, write

RECTIFY = PROGRAMS / "rectify.hwx"
PLUGIN = """
    from dataclasses import dataclass
    import anefw
    @dataclass(frozen=True, kw_only=True)
    class Mark(anefw.Finding):
        view = "marks"
        value: {kind}
    class Marks(anefw.Analyzer):
        name, produces = "marks", (Mark,)
        def accepts(self, image):
            return True
        def analyze(self, image, context):
            yield Mark(value={kind}(1), evidence="observed")
    anefw_analyzers = anefw.hookimpl(lambda: [Marks()])
"""


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("explain", RECTIFY, "-g", "m1", "-g", "m4"), "--generation is given 2 times"),
        (("probes", "plan", "-o", "a", "-o", "b"), "--output is given 2 times"),
        (("explain", RECTIFY, "-g", "m4"), "it is h14 by its subtype, so --generation has no effect"),
        (("info", RECTIFY, "--base", "0x1000"), "--base has no effect"),
        (("analyze", RECTIFY, "--only", "decode", "--option", "memory.page_size=64"), "memory"),
        (("analyze", RECTIFY, "--only", "decode", "--skip", "decode"), "decode"),
        (("query", "SELECT 1", "--gone"), "--gone is for named queries"),
    ],
)
def test_an_option_without_effect_is_an_error(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    assert message in cli(*arguments, code=2).stderr
    assert list(tmp_path.iterdir()) == []


def test_from_python_it_is_a_warning():
    with pytest.warns(UserWarning, match="has no effect"):
        assert anefw.load(RECTIFY, generation="m4").generation == "h14"


@pytest.mark.parametrize("broken", ["raise ImportError", PLUGIN.format(kind="str")], ids=["import", "column"])
def test_a_plugin_that_is_asked_for_and_cannot_run_fails_the_batch(tmp_path, broken):
    arguments = ("analyze", RECTIFY, "--db", tmp_path / "kb.db", "--plugin-dir", tmp_path / "plugins", "--only")
    write(tmp_path / "plugins/marks.py", PLUGIN.format(kind="int"))
    cli(*arguments, "marks")
    write(tmp_path / "plugins/marks.py", broken + "\n")
    assert "marks" in cli(*arguments, "marks", code=1).stderr
    cli(*arguments, "decode")
    assert rows(tmp_path / "kb.db", "SELECT value FROM marks") == [(1,)]


@pytest.mark.parametrize(("value", "message"), [(60000, "overflow|infinit"), (1e6, "fp16")])
def test_running_from_python_warns(value, message):
    builder = Builder("h13")
    x = builder.input("x", (1, 4, 1, 4))
    with pytest.warns(RuntimeWarning) as caught:
        anefw_emulate.run(builder.build(y=builder.add(x, x)), {"x": np.full((1, 4, 1, 4), value)})
    assert any(word in str(warning.message) for warning in caught for word in message.split("|"))


def test_each_row_of_a_profile_has_a_value_for_each_column():
    header, *lines = csv.reader(cli("profile", PROGRAMS / "gated_conv.hwx", "--format", "csv").stdout.splitlines())
    assert [len(line) for line in lines] == [len(header)] * 3


def test_a_huge_listing_is_refused_unread(tmp_path):
    with (tmp_path / "huge.asm").open("wb") as file:
        file.truncate(2 << 30)
    assert "the limit for a text file" in cli("asm", tmp_path / "huge.asm", "-o", tmp_path / "a.td", code=1).stderr
