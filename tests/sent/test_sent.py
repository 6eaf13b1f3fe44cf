"""The messages that drivers send. The expected values are those in the C sources."""

import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import pytest

import anefw
from anefw import AnalysisGap, Context
from anefw_symbolic.mmio.analyzer import MmioAnalyzer
from anefw_symbolic.sent import rows
from anefw_symbolic.sent.findings import SentField
from helpers import functions_in

LEVELS = ["-O2", "-Oz"]


def compiled(folder, name, *options):
    pytest.importorskip("ziglang")
    compiler = [sys.executable, "-m", "ziglang", "clang", "-target", "aarch64-none-elf", "-ffreestanding", *options]
    subprocess.run([*compiler, "-c", Path(__file__).with_name(name), "-o", folder / "code.o"], check=True)
    return folder / "code.o"


def sent(path):
    """The fields, and the gaps that concern messages."""
    image, analyzer = anefw.load(path), MmioAnalyzer()
    context = Context(environment=None, required=functions_in(image))
    found = list(analyzer.combine(image, analyzer.analyze(image, context), context))
    gaps = [gap for gap in found if isinstance(gap, AnalysisGap) and gap.cause in ("message", "failed")]
    return [field for field in found if isinstance(field, SentField)], gaps


def messages(fields):
    found = defaultdict(list)
    for field in fields:
        found[field.function, field.id, field.length].append((field.offset, field.width, field.value))
    return found


def simple(number):
    return [(0, 4, 16), (4, 4, number), (8, 4, None), (12, 4, 7)]


@pytest.mark.parametrize("level", LEVELS)
def test_a_message_is_followed_wherever_it_is_built(level, tmp_path):
    fields, gaps = sent(compiled(tmp_path, "builders.c", level))
    ids = [
        ("on_stack", 0x10001),
        ("after_check", 0x10002),
        ("on_heap", 0x10003),
        ("in_global", 0x10004),
        ("in_field", 0x10005),
        ("in_buffer", 0x10006),
        ("id_as_argument", 0x10007),
        ("one_of_two", 0x10008),
        ("one_of_two", 0x20008),
        ("in_loop", 0x10009),
    ]
    found = messages(fields)
    array = found.pop(("with_array", 0x1000A, 44))
    assert array[:3] == [(0, 4, 44), (4, 4, 0x1000A), (8, 4, None)]
    assert {value for _, _, value in array[3:]} == {None}
    assert found.pop(("packed", 0x1000C, 16)) == [(0, 4, 16), (4, 4, 0x1000C), (8, 2, None), (10, 2, 0), (12, 4, 7)]
    assert found == {(function, number, 16): simple(number) for function, number in ids}
    assert {field.sender for field in fields} == {"send", "send_simple"}
    assert {(gap.function, gap.cause) for gap in gaps} == {
        ("filled_elsewhere", "message"),
        ("id_from_outside", "message"),
    }


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize(
    ("callee", "basis"),
    [
        ("RING_AND_DOORBELL", "register"),
        ("RING_AND_BARRIER", "shared memory"),
        ("FIFO", "register"),
        ("MAILBOX_WORDS", "register"),
        ("ADDRESS", "register"),
        ("IMPORT=rpmsg_send", "transport"),
        ("LOCKED", "transport"),
    ],
)
def test_a_function_sends_if_the_bytes_leave_the_processor(callee, basis, level, tmp_path):
    fields, gaps = sent(compiled(tmp_path, "callees.c", level, f"-D{callee}"))
    length = None if callee == "ADDRESS" else 12  # That one ignores it, so the compiler does not pass it.
    assert messages(fields) == {
        (function, number, length): [(0, 2, number), (2, 2, None), (4, 4, None), (8, 4, 5)]
        for function, number in (("first", 1), ("second", 2), ("third", 0x30))
    }
    assert ({field.basis for field in fields}, gaps) == ({basis}, [])


@pytest.mark.parametrize("callee", ["QUEUE_IN_MEMORY", "SETTINGS", "IMPORT=bind", "IMPORT=ioctl", "IMPORT=sha_update"])
def test_other_functions_that_take_a_filled_structure_send_nothing(callee, tmp_path):
    assert sent(compiled(tmp_path, "callees.c", "-O2", f"-D{callee}")) == ([], [])


def test_calls_that_the_steps_do_not_reach_are_gaps(tmp_path, monkeypatch):
    monkeypatch.setattr(rows, "_STEPS_PER_IMAGE", -10_000)
    fields, gaps = sent(compiled(tmp_path, "callees.c", "-O2", "-DFIFO"))
    assert (fields, {gap.function for gap in gaps}) == ([], {"first", "second", "third"})


def test_ids_of_32_bits_are_found_through_helpers(shared):
    fields, gaps = sent(shared / "trials/cases/sent_by_helper/in.o")
    ids = {"open_session": 0x10007, "close_session": 0x10008, "start": 0x211002, "stop": 0x211003}
    assert messages(fields) == {
        (function, number, 16): [(0, 4, 16), (4, 4, number), (8, 4, None), (12, 4, None)]
        for function, number in ids.items()
    }
    assert ({field.sender for field in fields}, gaps) == ({"send"}, [])


# From Linux's drivers/media/platform/qcom/venus/hfi_cmds.h: each command's id, and the size of its structure.
VENUS = {
    ("venus_core_init", 0x10001, 12),
    ("venus_core_init", 0x10006, 16),
    ("venus_prepare_power_collapse", 0x10002, 8),
    ("venus_session_init", 0x10007, 20),
    ("venus_session_end", 0x10008, 12),
    ("venus_core_trigger_ssr", 0x10101, 12),
    ("venus_session_set_buffers", 0x11002, None),
    ("venus_session_abort", 0x210001, 12),
    ("venus_core_ping", 0x210002, 12),
    ("venus_session_load_res", 0x211001, 12),
    ("venus_session_start", 0x211002, 12),
    ("venus_session_stop", 0x211003, 12),
    ("venus_session_etb", 0x211004, 60),
    ("venus_session_etb", 0x211004, 64),
    ("venus_session_ftb", 0x211005, 44),
    ("venus_session_flush", 0x211008, 16),
    ("venus_session_get_property", 0x211009, 20),
    ("venus_session_release_res", 0x21100C, 12),
    ("venus_session_continue", 0x21100D, 12),
}


def test_every_call_of_venus_has_its_message(shared):
    fields, gaps = sent(shared / "trials/code/venus-core.ko")
    assert messages(fields).keys() >= VENUS
    # objdump shows 27 `bl` to it. Five more lines with its name are jumps within it.
    assert len({field.address for field in fields}) == 27
    assert ({field.sender for field in fields}, gaps) == ({"venus_iface_cmdq_write"}, [])


def test_a_driver_that_sends_through_an_import_has_its_messages(shared):
    fields, gaps = sent(shared / "trials/code/mtk-vcodec-enc.ko")
    # AP_IPIMSG_ENC_INIT to AP_IPIMSG_ENC_DEINIT, in venc_ipi_msg.h.
    assert ({field.id for field in fields}, gaps) == ({0xC000, 0xC001, 0xC002, 0xC003}, [])
