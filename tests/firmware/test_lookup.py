"""Finding a function or a command by what was typed, and showing it."""

import subprocess
import sys

import pytest

import anefw
from anefw.code import CodeNames, find_command, without_parameters
from helpers import cli, write

SOURCES = {
    "first.cpp": """
        static __attribute__((noinline)) int helper(volatile int *x) { return *x + 1; }
        struct Engine { int start(int); int start(long); int stop() const; };
        int Engine::start(int x) { return helper(&x); }
        int Engine::start(long x) { return 2; }
        int Engine::stop() const { return 3; }
    """,
    "second.cpp": """
        static __attribute__((noinline)) int helper(volatile int *x) { return *x + 2; }
        int other(int x) { return helper(&x); }
        int count(int *counter) { return __atomic_add_fetch(counter, 1234, __ATOMIC_SEQ_CST); }
        int is_on;
        int when_on() { return is_on ? 4321 : 5678; }
    """,
}


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    pytest.importorskip("ziglang")
    folder = tmp_path_factory.mktemp("lookup")
    zig = [sys.executable, "-m", "ziglang"]
    for name, source in SOURCES.items():
        write(folder / name, source)
        subprocess.run([*zig, "clang", "-target", "aarch64-none-elf", "-O1", "-c", name], cwd=folder, check=True)
    subprocess.run([*zig, "ld.lld", "-r", "first.o", "second.o", "-o", "both.o"], cwd=folder, check=True)
    return folder / "both.o"


@pytest.mark.parametrize("name", ["_ZNK6Engine4stopEv", "Engine::stop() const", "Engine::stop"])
def test_every_verb_takes_each_spelling(emulate, program, name):
    assert emulate(program, "--no-symbolic", "--call", name)["result"] == 3
    assert cli("disasm", program, "--function", name).stdout.startswith("Engine::stop() const:")


@pytest.mark.parametrize(
    ("name", "matches"),
    [("Engine::start", ["Engine::start(int) at 0x", "Engine::start(long) at 0x"]), ("helper", ["helper(int"])],
)
def test_an_ambiguous_function_lists_its_matches(program, name, matches):
    for verb, flag in (("disasm", "--function"), ("explain", "--function"), ("emulate", "--call")):
        error = cli(verb, program, flag, name, code=2).stderr
        assert "has 2 matches" in error
        assert all(match in error for match in matches)


def test_a_mistyped_name_gets_a_hint(program):
    assert CodeNames(anefw.load(program)).nearest("Engine::stp") == "Engine::stop"


def test_an_exclusive_access_does_not_cost_the_function(program):
    text = cli("explain", program, "--function", "count").stdout
    assert "v0 = __ldaxr(a0);" in text
    assert "} while (__stlxr(v0 + 0x4d2, a0));" in text


def test_a_global_that_can_change_is_not_shown_as_its_first_value(program):
    text = cli("explain", program, "--function", "when_on").stdout
    assert all(value in text for value in (hex(4321), hex(5678)))


def test_a_function_that_takes_too_much_memory_to_decompile_is_one_line(program, monkeypatch):
    monkeypatch.setattr("anefw_symbolic.listing.decompiler._MOST_MEMORY", 1 << 20)

    def hungry(*_):
        hoard = []
        for _ in range(200):
            hoard.append(b"x" * (1 << 20))
            sum(range(500_000))

    monkeypatch.setattr("anefw_symbolic.listing.decompiler._run_angr", hungry)
    error = cli("explain", program, "--function", "other", code=1).stderr
    # Python 3.12 warns of a fork if an earlier test has left a thread.
    lines = [line for line in error.splitlines() if not line.startswith("warning:")]
    assert lines == ["error: angr cannot decompile other(int) (it needs over 1 MiB); `anefw disasm` lists it"]


@pytest.mark.parametrize(
    ("name", "short"),
    [
        ("plain", "plain"),
        ("Task::operator()(void (*)(int)) const", "Task::operator()"),
        ("(anonymous namespace)::run(int)", "(anonymous namespace)::run"),
        ("(anonymous namespace)::state", "(anonymous namespace)::state"),
    ],
)
def test_only_the_parameters_are_left_out(name, short):
    assert without_parameters(name) == short


def command(dispatcher, number, name):
    return anefw.Command(
        evidence="inferred",
        dispatcher=dispatcher,
        dispatcher_name="Engine::serve(int)" if dispatcher == 0x100 else "poll",
        id=number,
        name=name,
        handler=None,
        handler_name=None,
        dispatch="inline",
        arm=dispatcher,
        basis="names",
    )


COMMANDS = [
    command(0x100, 1, "CMD_LOAD"),
    command(0x100, 2, "CMD_PROGRAM_LOAD"),
    command(0x100, 3, "CMD_CONFIG_GET"),
    command(0x100, 4, "CMD_LOAD_GET"),
    command(0x200, 1, None),
]


@pytest.mark.parametrize(
    ("wanted", "position"),
    [
        ("cmd_load", 0),
        ("LOAD", 0),
        ("program_load", 1),
        ("0x3", 2),
        ("Engine::serve:1", 0),
        ("poll:1", 4),
        ("0x200:1", 4),
    ],
)
def test_a_command_is_found(wanted, position):
    assert find_command(COMMANDS, wanted) is COMMANDS[position]


@pytest.mark.parametrize(
    ("wanted", "complaint"),
    [
        ("GET", "2 matches: CMD_CONFIG_GET, CMD_LOAD_GET"),
        ("1", "2 matches: Engine::serve:CMD_LOAD, poll:0x1"),
        ("CMD_LAOD", "did you mean CMD_LOAD"),
    ],
)
def test_a_command_that_is_not_clear_is_an_error(wanted, complaint):
    with pytest.raises(anefw.UsageError, match=complaint):
        find_command(COMMANDS, wanted)
