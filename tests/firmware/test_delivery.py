"""Messages that lie elsewhere than behind an argument, in the dispatchers of messages.c."""

import struct

import pytest

import anefw
from anefw_emulate.firmware.analyzer import BootAnalyzer, ExampleAnalyzer
from anefw_emulate.firmware.sending import Sender
from helpers import cli, rows, write

DISPATCHERS = ("from_stack", "from_ring", "from_global", "from_call", "from_member", "for_ever")
IDS = range(1, 8)


@pytest.fixture(scope="module")
def firmware(compiled):
    return compiled("messages.c", "-O2")


@pytest.fixture(scope="module")
def analysed(firmware, environment, tmp_path_factory):
    db = tmp_path_factory.mktemp("messages") / "kb.db"
    assert anefw.analyze(firmware, db=db, environment=environment).errors == []
    return db


def test_an_example_keeps_its_reply(analysed):
    sql = "SELECT id, message, reply, result FROM command_examples"
    for number, message, reply, result in rows(analysed, sql):
        value, extra = struct.unpack_from("<12xII", message.ljust(24, b"\0"))
        assert struct.unpack_from("<8xI8xI", reply.ljust(24, b"\0")) == (number, (value * number + extra) % 2**32)
        assert result in (0, None)


def test_every_example_completes(analysed):
    sql = "SELECT dispatcher_name, id, outcome FROM commands JOIN command_examples USING (dispatcher, id)"
    assert set(rows(analysed, sql)) == {(name, number, "completed") for name in DISPATCHERS for number in IDS}


@pytest.mark.parametrize("dispatcher", DISPATCHERS)
def test_the_handler_gets_the_message_and_the_sender_its_reply(emulate, firmware, analysed, tmp_path, dispatcher):
    message = struct.pack("<5I", 20, 0, 0, 7, 5)
    flags = ["--buffer", f"m=hex:{message.hex()}", "--send", f"{dispatcher}:3=m", "--save", f"m={tmp_path / 'reply'}"]
    report = emulate(firmware, *flags, "--db", analysed)
    expected = struct.pack("<6I", 20, 0, 3, 7, 5, 3 * 7 + 5)
    assert report["stop"]["reason"] == "returned"
    assert report["replies"][0]["message"] == expected.rstrip(b"\0").hex()
    assert (tmp_path / "reply").read_bytes().startswith(expected)


def test_a_long_message_does_not_reach_the_saved_registers(emulate, firmware, analysed):
    report = emulate(firmware, "--buffer", f"m=hex:{'01' * 100}", "--send", "from_stack:1=m", "--db", analysed)
    assert (report["stop"]["reason"], report["result"]) == ("returned", 0)
    assert [event["name"] for event in report["events"] if event["category"] == "hazard"] == ["long-message"]


def test_an_id_of_several_dispatchers_lists_them(firmware, analysed):
    for verb in (["emulate", firmware, "--send"], ["explain", firmware, "--command"]):
        error = cli(*verb, 3, "--db", analysed, code=2).stderr
        assert all(f"{name}:0x3" in error for name in DISPATCHERS)


@pytest.mark.parametrize("analyzer", [BootAnalyzer(), ExampleAnalyzer()], ids=lambda a: a.name)
def test_a_failure_in_one_dispatcher_is_a_gap_there(firmware, analysed, environment, monkeypatch, analyzer):
    send = Sender.send

    def failing(self, command, *arguments):
        if command.dispatcher_name == "from_ring":
            raise KeyError("made to fail")
        return send(self, command, *arguments)

    monkeypatch.setattr(Sender, "send", failing)
    image = anefw.load(firmware, environment=environment)
    context = anefw.context_for(firmware, image, analyzer.requires, db=analysed, environment=environment)
    findings = list(analyzer.analyze(image, context))
    gaps = [finding for finding in findings if isinstance(finding, anefw.AnalysisGap)]
    assert {(gap.function, gap.cause) for gap in gaps} == {("from_ring", "failed")}
    assert len({finding.dispatcher for finding in findings if finding not in gaps}) == len(DISPATCHERS) - 1


def test_a_run_that_is_cut_short_is_a_gap(firmware, analysed, environment):
    image = anefw.load(firmware, environment=environment)
    context = anefw.context_for(firmware, image, ExampleAnalyzer.requires, db=analysed, environment=environment)
    findings = ExampleAnalyzer(max_instructions=1).analyze(image, context)
    gaps = [(finding.function, finding.cause) for finding in findings if isinstance(finding, anefw.AnalysisGap)]
    assert sorted(gaps) == sorted((name, "budget") for name in DISPATCHERS for _ in IDS)


BROKEN = """
    import anefw

    class Broken(anefw.Analyzer):
        name, produces = "broken", (anefw.{kind},)
        def accepts(self, image):
            return {accepts}
        def analyze(self, image, context):
            raise KeyError("made to fail")

    anefw_analyzers = anefw.hookimpl(lambda: [Broken()])
"""


@pytest.mark.parametrize(
    ("verb", "flags", "shown"),
    [
        ("disasm", ["--function", "handle_2"], "handles command 0x2"),
        ("explain", ["--command", "from_global:2"], "handle_2("),
        ("emulate", ["--send", "from_global:2"], "stopped (returned)"),
    ],
)
def test_a_verb_goes_on_without_an_analyzer_that_it_can_spare(firmware, analysed, tmp_path, verb, flags, shown):
    folder = write(tmp_path / "plugins/broken.py", BROKEN.format(kind="CommandCondition", accepts=True)).parent
    db = tmp_path / "kb.db"
    anefw.merge([analysed], db)
    result = cli(verb, firmware, *flags, "--db", db, "--plugin-dir", folder)
    assert shown in result.stdout
    assert result.stderr.count("going on without the findings of broken") == 1


def test_diff_takes_no_finding_for_removed_because_its_analyzer_failed(firmware, analysed, compiled, tmp_path):
    other = compiled("translation.c")
    accepts = f"len(image.source.data) == {other.stat().st_size}"
    folder = write(tmp_path / "plugins/broken.py", BROKEN.format(kind="Command", accepts=accepts)).parent
    db = tmp_path / "kb.db"
    anefw.merge([analysed], db)
    result = cli("diff", firmware, other, "--db", db, "--plugin-dir", folder, "--format", "csv")
    assert "going on without" in result.stderr
    assert ",command," not in result.stdout


def test_a_verb_stops_without_an_analyzer_that_it_needs(firmware, tmp_path):
    folder = write(tmp_path / "broken.py", BROKEN.format(kind="Command", accepts=True)).parent
    assert "made to fail" in cli("explain", firmware, "--command", 2, "--plugin-dir", folder, code=1).stderr
