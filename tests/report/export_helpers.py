"""What the tests of exports share."""

import hashlib
import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from cmsis_svd.parser import SVDParser

import anefw
from helpers import write

AWKWARD = "<script>]]>& */ /* =1+1 '; -- ''' \"\"\" {@url x} ??/\n*\\\n/ \x1b[2J\x07\u202e \\"
"""It would end a C comment or a Python string, or act on a terminal."""


def exported(format, **arguments):
    """The text, which must be safe to print."""
    anefw.export(format, text := io.StringIO(), **arguments)
    assert text.getvalue().replace("\n", "").replace("\t", "").isprintable()
    return text.getvalue()


def run_c(folder, source, *arguments):
    if not shutil.which("gcc"):
        pytest.skip("gcc is not installed")
    program = folder / "program"
    flags = ["-Wall", "-Wextra", "-Werror", "-std=c11", "-pedantic", "-I", folder]
    subprocess.run(["gcc", *flags, source, "-o", program], check=True)
    return subprocess.run([program, *map(str, arguments)], check=True, capture_output=True, text=True).stdout


def c_values(folder, headers, expressions, before=""):
    """What a program that includes these headers makes of each expression."""
    includes = "".join(f'#include "{write(folder / f"{n}.h", text.encode())}"\n' for n, text in enumerate(headers))
    prints = "".join(f'printf("%lld\\n", (long long)({expression}));\n' for expression in expressions)
    source = write(folder / "main.c", f"#include <stdio.h>\n{before}{includes}int main(void) {{\n{prints}}}\n")
    return dict(zip(expressions, map(int, run_c(folder, source).split()), strict=True))


def read_svd(folder, text):
    """Validate it, and return its peripherals by name."""
    parser = SVDParser.for_xml_file(str(write(folder / "out.svd", text)))
    device = parser.get_device(xml_validation=True, schema_version="1.3.9", schema_version_detection=False)
    peripherals = {peripheral.name: peripheral for peripheral in device.get_peripherals()}
    assert len(peripherals) == text.count("<peripheral>")
    for peripheral in peripherals.values():
        names = [register.name for register in peripheral.get_registers()]
        assert len(set(names)) == len(names)
    return peripherals


def run_script(tool, script, program, folder):
    """Change `program` as the script does, and return what it said."""
    files = write(folder / "script.py", script.encode("ascii")), write(folder / "state.json", json.dumps(program))
    python = os.environ.get("ANEFW_SCRIPT_PYTHON", sys.executable)
    command = [python, Path(__file__).with_name("export_stand_ins.py"), tool, *files]
    said = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    assert said.replace("\n", "").isprintable()
    state = json.loads(files[1].read_text())
    for key in ("functions", "comments", "labels", "prototypes", "no_return"):
        program[key] = {int(address): value for address, value in state[key].items()}
    return said


def opened(data, blocks):
    return {"sha256": hashlib.sha256(data).hexdigest(), "blocks": blocks, "functions": {}, "comments": {}}
