import pytest

import anefw
from anefw import isa
from helpers import PROGRAMS


@pytest.fixture(scope="session")
def distinct_programs(tmp_path_factory, environment):
    """A folder of 40 programs, each of another width."""
    folder = tmp_path_factory.mktemp("programs")
    program = anefw.load_program(PROGRAMS / "gated_conv.hwx", environment=environment)
    (width,) = program.spec.roles["input.width"]
    for number in range(40):
        tasks = tuple(isa.set_field(task, width, 1 + number) for task in program.tasks)
        varied = isa.Program(program.stream._replace(tasks=tasks), program.tensors, program.buffers)
        anefw.save(varied, folder / f"{number}.hwx", environment=environment)
    return folder
