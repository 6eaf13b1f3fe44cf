"""The sample firmware and kext, driving the task manager."""

import numpy as np
import pytest

import anefw
from helpers import PROGRAMS, ROOT, cli, read_key, rows, write

FIRMWARE = ROOT / "corpus/firmware/toy1_ane_fw_O2.im4p"
STRIPPED = ROOT / "corpus/firmware/toy2_ane_fw_Os_stripped.im4p"
KEXT = ROOT / "corpus/firmware/toy1_kernelcache_O2.im4p"
MACHINES = {FIRMWARE: ROOT / "corpus/machines/toy-firmware.yaml", KEXT: ROOT / "corpus/machines/toy-kext.yaml"}
GATED_CONV = ("--file", f"program={PROGRAMS / 'gated_conv.hwx'}")


def expand(description, size):
    """NaN marks what the key leaves unchecked."""
    values = np.resize(
        np.array(description.get("tile", description.get("fill", description.get("rest", "nan"))), float), size
    )
    for key in ("values", "prefix"):
        values[: len(description.get(key, []))] = np.array(description.get(key, []), float)
    if "suffix" in description:
        values[-len(description["suffix"]) :] = np.array(description["suffix"], float)
    return values


@pytest.mark.parametrize("image", [FIRMWARE, KEXT], ids=["firmware", "kext"])
@pytest.mark.parametrize("name", ["sum_1b1855.hwx", "sigmoid_7cc793.hwx", "atan2_29c5a3.hwx"])
def test_real_programs_leave_their_golden_outputs_in_memory(emulate, shared, tmp_path, image, name):
    path = shared / "samples/programs" / name
    program = anefw.load_program(path)
    shapes = {tensor.name: tensor.shape for tensor in program.tensors}
    for case in [case for case in read_key(shared, "golden.json")["cases"] if case["program"] == name]:
        flags = ["--file", f"program={path}"]
        for tensor, given in case["inputs"].items():
            np.save(
                tmp_path / f"{tensor}.npy", expand(given, np.prod(shapes[tensor])).astype("f2").reshape(shapes[tensor])
            )
            flags += ["--file", f"program.{tensor}={tmp_path / tensor}.npy"]
        ((output, described),) = case["expected"].items()
        report = emulate(
            image, "-m", MACHINES[image], "--no-symbolic", *flags, "--save", f"program.{output}={tmp_path}/y.npy"
        )
        assert not report["stop"]["failed"]
        assert sum(event["category"] == "task" for event in report["events"]) == len(program.tasks)
        result = np.load(tmp_path / "y.npy").ravel().astype(float)
        expected = expand(described, result.size)
        checked = ~np.isnan(expected)
        assert checked.any()
        assert np.allclose(result[checked], expected[checked], 0, case["tolerance"])


@pytest.mark.parametrize(
    ("call", "words", "reason"),
    [
        ("tm_run", "program.tasks, program.first_size, 3, 0, program.slots", "disabled-queue"),
        ("ane_submit", "program.tasks, program.first_size, 3", "unbound-slot"),
        ("ane_submit", "program.tasks, program.first_size, 3, 0, 0, 8, 8, 8, 8, 8, 8, 8", "bad-slot-address"),
        ("ane_submit", "program.tasks, program.first_size - 4, 3, 0, program.slots", "bad-task-size"),
        ("ane_submit", "program.tasks, program.first_size + 4, 3, 0, program.slots", "bad-task-size"),
        ("ane_submit", "program.tasks, 8, 3, 0, program.slots", "bad-task-size"),
        ("ane_submit", "program.tasks, program.first_size, 4, 0, program.slots", "bad-task-count"),
        ("ane_submit", "program.tasks, program.first_size, 0, 0, program.slots", "bad-task-count"),
        ("ane_submit", "0x1000, program.first_size, 3, 0, program.slots", "bad-task-address"),
        ("ane_submit", "program.tasks, program.first_size, 3, 0, program.slots", "returned"),
    ],
)
def test_a_wrong_sequence_is_reported_by_name(emulate, tmp_path, call, words, reason):
    text = (
        MACHINES[KEXT]
        .read_text()
        .replace("program.tasks, program.first_size, program.task_count, 0, program.slots", words)
    )
    machine = write(tmp_path / "machine.yaml", text)
    assert emulate(KEXT, "-m", machine, "--no-symbolic", "--call", call, *GATED_CONV)["stop"]["reason"] == reason


def test_the_task_manager_follows_the_spec(emulate, tmp_path):
    """Moving `queue_enable` in the spec leaves the kext's write to the old place without effect."""
    moved = (
        "format: 1\ngeneration: moved\nextends: h13\nmmio: {task_manager: {registers: {queue_enable: {offset: 0x10}}}}"
    )
    write(tmp_path / "specs/moved.yaml", moved)
    machine = write(tmp_path / "machine.yaml", MACHINES[KEXT].read_text().replace("h13", "moved"))
    report = emulate(KEXT, "-m", machine, "--no-symbolic", "--spec-dir", tmp_path / "specs", *GATED_CONV)
    assert report["stop"]["reason"] == "disabled-queue"


def test_the_firmware_boots_with_no_machine_file(emulate):
    assert (
        emulate(STRIPPED, "--no-symbolic", "--until", "is up")["console"]
        == "firmware_main: ToyANEFirmware-2.2.3~45 is up\n"
    )


def test_the_kext_logs_through_a_stub(emulate):
    report = emulate(KEXT, "--no-symbolic", "--call", "ane_submit", "--set", "x1=9")
    assert (report["console"], report["result"]) == ("ANE: ane_submit: there is no queue 9\n", 0xE00002C2)


@pytest.mark.slow
def test_a_sent_command_gets_its_reply(emulate, db):
    report = emulate(FIRMWARE, "--db", db, "--buffer", f"ping=hex:{'00' * 8}29", "--send", "ping=ping", "--send", "0x4")
    ping, configuration = (bytes.fromhex(reply["message"]) for reply in report["replies"])
    assert [reply["command"] for reply in report["replies"]] == ["CSNE_CMD_PING", "CSNE_CMD_CONFIG_GET"]
    assert (ping[4], ping[0x10], configuration[8], configuration[10]) == (0x11, 0x2A, 8, 32)


@pytest.mark.slow
def test_the_register_of_the_message_cannot_be_set(db):
    refusal = cli("emulate", FIRMWARE, "--db", db, "--send", "PING", "--set", "x1=0", code=2)
    assert "x1 takes the message" in refusal.stderr


def test_a_device_acts_on_a_value_that_the_user_gave(emulate):
    run = (KEXT, "-m", MACHINES[KEXT], "--no-symbolic", "--call", "tm_run", *GATED_CONV)
    assert emulate(*run)["stop"]["reason"] == "disabled-queue"
    assert emulate(*run, "--set", "arg0->0x10->0x2000c=0x1000")["stop"]["reason"] == "returned"


def test_a_generation_that_the_firmware_overrules_is_an_error(db):
    assert "it is for toy1" in cli("emulate", FIRMWARE, "--db", db, "-g", "m4", code=2).stderr


def test_examples_see_the_folders_of_plugins_and_specs(cases, tmp_path):
    plugin = """
        import anefw

        @anefw.hookimpl
        def anefw_stubs():
            return [anefw.Stub("host_notify", lambda c: c.machine.stop("logged", c.machine.specs["mine"].generation))]
    """
    write(tmp_path / "specs/mine.yaml", "format: 1\ngeneration: mine\nextends: h13")
    folders = ("--plugin-dir", write(tmp_path / "plugins/log.py", plugin).parent, "--spec-dir", tmp_path / "specs")
    cli("analyze", cases, "--only", "examples", "-j", 1, "--db", tmp_path / "kb.db", *folders)
    assert rows(tmp_path / "kb.db", "SELECT DISTINCT details FROM command_examples WHERE outcome = 'logged'") == [
        ("mine",)
    ]
