"""The cost model. Expected counts come from the source models of Apple's probes."""

import csv
import json

import pytest

import anefw
from anefw_compile.compiler import compile_probe
from anefw_compile.weights import DrawnWeights
from anefw_perf.analyzer import CostAnalyzer
from helpers import PROGRAMS, cli, rows, write


def profile(path, *options):
    return json.loads(cli("profile", path, "--format", "json", *options).stdout)


def test_multiply_adds_are_those_of_the_source_models(sample_programs, specs):
    checked = 0
    for name, image in sample_programs.items():
        given = image.source.hints.parameters
        if given.get("op") == "matmul" and given.keys() >= {*"mkn"}:
            expected = given["m"] * given["k"] * given["n"]
        elif given.get("op") == "conv" and "kh" in given:
            (result,) = (tensor for tensor in image.tensors if tensor.direction == "out")
            batch, channels, height, width = result.shape
            expected = batch * channels * height * width * given["kh"] * given["kw"] * given["c"] // given["groups"]
        else:
            continue
        assert CostAnalyzer().costs(image.program, specs)[1].macs == expected, name
        checked += 1
    assert checked > 20


def test_a_narrow_tensor_is_mostly_padding(shared):
    found = profile(shared / "samples/probes/h16/add_1x2048x1x1.td", "--chip", "m4")
    (task,) = found["tasks"]
    assert (task["bytes_moved"], task["padding_bytes"], task["bound"]) == (3 * 2048 * 64, 3 * 2048 * 62, "memory")
    assert any(advice["message"].startswith("width 1 uses 2 of each 64 bytes") for advice in found["advice"])


def test_a_users_figures_replace_the_bundled_ones(shared, tmp_path):
    figures = """
        sources: {mine: my bench}
        chips:
          m4:
            overlap: full
            launch_us: {value: 1, evidence: hardware, source: mine}
            peak_tflops: {value: 0.5, evidence: hardware, source: mine}
    """
    write(tmp_path / "performance.yaml", figures)
    found = profile(shared / "samples/probes/h16/matmul_m64_k512_n1024.td", "--spec-dir", tmp_path)
    task = found["tasks"][1]
    assert (task["cores"], task["lanes"], task["weight_bytes"], task["bound"]) == (16, 16, 2 * 512 * 1024, "compute")
    assert task["time_us"] == pytest.approx(2 * 64 * 512 * 1024 / 0.5e6)
    assert found["program"]["time_us"] == pytest.approx(1 + sum(task["time_us"] for task in found["tasks"]))


def test_idle_cores_are_no_advice_where_the_launch_takes_the_time(shared):
    found = profile(shared / "samples/probes/h13/conv_c4_o8_8x8_k1x1_s1_g1_valid.td")
    (advice,) = found["advice"]
    assert "the launch takes" in advice["message"]


def test_a_chip_without_figures_gets_counts_and_no_time():
    known, unknown = (profile(PROGRAMS / "gated_conv.hwx", "--chip", chip)["program"] for chip in ("t8103", "M1 Ultra"))
    assert known["time_us"] > 0
    assert known["macs"] > 0
    assert (unknown["macs"], unknown["time_us"], unknown["bound"]) == (known["macs"], None, None)
    assert "unknown chip" in cli("profile", PROGRAMS / "gated_conv.hwx", "--chip", "z80", code=2).stderr


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("M1: {cores: {value: 0, evidence: hardware, source: probes}}", "cores must be a whole number above zero"),
        ("M1: {cores: {value: 4, evidence: hardware, source: hearsay}}", "'hearsay' is not under `sources`"),
        ("M1: {linux: {task_us: {value: -1, evidence: hardware, source: probes}}}", "task_us must be a number above"),
        ("M9: {overlap: full}", "needs a known `generation`"),
    ],
)
def test_mistakes_in_the_figures(tmp_path, entry, message):
    write(tmp_path / "performance.yaml", f"chips:\n  {entry}\n")
    error = cli("profile", PROGRAMS / "rectify.hwx", "--spec-dir", tmp_path, code=1).stderr
    assert "performance.yaml:2" in error
    assert message in error


def test_costs_are_stored_as_they_are_shown(tmp_path):
    path, db = PROGRAMS / "gated_conv.hwx", tmp_path / "kb.db"
    assert anefw.analyze(path, db=db, only=["cost"]).errors == []
    shown = profile(path)
    assert rows(db, "SELECT macs, time_us FROM task_costs") == [(t["macs"], t["time_us"]) for t in shown["tasks"]]
    assert rows(db, "SELECT message FROM cost_advice") == [(advice["message"],) for advice in shown["advice"]]
    assert anefw.query("costs", db=db)[0]["time_us"] == shown["program"]["time_us"]


def test_times_measured_under_linux_are_predicted_within_a_quarter(shared, environment):
    timings = list(csv.DictReader((shared / "trials/chips/m1_linux_matmul_times.csv").read_text().splitlines()))
    assert len(timings) == 10
    for row in timings:
        parameters = {"op": "matmul", **{size: int(row[size]) for size in "mkn"}}
        program = compile_probe("h13", parameters, DrawnWeights(), environment)
        for chip, column in (("m1", "m1_call_ms"), ("m1 max", "m1_max_call_ms")):
            total = CostAnalyzer(chip, "linux").costs(program, environment.specs)[1]
            assert total.time_us == pytest.approx(1000 * float(row[column]), rel=0.25), (chip, row)


def test_each_system_has_its_own_launch_and_cost_of_a_task(tmp_path):
    figures = """
        chips:
          M1:
            linux:
              launch_us: {value: 10, evidence: hardware, source: probes}
              task_us: {value: 100, evidence: hardware, source: probes}
    """
    write(tmp_path / "performance.yaml", figures)
    path, db = PROGRAMS / "gated_conv.hwx", tmp_path / "kb.db"
    default, linux = (profile(path, "--spec-dir", tmp_path, *more)["program"] for more in ((), ("--system", "Linux")))
    assert (default["system"], round(default["time_us"])) == ("macos", 230)
    assert (linux["system"], round(linux["time_us"]), linux["bound"]) == ("linux", 10 + 3 * 100, "setup")
    cli("analyze", path, "--db", db, "--only", "cost", "--spec-dir", tmp_path, "--option", "cost.system=linux")
    assert rows(db, "SELECT system, time_us FROM program_costs") == [("linux", linux["time_us"])]
    assert rows(db, "SELECT DISTINCT system, setup_us FROM task_costs") == [("linux", 100)]


@pytest.mark.parametrize(("chip", "own", "other"), [("m4", "macos", "Linux"), ("m1 max", "linux", "macOS")])
def test_one_systems_launch_is_not_lent_to_another(chip, own, other):
    path = PROGRAMS / "gated_conv.hwx"
    assert profile(path, "--chip", chip)["program"]["system"] == own
    assert (
        f"no figures for {chip.title()} under {other}" in cli("profile", path, "--chip", chip, "--system", other).stdout
    )


def test_timings_of_two_systems_are_fitted_apart(tmp_path):
    lines = ["chip,system,flops,bytes,time_us"]
    for system, launch in (("Asahi Linux", 10), ("macOS 26", 200)):
        lines += [f"M1,{system},{4**power},{4**power},{launch + 4**power / 5e4}" for power in range(6, 14)]
    path = write(tmp_path / "times.csv", "\n".join(lines))
    fits = json.loads(cli("perf", "fit", path, "--format", "json").stdout)
    assert {fit["system"]: fit["launch_us"]["value"] for fit in fits} == pytest.approx(
        {"linux": 10, "macos": 200}, 0.05
    )
    assert cli("perf", "fit", path, "--system", "linux").stdout.count("M1 under") == 1
