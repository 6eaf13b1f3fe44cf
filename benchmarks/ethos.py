"""Infer the format of Arm's Ethos-U from real command streams, and hold it against their key.

Run: python benchmarks/ethos.py FOLDER, on what `ethos_probes.py` of the shared tools wrote.
"""

import json
import sys
import tempfile
from pathlib import Path

from common import ANEFW, report, run

import anefw
from anefw import isa

PARAMETERS = {"c", "h", "w", "cout", "kh", "kw", "stride", "pad_top", "pad_left"}


def checks(folder: Path, specs: Path) -> list[bool]:
    seconds = run([ANEFW, "infer", folder, "-o", specs / "spec.yaml"]).cpu_seconds
    environment, key = anefw.Environment(spec_dirs=[specs]), json.loads((folder / "key.json").read_text())
    counts = dict.fromkeys(("an operation to a task", "every command's values", "the same bytes from text"), 0)
    for name, entry in key.items():
        program = anefw.load_program(folder / name, environment=environment)
        expected = [value for command in entry["commands"] for value in command[2:] if value is not None]
        again = isa.assemble("\n".join(isa.disassemble(program)), environment.specs)
        outcomes = (
            len(program.tasks) == len(entry["layers"]),
            [value for task in program.tasks for value in task.values] == expected,
            isa.encode(again.stream) == (folder / name).read_bytes(),
        )
        counts = {what: count + met for (what, count), met in zip(counts.items(), outcomes, strict=True)}
    docs = " ".join(field.doc for register in program.spec.registers.values() for field in register.fields)
    found = {name for name in PARAMETERS if f"task 0: {name} from" in docs or f"task 0: {name} - 1 from" in docs}
    return [
        *(report(what, str(count), str(len(key)), count == len(key)) for what, count in counts.items()),
        report("parameters found", str(len(found)), str(len(PARAMETERS)), found == PARAMETERS),
        report("CPU seconds", f"{seconds:.0f}", "< 60", seconds < 60),
    ]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(not all(checks(Path(sys.argv[1]), Path(scratch))))
