"""The processor, its stops, polls and stubs, on the functions of cases.c."""

import pytest

from helpers import cli, rows, write


def transfers(report):
    return [(a["direction"], a["width"], a["base"], a["offset"], a["value"]) for a in report["accesses"]]


@pytest.mark.parametrize(
    ("function", "flags", "reason", "at"),
    [
        ("spin", (), "endless-loop", "spin"),
        ("count_for_ever", ("--max-instructions", 5000), "instruction-limit", "count_for_ever"),
        ("jump_into_nothing", (), "bad-jump", "jump_into_nothing+0x4"),
        ("undefined", (), "undefined-instruction", "undefined+0x4"),
        ("breakpoint", (), "trap", "breakpoint"),
        ("wait_for_interrupt", (), "idle", "wait_for_interrupt"),
        ("recurse", (), "stack-overflow", "recurse"),
        ("jump_between_instructions", (), "bad-jump", "jump_between_instructions+0xa"),
        ("smashed", (), "panic", "smashed+"),
        ("follow_for_ever", (), "pointer-limit", "follow_for_ever+"),
        ("wait_in_vain", ("--arg", 0), "endless-poll", "wait_in_vain+"),
    ],
)
def test_a_run_says_why_and_where_it_stopped(call, function, flags, reason, at):
    stop = call(function, *flags)["stop"]
    assert stop["reason"] == reason
    assert stop["at"].startswith(at) if at.endswith("+") else stop["at"] == at


def test_a_run_ends_at_its_time_limit(call):
    assert call("count_for_ever", "--max-instructions", 1 << 50, "--timeout", 0.05)["stop"]["reason"] == "time-limit"


@pytest.mark.parametrize(
    ("function", "reason"), [("system_open", "trap"), ("semihosting_open", "trap"), ("library_open", "returned")]
)
def test_code_cannot_create_a_file(call, tmp_path, function, reason):
    path = bytes(tmp_path / "made")
    report = call(function, "--buffer", f"path=hex:{path.hex()}00", "--arg", "path", "--arg", len(path))
    assert report["stop"]["reason"] == reason
    assert list(tmp_path.iterdir()) == []


def test_instructions_are_counted_exactly_across_slices(call):
    rounds = 1_000_000
    report = call("sum_to", "--arg", rounds)
    assert (report["result"], report["instructions"]) == (rounds * (rounds + 1) // 2, 3 * rounds + 3)


def test_apple_registers_hold_values_and_later_accesses_keep_their_place(call):
    report = call("apple_register", "--arg", 7)
    assert (report["result"], report["instructions"]) == (8, 8)
    first = report["accesses"][0]["address"]
    assert [(a["time"], a["address"] - first, a["value"]) for a in report["accesses"]] == [
        (4, 0, 7),
        (5, 4, 7),
        (6, 8, 7),
    ]


def test_pointer_authentication_atomics_and_timers(call):
    assert call("signed_pointers")["result"] == 42
    assert call("atomics")["result"] == call("atomics", "--buffer", "count=4", "--arg", "count")["result"] == 9
    waited = call("wait_one_second")
    assert waited["result"] == 24_000_000
    assert waited["instructions"] < 100_000


def test_unmapped_addresses_are_registers_of_the_true_width(call):
    report = call("widths")
    assert report["result"] == 0xF122334455667788 + 0x0102030405060708
    assert [(direction, width, offset) for direction, width, _, offset, _ in transfers(report)] == [
        ("write", 1, 0x21),
        ("write", 8, 0x8),
        ("write", 8, 0x13),
        ("read", 8, 0x8),
        ("read", 8, 0x13),
    ]


@pytest.mark.parametrize(
    ("function", "mask", "value"),
    [
        ("wait_for_bit", 0x400, 0x400),
        ("wait_for_field", 0xFF00, 0x5A00),
        ("wait_for_magic", 0xFFFFFFFF, 0xDE71CE55),
        ("wait_while_kicking", 1, 1),
    ],
)
def test_polls_end_by_trial_or_at_once_by_their_exit_condition(call, emulate, cases, db, function, mask, value):
    for method, report in (("trial", call(function)), ("symbolic", emulate(cases, "--call", function, "--db", db))):
        reads = [access for access in report["accesses"] if access["direction"] == "read"]
        assert report["stop"]["reason"] == "returned"
        assert reads[-1]["value"] & mask == value
        assert all(read["made_up"] for read in reads)
        assert [event["name"] for event in report["events"] if event["category"] == "poll"] == [method]
    assert sum(read["repeats"] for read in reads) <= 3


def test_a_register_that_is_rewritten_is_no_poll(call):
    assert [value for direction, *_, value in transfers(call("toggle")) if direction == "read"] == [0, 1] * 500


def test_a_value_that_the_user_gave_is_not_made_up(call):
    report = call("read_register", "--set", "0x230000000=0x55")
    assert (report["result"], report["accesses"][0]["made_up"]) == (0x55, False)


def test_a_console_is_found_without_a_device_and_stays_text(call, cases):
    shown = cli("emulate", cases, "--no-symbolic", "--call", "greet").stdout
    assert shown.startswith("hello \\x1b]0;title\\x1b\nworld\n")
    assert call("greet", "--until", "wor")["console"].endswith("\nwor")


def test_pointers_that_were_not_given_lead_to_fresh_memory(call):
    assert call("follow")["result"] == 0
    report = call("follow", "--set", "arg0->8->8->0x10=77")
    assert (report["result"], report["accesses"]) == (77, [])


def test_arguments_past_the_eighth_go_on_the_stack(call):
    assert call("ninth", *(part for value in range(1, 10) for part in ("--arg", value)))["result"] == 10


def test_imports_get_stubs(call, tmp_path):
    report = call("probe", "--buffer", "copy=6", "--arg", "copy", "--arg", 4, "--save", f"copy={tmp_path / 'copy'}")
    assert transfers(report) == [("write", 4, "ioremap()", 0xC, 7)]
    assert report["console"] == f"toy: revision -3, 0x00ab, {1 << 40}%\n"
    assert (report["result"], (tmp_path / "copy").read_bytes()) == (1, b"firm\0\0")


def test_an_import_may_be_called_without_end(call):
    assert call("ask_often")["stop"]["reason"] == "returned"


def test_a_plugin_adds_a_device_and_replaces_stubs(call, tmp_path):
    plugin = """
        from dataclasses import dataclass
        import anefw

        class Constant(anefw.Device):
            name = "constant"

            @dataclass(frozen=True)
            class Options:
                value: int = 0

            def read(self, offset, width):
                return self.options.value

            def write(self, offset, width, value):
                self.machine.stop("read-only", f"a write to {offset:#x}")

        @anefw.hookimpl
        def anefw_devices():
            return [Constant]

        @anefw.hookimpl
        def anefw_stubs():
            return [anefw.Stub("board_revision|_printk", lambda call: 41)]
    """
    folder = ("--plugin-dir", write(tmp_path / "board.py", plugin).parent)
    report = call("probe", *folder)
    assert (report["result"], report["console"]) == (42, "")
    assert call("read_register", *folder, "--device", "constant@0x230000000,value=9")["result"] == 9
    stop = call("probe", *folder, "--device", "constant@ioremap()")["stop"]
    assert (stop["reason"], stop["details"]) == ("read-only", "a write to 0xc")


def test_calls_are_stored_as_spans_around_their_accesses(call, db):
    for _ in range(2):
        call("outer", "--db", db)
    spans = rows(db, "SELECT name, start_time, end_time FROM events WHERE label = 'outer' AND category = 'call'")
    (_, start, end), *inner = spans
    assert [name for name, *_ in spans] == ["outer", "inner", "inner"]
    assert start < inner[0][1] < inner[0][2] <= inner[1][1] < inner[1][2] < end
    ((time, repeats),) = rows(db, "SELECT time, repeats FROM mmio_accesses WHERE label = 'outer'")
    assert inner[0][1] < time < inner[0][2]
    assert repeats == 2


def test_calls_run_in_order_on_one_machine_each_with_its_arguments(call):
    report = call("sum_to", "--arg", 3, "--call", "sum_to", "--arg", 10)
    assert [done["result"] for done in report["calls"]] == [6, 55]
    report = call("atomics", "--buffer", "count=4", "--arg", "count", "--call", "atomics", "--arg", "count")
    assert report["calls"][0]["result"] == 9 < report["calls"][1]["result"]


def test_calls_that_were_never_reached_are_named(cases):
    done = cli("emulate", cases, "--no-symbolic", "--call", "wait_for_interrupt", "--call", "greet")
    assert "stopped (idle) before greet" in done.stderr


def test_a_value_that_the_user_gave_outranks_a_device(call):
    uart = ("--device", "uart@0x230000000,model=pl011,input=a")
    assert call("read_register", *uart)["result"] == ord("a")
    assert call("read_register", *uart, "--set", "0x230000000=0x55")["result"] == 0x55


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ("--label run", "give --db too"),
        ("--last 3 --format json", "--last shortens the table"),
        ("--arg 1 --set X0=2", "--arg and --set both give X0"),
        ("--set x1=1 --set x1=2", "x1 is given twice"),
        ("--until a --until b", "takes one value"),
        ("--until=", "it is empty"),
        ("--base 0x8000", "--base is for raw code"),
        ("--buffer a=1 --buffer b=1 --save a=out --save b=./out", "one file twice"),
    ],
)
def test_a_flag_that_could_have_no_effect_is_an_error(cases, flags, complaint):
    assert complaint in cli("emulate", cases, "--no-symbolic", "--call", "greet", *flags.split(), code=2).stderr


def test_runs_are_the_same_without_unicorns_private_interface(call, monkeypatch):
    runs = (["widths"], ["apple_register", "--arg", 7], ["count_for_ever", "--max-instructions", 5000])
    fast = [call(*run) for run in runs]
    monkeypatch.setattr("anefw_emulate.firmware.cpu.native.binding", None)
    assert [call(*run) for run in runs] == fast


def test_a_read_that_the_exception_level_forbids_is_no_endless_loop(call):
    assert call("control_at_el0", "--max-instructions", 100)["result"] == 7
