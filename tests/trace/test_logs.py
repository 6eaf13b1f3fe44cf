"""Reading m1n1 and powermetrics logs, and comparing them."""

import plistlib
import re

import pytest

import anefw
from anefw_trace import power_log
from helpers import ROOT, cli, rows, write

TRACES = ROOT / "corpus" / "traces"


def stored(tmp_path, content, sql, **settings):
    log = write(tmp_path / "log.txt", content)
    assert anefw.analyze(log, db=tmp_path / "kb.db", only=["trace", "power"], **settings).errors == []
    return anefw.query(sql, db=tmp_path / "kb.db")


def test_the_real_log_is_stored_line_for_line(shared, tmp_path):
    text = (shared / "samples/traces/m1_ane_mmio.log").read_text()
    expected = [[int(number, 16) for number in re.findall("0x[0-9a-f]+", line)] for line in text.splitlines()]
    sql = "SELECT address, base_address + offset AS at, offset, value FROM mmio_accesses WHERE origin = 'traced'"
    assert [list(row.values()) for row in stored(tmp_path, text, f"{sql} ORDER BY seq")] == expected


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("[cpu1][0x00000000000000ab] MMIO: R.8 + 0x1010 (sgx, offset 0x10) = 0xffffffffffffffff",
         {"address": 0xAB, "width": 8, "base": "0x1000", "offset": 0x10, "device": "sgx", "value": 2**64 - 1}),
        ("[0xfffffe0000000004] MMIO: W.1   0x1000 (uart0, offset 0x00) = 0x41",
         {"address": 0xFFFFFE0000000004, "direction": "write", "width": 1, "offset": 0}),
        ("# [cpu1] MMIO: R.4   0x1238 (aop[2], offset 0x238) = 0x2 // a remark", {"address": None, "value": 2}),
        ("[cpu3] [Tracer@/arm-io/ane] MMIO: W.4   SLOT[1] = 0x2 (A=1, B=0x0)",
         {"register": "SLOT[1]", "device": "Tracer@/arm-io/ane", "offset": None, "value": 2}),
        ("[0x5f00][cpu0] [Tracer] MMIO: R.2   0x26b000010 = 0x7",
         {"time": 0x5F00, "time_unit": "ticks", "address": None, "base_address": 0x26B000010}),
        ("\x1b[32m[cpu0] [0x10]\x1b[0m MMIO: W.4   0x1004 (a, offset 0x4) = 0x1\r\r", {"address": 0x10, "seq": 2}),
        ("[cpu0] [0x10] MMIO: W.16+ 0x1010 (a, offset 0x10) = 0x10000000000000000", {"width": 16, "value": None}),
    ],
)  # fmt: skip
def test_each_form_of_line(tmp_path, line, expected):
    (row,) = stored(
        tmp_path, f"TTY> \xff boot\n{line}\np.read32(0x10)\n".encode("latin1"), "SELECT * FROM mmio_accesses"
    )
    assert {name: row[name] for name in expected} == expected


def test_damaged_lines_are_reported_and_the_rest_stands(tmp_path):
    log = """
        [cpu0] [0x10] MMIO: W.4   0x1004 (a, offset 0x4) = 0x1
        [cpu0] [0x10] MMIO: W.4   0x1004 (a, off
        [cpu0] [0x10] MMIO: W.1   0x1004 (a, offset 0x4) = 0x100
        [cpu0] [0x10] MMIO: W.4   0x1004 (a, off[cpu1] [0x20] MMIO: R.4   0x2008 (b, offset 0x8) = 0x5
    """
    found = stored(tmp_path, log, "SELECT seq, device, value FROM mmio_accesses")
    assert [tuple(row.values()) for row in found] == [(1, "a", 1), (4, "b", 5)]
    assert rows(tmp_path / "kb.db", "SELECT location FROM lints") == [("line 2",), ("line 3",), ("line 4",)]


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_log_of_several_parts_keeps_its_order(tmp_path, encoding, line_end):
    # In UTF-16, one byte of this letter is that of a line feed.
    other = "\u010a" + "." * 998
    log = "".join(f"{other}\n[cpu0] [0x10] MMIO: W.4   0x1004 (a, offset 0x4) = {n:#x}\n" for n in range(2500))
    saved = ("\ufeff" + log.replace("\n", line_end)).encode(encoding)
    found = stored(tmp_path, saved, "SELECT seq, value FROM mmio_accesses ORDER BY seq")
    assert [tuple(row.values()) for row in found] == [(2 * n + 2, n) for n in range(2500)]


def test_registers_are_named_only_when_the_chip_is_known(tmp_path):
    log = "[cpu0] [0x10] MMIO: R.4   0x26bc24054 (ane[0], offset 0x1c24054) = 0x1\n"
    sql = "SELECT register FROM mmio_accesses"
    assert stored(tmp_path / "a", log, sql) == [{"register": None}]
    assert stored(tmp_path / "b", log, sql, generation="m1") == [{"register": "task_manager.status"}]


def test_the_engines_place_comes_from_the_spec_or_an_option(tmp_path):
    log = "[cpu0] [0x10] MMIO: R.4   0x120054 (ane[0], offset 0x20054) = 0x1\n"
    sql, named = "SELECT register FROM mmio_accesses", [{"register": "task_manager.status"}]
    write(tmp_path / "specs" / "h13.yaml", "generation: h13\nextends: h13\nengine: {offset: 0}\n")
    moved = anefw.Environment([], [tmp_path / "specs"])
    assert stored(tmp_path / "a", log, sql, generation="m1") == [{"register": None}]
    assert stored(tmp_path / "b", log, sql, generation="m1", environment=moved) == named
    assert stored(tmp_path / "c", log, sql, generation="m1", options={"trace": {"engine_offset": "0"}}) == named


def test_real_power_logs(shared, tmp_path):
    text = (shared / "samples/traces/m3pro_power_ane_inference.txt").read_text()
    found = stored(tmp_path, text, "SELECT * FROM power_samples WHERE rail = 'ane' ORDER BY sample")
    assert [row["milliwatts"] for row in found] == [0, 2, 3056, 3297, 3312, 3340]
    assert (found[2]["start_seconds"], found[2]["millijoules"]) == pytest.approx((1.01361, 3056 * 0.50713))
    assert rows(tmp_path / "kb.db", "SELECT count(*) FROM power_samples WHERE rail = 'gpu'") == [(6,)]


def test_other_rails_units_gaps_and_summaries(tmp_path):
    log = """
        *** Sampled system activity (Mon Nov 30 10:00:00 2020 -0800) (500.00ms elapsed) ***
        E-Cluster Power: 19 mW
        DRAM Power: 1.5 W
        *** Sampled system activity (Mon Nov 30 10:01:00 2020 -0800) (250,00ms elapsed) ***
        Intel energy model derived package power (CPUs+GT+SA): 2.50W
        ANE Power: lots
        *** Summary system activity (Mon Nov 30 10:01:00 2020 -0800) (750.00ms elapsed) ***
        DRAM Power: 9 mW
    """
    found = stored(tmp_path, log, "SELECT rail, milliwatts, start_seconds FROM power_samples")
    assert [tuple(row.values()) for row in found] == [("e-cluster", 19, 0), ("dram", 1500, 0), ("package", 2500, 60.25)]
    assert sorted(rows(tmp_path / "kb.db", "SELECT rule FROM lints")) == [("clock-jump",), ("unreadable-line",)]


def test_power_without_headings_has_no_times(tmp_path):
    found = stored(tmp_path, "ANE Power: 5 mW\nANE Power: 7 mW\n", "SELECT * FROM power_samples")
    assert [(row["sample"], row["milliwatts"], row["seconds"]) for row in found] == [(0, 5, None), (1, 7, None)]


def parting(tmp_path, old, new):
    """Logs are given as `R4=1 W8=2`."""
    logs = []
    for name, script in (("old", old), ("new", new)):
        steps = re.findall(r"([RW])(\d+)=(\d+)", script)
        lines = [f"[cpu0] MMIO: {kind}.4   0x10{at:0>2} (a, offset 0x{at}) = 0x{value}\n" for kind, at, value in steps]
        logs.append(write(tmp_path / name, "".join(lines)))
    return [(change.change, change.subject) for change in anefw.diff(*logs)]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("W0=1 R4=0 R4=0 R4=1 W8=1", "W0=1 R4=1 W8=1", []),
        ("R4=0 R8=0 R4=0 R8=0 R4=1 W0=1", "R4=0 R8=0 R4=1 W0=1", []),
        ("R4=0 R4=1 W8=1 W8=5", "R4=0 R4=0 R4=1 W8=2 W8=6", [("changed", "line 3 / line 4")]),
        ("R4=0 R4=1", "R4=0 R4=0", [("changed", "line 1 / line 1")]),
        ("R4=1 R4=2 R4=3", "R4=1 R4=7 R4=3", [("changed", "line 1 / line 1")]),
        ("W0=1 W0=1", "W0=1", [("removed", "line 2 / end")]),
        ("W0=1", "W0=1 R4=0", [("added", "end / line 2")]),
    ],
)
def test_where_two_traces_part(tmp_path, old, new, expected):
    assert parting(tmp_path, old, new) == expected


def test_two_power_logs_differ_by_their_means(tmp_path):
    other = write(tmp_path / "other.txt", (TRACES / "power.txt").read_text().replace("ANE Power: 0", "ANE Power: 300"))
    assert "ane 1000.0 mW 1100.0 mW" in " ".join(cli("diff", TRACES / "power.txt", other).stdout.split())


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "utf-8-sig"])
def test_a_log_reads_the_same_in_any_encoding(tmp_path, encoding):
    text = next(TRACES.glob("*.log")).read_text()
    marked = "\ufeff" + text if encoding == "utf-16-be" else text
    select = "SELECT seq, offset, value FROM mmio_accesses"
    plain = stored(tmp_path / "plain", text, select)
    assert plain
    assert stored(tmp_path / "other", marked.encode(encoding), select) == plain


def test_no_break_spaces_are_spaces(tmp_path):
    log = "*** Sampled system activity (Mon Nov 30 10:00:00 2020 -0800) (500.00ms elapsed) ***\nANE Power: 20 mW\n"
    assert stored(tmp_path, log.replace(" ", "\xa0"), "SELECT millijoules FROM power_samples") == [{"millijoules": 10}]


def test_powermetrics_as_property_lists():
    samples = [{"elapsed_ns": 500_000_000, "processor": {"ane_power": power, "ane_energy": 9}} for power in (1500, 500)]
    *read, cut_short = power_log.read(b"\0".join([*map(plistlib.dumps, samples), b"<?xml version="]))
    assert [(one.rail, one.start_seconds, one.millijoules) for one in read] == [("ane", 0, 750), ("ane", 0.5, 250)]
    assert cut_short.rule == "unreadable-line"
