"""Code without MMIO, in anefw's emulator and in bare Unicorn with no hook and no limit."""

import struct
import sys
import time

import unicorn
from common import report
from unicorn import arm64_const

import anefw
from anefw_emulate.firmware.machine.emulator import Emulator
from anefw_emulate.firmware.machine.file import MachineFile

BASE, DATA, ROUNDS = 0x1000_0000, 0x1001_0000, 7
ADD, XOR, LOAD, STORE, COUNT_DOWN, RETURN = 0x8B000021, 0xCA010042, 0xF9400064, 0xF9000461, 0xF1000400, 0xD65F03C0
LOOPS = {
    "arithmetic": ([ADD, XOR], 25_000_000),
    "loads": ([ADD, LOAD, XOR], 25_000_000),
    "loads and stores": ([ADD, LOAD, STORE, XOR], 1_000_000),
}


def assembled(body: list[int]) -> bytes:
    branch_back = 0x54000001 | (-len(body) - 1 & 0x7FFFF) << 5
    return struct.pack(f"<{len(body) + 3}I", *body, COUNT_DOWN, branch_back, RETURN)


def bare_seconds(code: bytes, turns: int) -> float:
    bare = unicorn.Uc(unicorn.UC_ARCH_ARM64, unicorn.UC_MODE_ARM)
    bare.mem_map(BASE, 0x20000)
    bare.mem_write(BASE, code)
    bare.reg_write(arm64_const.UC_ARM64_REG_X0, turns)
    bare.reg_write(arm64_const.UC_ARM64_REG_X3, DATA)
    started = time.process_time()
    bare.emu_start(BASE, BASE + len(code) - 4)
    return time.process_time() - started


def emulator_seconds(code: bytes, turns: int, environment: anefw.Environment) -> float:
    section = anefw.Section(name="code", address=BASE, size=0x20000, data=code, executable=True)
    image = anefw.CodeImage(source=anefw.Source("loop", code), architecture=anefw.ARM64, sections=(section,))
    emulator = Emulator(image, MachineFile(), environment)
    started = time.process_time()
    stop = emulator.call(BASE, {"x0": turns, "x3": DATA})
    seconds = time.process_time() - started
    assert (stop.reason, emulator.instructions) == ("returned", turns * (len(code) // 4 - 1) + 1)
    return seconds


def main() -> bool:
    environment, results = anefw.Environment(), []
    for name, (body, turns) in LOOPS.items():
        code = assembled(body)
        times = [(bare_seconds(code, turns), emulator_seconds(code, turns, environment)) for _ in range(ROUNDS)]
        bare, ours = map(min, zip(*times, strict=True))
        what = f"{name}, against {turns * (len(body) + 2) / bare / 1e6:.0f} M instructions a second"
        results.append(report(what, f"{bare / ours:.2f}x", ">= 0.5x", bare / ours >= 0.5))
    return all(results)


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
