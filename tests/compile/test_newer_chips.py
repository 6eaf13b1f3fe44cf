"""The compiler for H17, H18 and the M6, whose files state only what differs from H16's."""

import numpy as np
import pytest

import anefw
import anefw_emulate
from anefw_compile import Builder
from anefw_compile.compiler import compile_probe
from anefw_compile.weights import DrawnWeights
from helpers import cli, write

CYCLES_WORD = 1
# The work unit and the detection of zeros, which Apple sets otherwise for a product of one row from H18 on.
ONE_ROW_DIFFERENCES = {"common.config", "ne.weight_config", "ne.config"}


def differences(ours, apples):
    """The names of the registers that differ. Where none does, the headers and the records must agree too."""
    names = set()
    for task, other in zip(ours.tasks, apples.tasks, strict=True):
        addresses = {address for address, _ in set(task.writes) ^ set(other.writes)}
        names |= {ours.spec.registers[address].name for address in addresses}
        if not addresses:
            assert [record.word for record in task.layout.records] == [record.word for record in other.layout.records]
            assert task.header[0] == other.header[0]
        assert task.header[CYCLES_WORD + 1 :] == other.header[CYCLES_WORD + 1 :]
    return names


@pytest.mark.parametrize(("generation", "count"), [("h17", 5), ("h18", 10)])
def test_apples_probes(shared, environment, generation, count):
    paths = sorted((shared / "samples/probes" / generation).glob("*.td"))
    assert len(paths) == count
    for path in paths:
        apple = anefw.load(path, environment=environment)
        parameters = dict(apple.source.hints.parameters)
        ours = compile_probe(generation, parameters, DrawnWeights(), environment)
        is_one_row = generation == "h18" and parameters.get("m") == 1
        assert differences(ours, apple.program) == (ONE_ROW_DIFFERENCES if is_one_row else set()), path.name
        assert set(ours.tensors) == set(apple.tensors)


@pytest.mark.parametrize(
    ("name", "rows", "expected"),
    [("h18/matmul_m64_k256_n256_seeded", 64, set()), ("h18g/matvec_k256_n256_seeded", 1, ONE_ROW_DIFFERENCES)],
)
def test_products(shared, environment, name, rows, expected):
    real = anefw.load_program(shared / "trials/programs" / f"{name}.td", environment=environment)
    parameters = {"op": "matmul", "m": rows, "k": 256, "n": 256}
    assert differences(compile_probe(real.spec.generation, parameters, DrawnWeights(), environment), real) == expected


@pytest.mark.filterwarnings("ignore:no sample shows")
@pytest.mark.parametrize("chip", ["m5", "h18", "m6"])
def test_a_saved_program_computes_its_model(tmp_path, environment, chip):
    random = np.random.default_rng(0)
    x, weights, biases = (random.normal(size=shape).astype("f2") for shape in ((1, 8, 4, 6), (8, 8, 1, 1), 8))
    builder = Builder(chip, environment)
    source = builder.input("x", x.shape)
    program = builder.build(y=builder.add(builder.conv(source, weights, biases, activation="relu"), source))
    anefw.save(program, tmp_path / "a.hwx")
    result = anefw_emulate.run(anefw.load_program(tmp_path / "a.hwx"), {"x": x})["y"]
    product = np.einsum("oc,nchw->nohw", weights[:, :, 0, 0].astype(float), x.astype(float))
    np.testing.assert_allclose(result, np.maximum(product + biases[:, None, None], 0) + x, atol=0.02)


@pytest.mark.filterwarnings("ignore:no sample shows")
@pytest.mark.parametrize("chip", ["m5", "m6"])
def test_a_product_of_two_tensors(environment, chip):
    a, b = np.random.default_rng(0).normal(size=(2, 1, 2, 24, 24)).astype("f2")
    builder = Builder(chip, environment)
    program = builder.build(y=builder.matmul(builder.input("a", a.shape), builder.input("b", b.shape)))
    np.testing.assert_allclose(anefw_emulate.run(program, {"a": a, "b": b})["y"], a.astype(float) @ b, atol=0.02)


def test_leaving_out_a_register_that_nothing_sets_is_a_mistake(tmp_path):
    write(tmp_path / "compiler" / "h15.yaml", "extends: h16\ninherit_settings_except: [ne.confg]")
    options = ("--shape", "8", "-g", "h15", "-o", tmp_path / "x.td", "--spec-dir", tmp_path)
    assert (
        "h15.yaml:2: no inherited setting has the register ne.confg" in cli("compile", "add", *options, code=1).stderr
    )
