"""The view that checks the three origins against each other. The addresses are those of toy_engine.c."""

import pytest

import anefw
from anefw import MmioAccess
from helpers import ROOT, rows, write

DRIVER = ROOT / "corpus" / "drivers" / "toy_engine.ko"
POWER_GATE = 0x23B70C008
SLIDE = 0xFFFFFE0000000000


@pytest.fixture(scope="module")
def analysed(tmp_path_factory):
    db = tmp_path_factory.mktemp("agreement") / "kb.db"
    assert anefw.analyze(DRIVER, db=db, only=["symbolic"]).errors == []
    return db


@pytest.fixture
def db(analysed, tmp_path):
    return write(tmp_path / "kb.db", analysed.read_bytes())


def site(db, where):
    return anefw.query(f"SELECT * FROM mmio_accesses WHERE origin = 'symbolic' AND {where}", db=db)[0]


def execute(db, predicted, **changes):
    names = ("address", "width", "base", "base_address", "offset", "direction", "value")
    access = MmioAccess(evidence="observed", origin="executed", **{name: predicted[name] for name in names} | changes)
    anefw.record(DRIVER, anefw.load(DRIVER), [access], plugin="test", name="run", db=db)


def trace(db, line, **options):
    log = write(db.with_name("trace.log"), line)
    assert anefw.analyze(log, db=db, only=["trace"], options={"trace": options}).errors == []


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, ("confirms", None)),
        ({"base_address": POWER_GATE, "offset": 0}, ("confirms", None)),
        ({"offset": 0xC}, ("contradicts", "offset")),
        ({"width": 8}, ("contradicts", "width")),
        ({"direction": "read"}, ("contradicts", "direction")),
        ({"value": 1}, ("contradicts", "value")),
        ({"address": 4}, ("unpredicted", None)),
    ],
)
def test_executed_against_symbolic(db, changes, expected):
    execute(db, site(db, "function = 'toy_power_on'"), **changes)
    assert rows(db, "SELECT verdict, difference FROM mmio_agreement") == [expected]


@pytest.mark.parametrize(("step", "verdict"), [(0x148 * 3, "confirms"), (0x148 + 2, "contradicts")])
def test_a_stride_predicts_its_multiples(db, step, verdict):
    predicted = site(db, "strides = '[328]'")
    execute(db, predicted, offset=predicted["offset"] + step)
    assert rows(db, "SELECT verdict FROM mmio_agreement") == [(verdict,)]


@pytest.mark.parametrize(("value", "verdict"), [(-1, "confirms"), (0, "contradicts")])
def test_bits_that_must_be_set(db, value, verdict):
    predicted = site(db, "bits_set != 0")
    execute(db, predicted, value=value & predicted["bits_set"])
    assert rows(db, "SELECT verdict FROM mmio_agreement") == [(verdict,)]


@pytest.mark.parametrize(
    ("width", "value", "verdict"), [(4, 15, "confirms"), (4, 1, "differs"), (8, 15, "contradicts")]
)
def test_a_trace_meets_the_others_at_a_register(db, width, value, verdict):
    execute(db, site(db, "function = 'toy_power_on'"))
    trace(db, f"[cpu0] MMIO: W.{width}   {POWER_GATE:#x} (pmgr, offset 0xc008) = {value:#x}")
    found = rows(db, "SELECT other_origin, verdict FROM mmio_agreement WHERE origin = 'traced' ORDER BY 1")
    assert found == [("executed", verdict), ("symbolic", verdict)]


@pytest.mark.parametrize(("step", "verdict"), [(0, "confirms"), (4, "contradicts")])
def test_a_trace_meets_its_driver_at_an_instruction(db, step, verdict):
    predicted = site(db, "base_address IS NULL AND offset = 0 AND base_offset = 0 AND direction = 'read'")
    pc, offset = predicted["address"] + SLIDE, 0x4000 + step
    trace(db, f"[cpu0] [{pc:#x}] MMIO: R.4   {0x200000 + offset:#x} (toy, offset {offset:#x}) = 0x0", slide=SLIDE)
    assert rows(db, "SELECT matched_by, verdict FROM mmio_agreement") == [("instruction", verdict)]
    assert len(anefw.query("disagreements", db=db)) == (verdict != "confirms")
