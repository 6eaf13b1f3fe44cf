"""What the benchmarks share: large programs, and the cost of running a command."""

import os
import random
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import anefw
from anefw import isa

ANEFW = str(Path(sys.executable).with_name("anefw"))
CORPUS_PROGRAM = Path(__file__).parents[1] / "corpus" / "programs" / "gated_conv.hwx"


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_megabytes: float
    """Of the largest process."""


def run(command: Sequence[object], expected: int = 0) -> Cost:
    """A command that is `expected` to exit with a failure has its complaints hidden."""
    started = time.perf_counter()
    stderr = subprocess.DEVNULL if expected else None
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=stderr)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != expected:
        raise SystemExit(f"{command} exited with {process.returncode}")
    peak = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return Cost(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, peak)


def report(what: str, figure: str, target: str, met: bool) -> bool:
    print(f"{what:<58} {figure:>10}   target {target:<8} {'met' if met else 'MISSED'}")
    return met


def full_size_program() -> isa.Program:
    """The corpus program, writing every register of the spec as Apple's compiler does."""
    program = anefw.load_program(CORPUS_PROGRAM)
    lines = [f"generation {program.spec.generation}"]
    for task in program.tasks:
        values = {address: isa.register_value(program.spec, task, address) or 0 for address in program.spec.registers}
        lines += ["task", *(f"header[{word}] other={value}" for word, value in enumerate(task.header))]
        lines += [f"{address} other={value}" for address, value in values.items()]
    return isa.Program(isa.assemble("\n".join(lines)).stream, program.tensors, program.buffers)


def varied_program(template: isa.Program, count: int, seed: int = 0) -> isa.Program:
    """Repeat a program's tasks with other sizes and addresses in each, so that no two are alike."""
    spec, choose = template.spec, random.Random(seed)
    tasks = []
    for index in range(count):
        task = template.tasks[index % len(template.tasks)]
        width, height = choose.randint(1, 512), choose.randint(1, 512)
        row = isa.align(2 * width, 64)
        roles: dict[str, int] = {"task.last": index + 1 == count, "task.id": index % 0x10000}
        roles |= {
            f"{side}.{axis}": size
            for side in ("input", "output")
            for axis, size in (("width", width), ("height", height))
        }
        for operand in ("source1", "source2", "destination"):
            roles |= {
                f"{operand}.base": 64 * index,
                f"{operand}.row_stride": row,
                f"{operand}.channel_stride": row * height,
            }
        for role, value in roles.items():
            task = isa.set_field(task, spec.roles[role][0], value)
        tasks.append(task)
    room = 64 * count + (1 << 30)
    tensors = tuple(tensor._replace(size=room) for tensor in template.tensors)
    buffers = tuple(buffer if buffer.data else buffer._replace(size=room) for buffer in template.buffers)
    return isa.Program(template.stream._replace(tasks=tuple(tasks)), tensors, buffers)
