"""The sample firmware that turns on its MMU and speaks the M2's transport."""

import json
import shutil

import numpy as np
import pytest

import anefw
from helpers import ROOT, cli, rows

FIRMWARE = ROOT / "corpus/firmware/toy3_ane_fw_rings.im4p"


@pytest.fixture
def machine(shared, tmp_path):
    def with_sections(name):
        cli("convert", shared / f"field/programs/m2/{name}.anec", "-o", tmp_path / "p.anec", "--sections", tmp_path)
        return shutil.copy(ROOT / "corpus/machines/toy-rings.yaml", tmp_path)

    return with_sections


@pytest.mark.parametrize("name", ["gelu_c512", "exp_corrected_c512", "add_c512"])
def test_a_real_package_leaves_the_chip_s_output(name, shared, machine, emulate, tmp_path):
    cases = json.loads((shared / "field/programs/keys/m2_max_outputs.json").read_text())["cases"]
    case = next(case for case in cases if case["program"] == f"h14/{name}.td")
    stride = anefw.load_program(shared / "field/programs" / case["program"]).tensors[0].strides[1] // 2
    files = []
    for buffer, values in zip("xw", case["inputs"].values(), strict=False):
        surface = np.zeros((len(values), stride), np.float16)
        surface[:, 0] = values
        surface.tofile(tmp_path / buffer)
        files += ["--file", f"{buffer}={tmp_path / buffer}"]
    report = emulate(FIRMWARE, "-m", machine(name), *files, "--save", f"y={tmp_path / 'y'}", "--no-symbolic")
    assert report["stop"]["reason"] == "idle"
    assert np.fromfile(tmp_path / "y", np.float16)[::stride][:512].tolist() == case["y"]
    names = [event["name"] for event in report["events"] if event["category"] == "message"]
    assert names == ["handshake", "received", "allocated", "sent", "received", "sent", "received", "sent", "sent"]


def test_a_call_that_gets_no_event_is_reported(machine, emulate, tmp_path):
    path = tmp_path / "toy-rings.yaml"
    machine("gelu_c512")
    path.write_text(path.read_text().replace("length: 12}", "length: 12, event: true}"))
    stop = emulate(FIRMWARE, "-m", path, "--no-symbolic")["stop"]
    assert stop["reason"] == "no-answer" and "IO_T2H" in stop["details"]


def test_the_m1_raises_the_event_that_linux_waits_for_on_both_lines(emulate):
    program = ROOT / "corpus/programs/gated_conv.hwx"
    machine = ("-m", ROOT / "corpus/machines/toy-firmware.yaml", "--file", f"program={program}", "--no-symbolic")
    accesses = emulate(ROOT / "corpus/firmware/toy1_ane_fw_O2.im4p", *machine)["accesses"]
    events = {one["register"]: one["value"] for one in accesses if "event_info" in (one["register"] or "")}
    assert events == {f"task_manager.event_info[{line}]": 0x05000000 | 3 - 1 for line in (0, 1)}


@pytest.mark.slow
def test_examples_complete_though_a_boot_without_a_host_writes_over_the_code(tmp_path):
    anefw.analyze(ROOT / "corpus/firmware/toy3_ane_fw_rings.im4p", db=tmp_path / "kb.db", only=["examples"])
    outcomes = dict(rows(tmp_path / "kb.db", "SELECT command, outcome FROM command_examples"))
    assert outcomes["CSNE_CMD_PING"] == "completed" and "undefined-instruction" not in outcomes.values()
