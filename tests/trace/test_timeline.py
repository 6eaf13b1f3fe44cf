import json

import pytest

import anefw
from anefw import Event
from helpers import ROOT, cli, write

TRACES = ROOT / "corpus" / "traces"
FIRMWARE = ROOT / "corpus" / "drivers" / "toy_engine.ko"


def timeline(tmp_path, *arguments):
    cli("timeline", *arguments, "-o", tmp_path / "out.json")
    return json.loads((tmp_path / "out.json").read_text())["traceEvents"]


def named(records, name):
    return [record for record in records if record["name"] == name]


def titles(records):
    return [record["args"]["name"] for record in named(records, "process_name")]


@pytest.fixture
def db(tmp_path):
    spans = [
        ("command", "CALL", 0, 2000),
        ("dma", "a", 100, 300),
        ("dma", "b", 200, 400),
        ("dma", "inside a", 250, 260),
        ("task", "past the log", 2400, 2600),
        ("call", "never returns", 2700, None),
        ("message", "no time", None, None),
    ]
    events = [
        Event(evidence="observed", label="run", seq=seq, category=category, name=name, start_time=start, end_time=end,
              time_unit="instructions")
        for seq, (category, name, start, end) in enumerate(spans)
    ]  # fmt: skip
    anefw.record(FIRMWARE, anefw.load(FIRMWARE), events, plugin="test", name="run", db=tmp_path / "kb.db")
    return tmp_path / "kb.db"


def test_accesses_are_named_and_a_log_without_a_clock_says_so(tmp_path):
    records = timeline(tmp_path, TRACES / "submit.log")
    (push,) = named(records, "write task_manager.push")
    assert push["args"]["fields"] == {"priority": 5, "queue": 4}
    assert titles(records) == ["submit.log (not time: order only)"]


def test_the_knowledge_base_gives_what_the_files_do(tmp_path):
    anefw.analyze(TRACES, db=tmp_path / "kb.db", only=["trace", "power"])
    assert timeline(tmp_path, "--db", tmp_path / "kb.db") == timeline(tmp_path, TRACES)


def test_power_is_a_counter_and_each_sample_has_its_energy(tmp_path):
    records = timeline(tmp_path, TRACES / "power.txt", "--offset", "power.txt=250ms")
    counter = [(record["ph"], record["ts"], record["args"]["mW"]) for record in named(records, "ane power")]
    assert counter == [("C", 0.25e6, 0), ("C", 1.25e6, 2000), ("C", 2.25e6, 1000)]
    assert named(records, "sample 1")[0]["args"]["ane_mJ"] == 2000


@pytest.mark.parametrize("offset", ["run=0.5", "power.txt=-0.5s"])
def test_a_span_gets_the_energy_of_the_samples_over_it(tmp_path, db, offset):
    records = timeline(tmp_path, TRACES / "power.txt", "--db", db, "--rate", "run=1kHz", "--offset", offset)
    (call,) = named(records, "CALL")
    assert (call["ts"], call["dur"], call["args"]["ane_mJ"]) == (0.5e6, 2e6, 0.5 * 0 + 2000 + 0.5 * 1000)
    assert "ane_mJ" not in named(records, "past the log")[0]["args"]


@pytest.mark.parametrize("half", [("--rate", "run=1kHz"), ("--offset", "run=0")])
def test_no_energy_without_both_a_rate_and_an_offset(tmp_path, db, half):
    assert "ane_mJ" not in named(timeline(tmp_path, TRACES / "power.txt", "--db", db, *half), "CALL")[0]["args"]


def test_spans_that_cross_get_threads_of_their_own(tmp_path, db):
    records = timeline(tmp_path, "--db", db)
    a, b, inside, endless = (named(records, name)[0] for name in ("a", "b", "inside a", "never returns"))
    assert a["tid"] == inside["tid"] != b["tid"]
    assert endless["ph"] == "B"
    assert [title.partition(" run ")[2] for title in titles(records)] == [
        "(not time: instructions, each drawn as 1 us)",
        "(not time: order only)",
    ]


def test_ticks_become_time_with_a_rate(tmp_path):
    log = write(tmp_path / "a.log", "".join(f"[{t:#x}][cpu0] [T] MMIO: R.4   A = 0x0\n" for t in (10**12, 10**12 + 48)))
    assert [record["ts"] for record in named(timeline(tmp_path, log, "--rate", "a.log=24MHz"), "read A")] == [0, 2]


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ((TRACES / "power.txt", "--offset", "other=1"), 2, "no source is called 'other'"),
        ((TRACES / "power.txt", "--offset", "power.txt=soon"), 2, "as in power.txt=1.5s"),
        ((TRACES / "power.txt", "--rate", "power.txt=0"), 2, "above zero"),
        ((FIRMWARE,), 1, "no m1n1 or powermetrics log"),
    ],
)
def test_bad_requests(tmp_path, arguments, code, message):
    assert message in cli("timeline", *arguments, "-o", tmp_path / "out.json", code=code).stderr
