"""The emulator against what was measured on chips, and against the sources of real programs."""

import numpy as np
import pytest

import anefw
from anefw.spec import common_datapath
from anefw_emulate.program.arrays import emulate, tensors
from corpus.golden.sources import assemble, neural, planar
from helpers import read_key


@pytest.fixture(scope="module")
def golden(shared):
    return read_key(shared, "golden.json")


def expand(description, size):
    """The key's short forms. NaN marks what is not checked."""
    numbers = {key: np.array(value, float) for key, value in description.items()}
    values = np.full(size, numbers.get("fill", numbers.get("rest", np.nan)))
    if "tile" in numbers:
        values = np.resize(numbers["tile"], size)
    if "runs" in numbers:
        values = np.repeat(numbers["runs"][:, 0], numbers["runs"][:, 1].astype(int))
    if "suffix" in numbers:
        values[-len(numbers["suffix"]) :] = numbers["suffix"]
    first = numbers.get("values", numbers.get("prefix", []))
    values[: len(first)] = first
    return values


def run_case(program, case):
    shapes = {tensor.name: tensor.shape for tensor in program.tensors}
    inputs = {
        name: expand(given, np.prod(shapes[name])).reshape(shapes[name]) for name, given in case["inputs"].items()
    }
    return emulate(program, inputs).outputs


def agrees(output, description, tolerance):
    expected = expand(description, output.size)
    checked = ~np.isnan(expected)
    return checked.any() and np.allclose(output.ravel()[checked].astype(float), expected[checked], 0, tolerance)


def test_every_golden_case(golden, sample_programs):
    for number, case in enumerate(golden["cases"]):
        outputs = run_case(sample_programs[f"programs/{case['program']}"].program, case)
        for name, description in case["expected"].items():
            assert agrees(outputs[name], description, case["tolerance"]), (number, case["program"])


def judge_mutation(sample_programs, mutation):
    program = sample_programs[f"programs/{mutation['program']}"].program
    (task,) = program.tasks
    values = list(task.values)
    values[task.layout.last_write[int(mutation["address"], 16)]] = int(mutation["value"], 16)
    stream = program.stream._replace(tasks=(task._replace(values=tuple(values)),))
    try:
        (output,) = run_case(anefw.isa.Program(stream, program.tensors, program.buffers), mutation).values()
    except anefw.UnsupportedError:
        return "refused"
    observed = mutation["observed"]
    return "exact" if observed != "hang" and agrees(output, observed, mutation["tolerance"]) else "wrong"


def test_measured_mutations_are_exact_or_refused(golden, sample_programs):
    measured = [mutation for mutation in golden["mutations"] if mutation["observed"] != "hang"]
    verdicts = [judge_mutation(sample_programs, mutation) for mutation in measured]
    assert [mutation for mutation, verdict in zip(measured, verdicts, strict=True) if verdict == "wrong"] == []
    assert (verdicts.count("exact"), verdicts.count("refused")) == (52, 6)


def test_what_hangs_the_chip_is_refused(golden, sample_programs):
    hanging = [mutation for mutation in golden["mutations"] if mutation["observed"] == "hang"]
    assert len(hanging) == 17
    assert [mutation for mutation in hanging if judge_mutation(sample_programs, mutation) != "refused"] == []


# The sample that has each operation. The `inv` and `rsqrt` kernels add 1e-4 first, so only their tables are used.
SAMPLES = {
    "add": "probes/h13/add_1x64x1x1.td",
    "sub": "probes/h13/sub_1x64x1x1.td",
    "mul": "probes/h13/mul_1x64x1x1.td",
    "max": "probes/h13/max_1x64x1x1.td",
    "relu": "probes/h13/relu_1x64x1x1.td",
    "sigmoid": "probes/h13/sigmoid_1x64x1x1.td",
    "exp": "probes/h13/exp_1x64x1x1.td",
    "log": "kernels/log.td",
}
TABLES = {"tanh": "tanh", "sqrt": "sqrt", "rsqrt": "rsqrt", "reciprocal": "inv"}


def compute(sample_programs, operation, values):
    if operation in SAMPLES:
        program = sample_programs[SAMPLES[operation]].program
        inputs = {t.name: np.broadcast_to(v, t.shape) for t, v in zip(tensors(program, "in"), values, strict=True)}
        return next(iter(emulate(program, inputs).outputs.values())).ravel()[:1]
    if operation == "softmax":
        x = np.pad(values, (0, 512 - len(values))).reshape(512, 1, 1)
        program = sample_programs["probes/h13/softmax_1x512x1x1.td"].program
        return emulate(program, {"x": x}).outputs["y"].ravel()[: len(values)]
    if operation in TABLES:
        constants = sample_programs[f"kernels/{TABLES[operation]}.td"].program.slots[1].data
        text = neural((1, 1, 1), table=anefw.isa.unpack_table(constants, common_datapath()))
    elif operation == "reduce_sum":
        text = planar((1, 1, len(values)), pe_pool_mode="sum")
    else:
        text = neural((len(values), 1, 1), np.ones((1, len(values), 1, 1)))
    program = assemble(text)
    return emulate(program, {"x": values.reshape(program.tensors[0].shape)}).outputs["y"].ravel()


def test_the_facts_about_single_numbers(golden, sample_programs):
    known = {*SAMPLES, *TABLES, "softmax", "reduce_sum", "dot_with_ones"}
    facts = [fact for fact in golden["numeric_facts"] if fact["op"] in known and "disputed" not in fact]
    assert len(facts) == 41
    for fact in facts:
        given = fact["input"]
        values = expand(given, given["count"]) if isinstance(given, dict) else np.array(given, float)
        assert (
            compute(sample_programs, fact["op"], values).tolist() == np.array(fact["output"], float, ndmin=1).tolist()
        ), fact
