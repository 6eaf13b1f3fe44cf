"""Every build of corpus/drivers/toy_engine.c gives what its source says."""

import pytest

import anefw
from anefw import MmioAccess, MmioCall, MmioPoll
from anefw_symbolic.functions.finder import find_functions

FUNCTIONS = [
    *("power_on", "probe", "write", "read", "enable", "set_mode"),
    *("clear_slots", "submit", "wait", "wait_for_clock", "interrupt"),
]
ENGINE = "arg0->0x10"


def access(function, direction, offset, base=ENGINE, **rest):
    return frozenset({"function": function, "direction": direction, "base": base, "offset": offset, **rest}.items())


ACCESSES = {
    access("power_on", "write", 0x8, "0x23b70c000", base_address=0x23B70C000, value=0xF),
    access("write", "write", None, candidate_offsets=(0xC, 0x10)),
    access("read", "read", None, candidate_offsets=(0x10, 0x14)),
    access("enable", "read", 0),
    access("enable", "write", 0, bits_set=0x1, bits_cleared=0x80, bits_replaced=0),
    access("set_mode", "read", 0),
    access("set_mode", "write", 0, bits_set=0, bits_cleared=0, bits_replaced=0x30),
    access("clear_slots", "write", 0x100, strides=(4,), value=0),
    access("submit", "write", 0x1020, strides=(4, 0x148)),
    access("submit", "write", 0x1000, strides=(0x148,)),
    access("submit", "write", 0x8),
    access("wait", "read", 0x4, bits_tested=0x1),
    access("interrupt", "read", 0x4, bits_tested=0x600),
    access("interrupt", "write", None, table_offsets=(0x44, 0x848), value=1),
    access("interrupt", "write", None, table_offsets=(0x40, 0x840), value=0),
}
CALLS = {
    access("probe", "write", 0xC, value=0xC0DE),
    access("probe", "read", 0x14, bits_tested=0x100),
    access("probe", "write", 0x10, value=3),
    access("wait_for_clock", "read", 0x10, bits_tested=0xF0),
}
DETAILS = (
    *("base_address", "strides", "table_offsets", "candidate_offsets", "value"),
    *("bits_set", "bits_cleared", "bits_replaced", "bits_tested"),
)


@pytest.fixture(params=["toy_engine.ko", "toy_engine_debug.elf", "toy_engine_stripped.so"])
def image(request, toys):
    return anefw.load(toys / request.param)


@pytest.fixture
def names(image):
    """The source's name for each function. The compiler keeps them in one order, stripped or not."""
    return dict(zip((function.name for function in find_functions(image)), FUNCTIONS, strict=True))


def described(row, names):
    details = {name: value for name in DETAILS if (value := getattr(row, name)) not in (None, ())}
    return access(names[row.function], row.direction, row.offset, row.base, **details)


@pytest.mark.parametrize("linux_hints", [True, False])
def test_accesses_and_accessor_calls(image, names, analyzed, linux_hints):
    rows = analyzed(image, linux_hints=linux_hints)
    assert {described(row, names) for row in rows if type(row) is MmioAccess} == ACCESSES
    assert {described(row, names) for row in rows if type(row) is MmioCall} == CALLS


def test_polls(image, names, analyzed):
    polls = analyzed(image, MmioPoll)
    assert [(names[p.function], p.offset, p.mask, p.comparison, p.value) for p in polls] == [
        ("wait", 0x4, 0x1, "==", 0x1),
        ("wait_for_clock", 0x10, 0xF0, "==", 0x90),
    ]


def test_an_unrolled_loop_numbers_its_elements(toys, analyzed):
    rows = analyzed(toys / "toy_engine.ko", MmioAccess)
    assert [row.element for row in rows if row.function == "toy_clear_slots"] == [0, 1, 2, 3, 4, 5]


def test_findings_do_not_depend_on_the_split(image, analyzed):
    one_each = [range(function.address, function.address + 1) for function in find_functions(image)]
    assert analyzed(image, parts=one_each) == analyzed(image)


def test_the_knowledge_base_gets_the_rows(toys, tmp_path):
    db = tmp_path / "kb.db"
    anefw.analyze(toys / "toy_engine.ko", db=db, jobs=1)
    sql = "SELECT origin, function, section, width, evidence FROM mmio_accesses WHERE offset = 0x1020"
    assert anefw.query(sql, db=db) == [
        {"origin": "symbolic", "function": "toy_submit", "section": ".text", "width": 4, "evidence": "inferred"}
    ]
