import pytest

from helpers import cli, write


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("devices:\n- {type: urat, at: 0x1000}", ":2: unknown device 'urat'"),
        ("devices:\n- {type: uart}", ":2: a device needs one `at`"),
        ("devices:\n- {type: uart, at: 0x1000, modle: pl011}", ":2: unknown key 'modle'"),
        ("devices:\n- {type: uart, at: spin}", "lies in RAM"),
        ("devices:\n- {type: uart, at: 0x1000}\n- {type: mailbox, at: 0x1800}", ":3: the mailbox at 0x1800 overlaps"),
        ("buffers:\n  a: {u8: [256]}", ":2: 256 is 0x100, which does not fit 8 bits"),
        ("buffers:\n  a: {size: 2, u32: [1]}", ":2: a has a size of 2 bytes"),
        ("buffers:\n  a: {size: -2}", ":2: a has a size of -2 bytes"),
        ("buffers:\n  a: {hex: xyz}", ":2: 'xyz' is not pairs of hex digits"),
        ("buffers:\n  a: {at: 0x400000, size: 8}", ":2: a cannot lie at 0x400000"),
        ("buffers:\n  a: {file: absent.bin}", ":2: there is no file absent.bin"),
        ("registers:\n  x31: 0", ":2: unknown register 'x31'"),
        ("registers:\n  x0: sum_too", ":2: 'sum_too' is no number, buffer or symbol; did you mean 'sum_to'?"),
        ("ram:\n- {at: 0, size: 0}", ":2: RAM needs a size"),
        ("ram:\n- {at: 0, size: 0x4000000000000000}", "cannot hold RAM"),
        ("stop: {seconds: nan}", ":1: a limit must be a number above 0"),
    ],
)
def test_a_mistake_is_reported_with_its_line(cases, tmp_path, text, complaint):
    machine = write(tmp_path / "machine.yaml", text)
    assert complaint in cli("emulate", cases, "--no-symbolic", "--call", "spin", "-m", machine, code=1).stderr


def test_only_the_command_line_names_a_file_outside_the_folder(cases, call, tmp_path):
    outside = write(tmp_path / "outside.bin", b"\x05\0\0\0")
    folder = tmp_path / "machine"
    folder.mkdir()
    (folder / "link.bin").symlink_to(outside)
    for name in ("../outside.bin", outside, "link.bin"):
        machine = write(folder / "machine.yaml", f"buffers:\n  count: {{file: {name}}}\narguments: count")
        failure = cli("emulate", cases, "--no-symbolic", "--call", "atomics", "-m", machine, code=1)
        assert "outside the machine file's folder; name it with --file count=PATH" in failure.stderr
    assert call("atomics", "-m", machine, "--file", f"count={outside}")["result"] == 10


def test_buffers_may_name_each_other_and_a_run_stops_at_an_address(call, tmp_path):
    text = """
        buffers:
          first: {u64: [0, second + 8]}
          second: {at: 0x9000_0000, u64: [0, 0, third]}
          third: {hex: "00000000 00000000 00000000 00000000 2a"}
        registers: {X0: first}
        stop: {at: [inner]}
    """
    machine = write(tmp_path / "machine.yaml", text)
    assert call("follow", "-m", machine)["result"] == 42
    report = call("outer", "-m", machine)
    assert (report["stop"]["reason"], report["stop"]["at"], report["accesses"]) == ("address", "inner", [])


def test_misuse(cases, tmp_path):
    assert "no entry point" in cli("emulate", cases, "--no-symbolic", code=2).stderr
    assert "no buffer 'b'" in cli("emulate", cases, "--no-symbolic", "--save", "b=x", code=2).stderr
    assert "holds no arm64 code" in cli("emulate", write(tmp_path / "notes.txt", "text"), code=1).stderr
