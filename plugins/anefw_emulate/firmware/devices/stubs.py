"""Stand-ins for what Linux and macOS drivers import most."""

from collections.abc import Callable

from anefw import Call, Stub
from anefw_emulate.firmware.devices.linux import match_data
from anefw_emulate.firmware.devices.printf import formatted, string_at

_LONGEST_COPY = 1 << 28
_LONGEST_COPY_OUTSIDE_RAM = 1 << 20


def unknown(call: Call) -> int:
    """As an `int` or a `bool` it is 0, and as a pointer it can be followed."""
    return call.machine.allocate(call.name, "pointers")


def _sized(run: Callable[[Call, int], int], position: int = 2) -> Callable[[Call], int]:
    def checked(call: Call) -> int:
        size = call.arguments[position]
        room = len(call.machine.ram(call.arguments[0]) or b"")
        if size <= max(min(room, _LONGEST_COPY), _LONGEST_COPY_OUTSIDE_RAM):
            return run(call, size)
        call.machine.event("hazard", "skipped-call", f"{call.name} was given a size of {size:#x}")
        return call.arguments[0]

    return checked


def _fill(call: Call, data: bytes) -> int:
    call.machine.write(call.arguments[0], data)
    return call.arguments[0]


def _compare(first: bytes, second: bytes) -> int:
    return (first > second) - (first < second)


def _compare_memory(call: Call, size: int) -> int:
    return _compare(*(call.machine.read(address, size) for address in call.arguments[:2]))


def _compare_strings(call: Call) -> int:
    size = call.arguments[2] if call.name == "strncmp" else None
    return _compare(*(string_at(call.machine, address)[:size] for address in call.arguments[:2]))


def _printer(position: int) -> Callable[[Call], int]:
    def run(call: Call) -> int:
        call.machine.print(formatted(call, position))
        return 0

    return run


def _print_error(call: Call) -> int:
    call.machine.print(formatted(call, 2))
    return call.arguments[1]


def _delay(nanoseconds: float) -> Callable[[Call], int]:
    def run(call: Call) -> int:
        call.machine.nanoseconds(int(call.arguments[0] % (1 << 32) * nanoseconds))
        return 0

    return run


def never_returns(call: Call) -> int:
    call.machine.stop("panic", f"it called {call.name}")


def _panic(call: Call) -> int:
    message = formatted(call, 0).decode(errors="backslashreplace").strip()
    call.machine.stop("panic", f"it called panic {message}".strip())


STUBS = (
    Stub(r"\w*(ioremap|_iomap|ml_io_map)\w*", lambda call: call.machine.allocate(call.name, "device")),
    Stub(
        r"_*(devm_)?(kv?|v)[mzc]alloc\w*|dmam?_alloc_\w+|IOMalloc\w*|kalloc\w*|[mc]alloc|_Zn[wa]m",
        lambda call: call.machine.allocate(call.name, "zeros"),
    ),
    Stub(r"_*memset(_chk|_io)?", _sized(lambda call, size: _fill(call, bytes([call.arguments[1] & 0xFF]) * size))),
    Stub(r"_*bzero", _sized(lambda call, size: _fill(call, bytes(size)), position=1)),
    Stub(r"_*mem(cpy|move)(_chk)?", _sized(lambda call, size: _fill(call, call.machine.read(call.arguments[1], size)))),
    Stub(r"(of_)?device_get_match_data", lambda call: match_data(call.machine.image) or unknown(call)),
    Stub(r"memcmp|bcmp", _sized(_compare_memory)),
    Stub(r"strn?cmp", _compare_strings),
    Stub(r"strlen", lambda call: len(string_at(call.machine, call.arguments[0]))),
    Stub(r"_?printk|__warn_printk|k?printf|IOLog", _printer(0)),
    Stub(r"_dev_(emerg|alert|crit|err|warn|notice|info)", _printer(1)),
    Stub(r"dev_err_probe", _print_error),
    Stub(r"__ndelay", _delay(1)),
    Stub(r"__const_udelay", _delay(1e9 / 2**32)),
    Stub(r"__udelay|usleep_range\w*|IODelay", _delay(1e3)),
    Stub(r"msleep\w*|IOSleep", _delay(1e6)),
    Stub(
        r"ktime_get(_mono_fast_ns|_raw|_with_offset)?|sched_clock|mach_\w+_time",
        lambda call: call.machine.nanoseconds(),
    ),
    Stub(r"\w*(spin_|mutex_|lck_\w+_|IOLock|IOSimpleLock)([Uu]nlock|[Ll]ock)\w*|k?v?free|IOFree\w*", lambda call: 0),
    Stub(r"panic", _panic),
)
