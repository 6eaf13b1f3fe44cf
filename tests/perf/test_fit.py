"""Fitting timings. The planted figures come from corpus/timings/planted.py, which shares no code with the fit."""

import csv
import json
import runpy

import pytest

from anefw_perf.timings.table import Timing, read_timings
from helpers import ROOT, cli, write

Planted = runpy.run_path(str(ROOT / "corpus" / "timings" / "planted.py"))["Planted"]


def fit(path, *options):
    (found,) = json.loads(cli("perf", "fit", path, "--format", "json", *options).stdout)
    return found


def fit_planted(tmp_path, planted, seed=0):
    return fit(write(tmp_path / "timings.csv", "\n".join(planted.rows(seed))))


@pytest.mark.parametrize("overlaps", [True, False])
@pytest.mark.parametrize("slows_compute", [True, False])
def test_planted_figures_are_recovered(tmp_path, overlaps, slows_compute):
    planted = Planted(overlaps=overlaps, slows_compute=slows_compute, zeros_skipped=overlaps, noise=0.02)
    found = fit_planted(tmp_path, planted)
    for name in ("launch_us", "peak_tflops", "bandwidth_gb_s"):
        value, low, high = found[name].values()
        assert value == pytest.approx(getattr(planted, name), rel=0.08)
        assert 0.8 * value < low < value < high < 1.25 * value
    (cliff,) = found["cliffs"]
    assert 6 < cliff["working_set_mib"]["low"] < planted.cliff_mib < cliff["working_set_mib"]["high"] < 24
    assert cliff["slowdown"]["value"] == pytest.approx(planted.slowdown, rel=0.1)
    assert found["zeros_skipped"] is planted.zeros_skipped


@pytest.mark.parametrize("seed", range(6))
def test_no_cliff_is_found_where_none_is_planted(tmp_path, seed):
    assert fit_planted(tmp_path, Planted(slowdown=1, overlaps=seed % 2, noise=0.03 * seed), seed)["cliffs"] == []


def test_one_slow_size_is_a_stray_and_no_cliff(tmp_path):
    lines = list(Planted(slowdown=1).rows(0))
    lines[19] = lines[19].rpartition(",")[0] + ",5"
    found = fit(write(tmp_path / "timings.csv", "\n".join(lines)))
    assert (found["cliffs"], [stray["line"] for stray in found["strays"]]) == ([], [20])


def test_a_rate_that_never_binds_has_only_a_lower_bound(tmp_path):
    rows = [f"1,{size},{0.1 + size / 50e6}" for size in (1e4, 1e5, 1e6, 3e6, 1e7, 3e7, 1e8, 3e8)]
    found = fit(write(tmp_path / "t.csv", "flops,bytes,time_ms\n" + "\n".join(rows)))
    assert (found["peak_tflops"]["value"], found["peak_tflops"]["high"]) == (None, None)
    assert found["bandwidth_gb_s"]["value"] == pytest.approx(50, rel=0.01)


@pytest.mark.parametrize("chip", ["m1", "m4"])
def test_published_timings_are_predicted_no_worse_than_by_a_line(shared, chip):
    errors = fit(shared / "samples/timings/timings.csv", "--chip", chip, "--validate")["leave_one_out"]
    assert errors["roofline"] <= errors["linear"] < 0.13


def test_the_published_timings_do_not_show_the_claimed_cliff(shared, tmp_path):
    result = cli("perf", "fit", shared / "samples/timings/timings.csv", "--chip", "M4", "-o", tmp_path / "a.png")
    assert "claimed at 32 MiB: these timings do not show it" in result.stdout
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")


def test_shapes_give_the_rates_that_were_published_with_them(shared):
    path = shared / "samples/timings/timings.csv"
    rows = dict(enumerate(csv.DictReader(path.read_text().splitlines()), 2))
    timings = [timing for timing in read_timings(path) if isinstance(timing, Timing)]
    # The guide's small convolutions have no padding, which their shapes do not say.
    both = [
        t
        for t in timings
        if rows[t.line]["tflops"] and rows[t.line]["time_ms"] and "11-ane" not in rows[t.line]["source"]
    ]
    assert len(both) > 60
    for timing in both:
        published = float(rows[timing.line]["tflops"])
        assert timing.work.flops / timing.seconds / 1e12 == pytest.approx(published, rel=0.02, abs=0.01)


@pytest.mark.parametrize(
    "content",
    [
        b"flops,bytes,time_ms\n2000000,1024,1.5\n",
        b'\xef\xbb\xbfFLOPs,Bytes,Time (ms),\r\n"2,000,000","1,024",1.5,\r\n,,,\r\n',
        b"sep=;\nFlops;Bytes;Time [ms]\n2.000.000;1.024;1,5\n",
        "A title\nmacs\tbytes\ttime \u00b5s\n1E+06\t1 024\t1500\n".encode("utf-16"),
    ],
)
def test_sheets_as_spreadsheets_save_them(tmp_path, content):
    (timing,) = read_timings(write(tmp_path / "t.csv", content))
    assert (timing.work.flops, timing.work.bytes, timing.seconds) == pytest.approx((2e6, 1024, 0.0015))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no row names the columns"),
        ("flops,bytes,time\n1,1,1", "name one time_ms"),
        ("flops,bytes,time_ms\n1,1,fast", "t.csv:2: time_ms: 'fast' is not a number"),
        ("flops,bytes,time_ms\n1,1,-1", "t.csv:2: time_ms"),
        ("flops,bytes,time_ms\n1,1,0", "cannot be zero"),
        ("flops,bytes,time_ms\n1,1,1,5", "more cells than columns"),
        ("flops,bytes,sparsity,time_ms\n1,1,50,1", "write 0.5 or 50%"),
        ("flops,bytes,time_ms\n1,1,1", "needs dense timings of 5"),
    ],
)
def test_bad_sheets(tmp_path, content, message):
    assert message in cli("perf", "fit", write(tmp_path / "t.csv", content), code=1).stderr


def test_the_plan_filled_in_settles_what_it_asks(tmp_path):
    plan, sheet = tmp_path / "plan.yaml", tmp_path / "plan.csv"
    cli("perf", "plan", "-o", plan)
    assert "no time" in cli("perf", "fit", sheet, code=1).stderr
    header, *lines = sheet.read_text().splitlines()
    for position, row in enumerate(csv.DictReader([header, *lines])):
        memory = float(row["bytes"]) / 60e6 * (2 if float(row["working_set"]) > 32 << 20 else 1)
        lines[position] += str(0.1 + max(float(row["flops"]) / 15e9, memory))
    found = fit(write(sheet, "\n".join([header, *lines])))
    (cliff,) = found["cliffs"]
    assert 28 < cliff["working_set_mib"]["low"] <= 32 < cliff["working_set_mib"]["high"] < 36
    assert found["zeros_skipped"] is False
    assert "plan.csv was changed" in cli("perf", "plan", "-o", plan, code=2).stderr
