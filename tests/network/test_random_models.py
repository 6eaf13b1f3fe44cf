"""Each random model is right, or is refused, or `precision` names the cause. See random_checks.py."""

from collections import Counter

import pytest
from onnx_helpers import GENERATIONS, compiled
from random_checks import check, newest_opset
from random_models import random_model

import anefw
from anefw import isa

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.mark.parametrize("first", range(0, 120, 40))
def test_random_models_are_right_or_explained(specs, first):
    verdicts = Counter(check(seed, specs).partition(":")[0] for seed in range(first, first + 40))
    # Inputs of 1e3 overflow some models on any compiler. Explanations must not become the rule.
    assert verdicts["right"] >= 34, verdicts


def overlap(a, b):
    return a.slot == b.slot and a.offset < b.offset + b.size and b.offset < a.offset + a.size


def waits(program, task, source):
    (register,) = (one for one in program.spec.registers.values() if one.name == f"source_dma.source{source}_config")
    (field,) = (one for one in register.fields if one.name == "dependency_mode")
    return isa.field_bits(field, isa.register_value(program.spec, task, register.address))


@pytest.mark.parametrize("generation", GENERATIONS)
def test_no_task_overwrites_its_input_or_reads_one_too_early(specs, generation):
    """The emulator reads all of a task's input first, and runs one task at a time, so it sees neither fault."""
    checked = 0
    for seed in range(25):
        try:
            program = compiled(specs, generation, random_model(seed, newest_opset())[0])
        except anefw.UnsupportedError:
            continue
        written = set()
        for task, operation in zip(program.tasks, program.operations, strict=True):
            reads, writes = ([at for way, at in operation.accesses() if way == kind] for kind in ("read", "write"))
            assert not any(overlap(read, write) for read in reads for write in writes), (seed, operation.task)
            for number, view in enumerate(operation.sources, 1):
                if view.slot in written:
                    assert waits(program, task, number), (seed, operation.task)
                    checked += 1
            written.update(write.slot for write in writes)
    assert checked > 100
