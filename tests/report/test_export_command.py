"""The command, and formats that plugins add."""

import json
import os
import re

import pytest

import anefw
from helpers import PROGRAMS, ROOT, cli, rows, write

ODD_FINDINGS = """
    import dataclasses, math, anefw

    @dataclasses.dataclass(frozen=True, kw_only=True)
    class Odd(anefw.Finding):
        view = "odd"
        ratio: float
        data: bytes
        top: anefw.Address | None
        evidence: anefw.Evidence = "inferred"

    class Finder(anefw.Analyzer):
        name, produces = "odd", (Odd,)
        def accepts(self, image):
            return True
        def analyze(self, image, context):
            yield Odd(ratio=-math.inf, data=b"\\0\\xff", top=2**64 - 1)

    class Breaks(anefw.Exporter):
        format, description = "breaks", "Fails halfway"
        def export(self, request):
            yield "half"
            yield str(1 / 0)

    anefw_analyzers = anefw.hookimpl(lambda: [Finder()])
    anefw_exporters = anefw.hookimpl(lambda: [Breaks()])
"""


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_specs_need_no_database_and_any_name_of_a_chip_will_do(tmp_path):
    header = cli("export", "-g", "h16", "--format", "c").stdout
    assert cli("export", "--generation", "M4 Pro", "--format", "C", "-o", "-").stdout == header
    cli("export", "-g", "t8132", "--format", "c", "-o", "a.h")
    anefw.export("c", tmp_path / "b.h", generation="m4")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a.h": header, "b.h": header}


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ("-g h13", 2, "give --format: c, svd"),
        ("--format json-shema", 2, "did you mean 'json-schema'"),
        ("--format svd", 2, "give --generation"),
        ("--format c -g m99", 2, "unknown chip"),
        ("--format c -g h11", 1, "no spec for h11"),
        ("--format jsonl", 2, "anefw.db: no such knowledge base"),
        ("--format c -g h13 -o missing/a.h", 1, "missing/a.h: No such file"),
        ("--format c -g h13 -o /dev/full", 1, "/dev/full: No space left"),
    ],
)
def test_mistakes_are_explained(arguments, code, message, tmp_path):
    result = cli("export", *arguments.split(), code=code)
    assert message in result.stderr
    assert (result.stdout, list(tmp_path.iterdir())) == ("", [])


def test_a_failure_loses_nothing(tmp_path):
    folder = write(tmp_path / "plugins/odd.py", ODD_FINDINGS).parent
    old = write(tmp_path / "out/old.txt", "old")
    failed = cli("export", "--format", "breaks", "--plugin-dir", folder, "-o", old, "--force", code=1)
    assert "the exporter of breaks failed: ZeroDivisionError" in failed.stderr
    assert (old.read_text(), list(old.parent.iterdir())) == ("old", [old])

    anefw.analyze(PROGRAMS, only="decode", jobs=1)
    os.link("anefw.db", "same.db")
    assert "is an input" in cli("export", "--format", "jsonl", "-o", "same.db", code=2).stderr
    with pytest.raises(anefw.UsageError, match="this is the knowledge base"):
        anefw.export("jsonl", "same.db")
    assert "no function names" in cli("export", "--format", "ida", "-o", old, "--force", code=2).stderr
    assert "no registers were found" in cli("export", "--format", "c", "--image", PROGRAMS, code=2).stderr
    assert rows("anefw.db", "SELECT count(*) FROM programs") != [(0,)]


def test_json_lines_of_a_plugins_findings_and_of_awkward_tensors(tmp_path):
    plugin = ("--plugin-dir", write(tmp_path / "plugins/odd.py", ODD_FINDINGS).parent)
    name = "<script>*/=1+1'; --\x1b[2J\u2028\\\n"
    tensor = {"name": name, "slot": 7, "direction": "out", "shape": [1, 1, 1, 1], "strides": [64, 64, 64, 2]}
    write(tmp_path / "in/a.td", (PROGRAMS / "difference.td").read_bytes())
    manifest = {"generation": "h16", "images": [{"file": "a.td", "tensors": [tensor]}]}
    write(tmp_path / "in/manifest.yaml", json.dumps(manifest))
    cli("analyze", "in", "--jobs", "1", "--only", "odd", "--only", "decode", *plugin)

    def found(*options):
        text = cli("export", "--format", "jsonl", *options).stdout
        assert text.isascii()
        return {row["view"]: row for row in map(json.loads, text.splitlines())}

    assert found(*plugin)["tensors"]["name"] == name
    assert [found(*plugin)["odd"][key] for key in ("ratio", "data", "top")] == ["-inf", "00ff", "0xffffffffffffffff"]
    assert found()["odd"]["top"] == 2**64 - 1


def test_the_format_in_the_docs_is_listed_and_works(tmp_path):
    source = re.search(r"## Adding a format.*?```python\n(.*?)```", (ROOT / "docs/exports.md").read_text(), re.DOTALL)
    plugin = ("--plugin-dir", write(tmp_path / "plugins/mine.py", source[1]).parent)
    listed = {row["name"]: row for row in json.loads(cli("plugins", "--format", "json", *plugin).stdout)}
    assert (listed["mine"]["exports"], listed["report"]["exports"].split()[0]) == ("nm", "c")
    assert "strlen" in listed["emulate"]["stubs"].split()
    assert re.search(r"^mine .*: ok\n  exports +nm$", cli("plugins", *plugin).stdout, re.MULTILINE)
    assert re.search(r"^nm +Functions", cli("export", *plugin).stdout, re.MULTILINE)
    anefw.analyze(ROOT / "corpus/drivers/toy_engine.ko", only="functions", jobs=1)
    assert "0000000000400000 T toy_power_on\n" in cli("export", "--format", "nm", *plugin).stdout
