"""Names and roles from a generation that differs in its slots, its floats and what its tasks leave out."""

import numpy as np
import pytest

import anefw
import anefw_emulate
from anefw_infer.fields.claims import Claim
from anefw_infer.layout import Layout
from anefw_infer.probes import Location
from anefw_infer.writer import spec_text
from helpers import cli, write

pytestmark = pytest.mark.filterwarnings("ignore:.*assumed")


@pytest.fixture(scope="module")
def compiled(plan, tmp_path_factory):
    folder = tmp_path_factory.mktemp("compiled")
    small = [(name, p) for name, p in plan.items() if max(p.get(size, 0) for size in "chwkn") < 200]
    chosen = {name: p for number, (name, p) in enumerate(small) if number % 3 == 0 or p["op"] not in ("conv", "matmul")}
    write(folder / "plan.yaml", anefw.probe_plan_text(chosen))
    for generation in ("h13", "h16"):
        cli("compile", folder / "plan.yaml", "-g", generation, "-o", folder / generation)
    return folder


@pytest.mark.slow
@pytest.mark.parametrize(("new", "known"), [("h16", "h13"), ("h13", "h16")])
def test_the_probes_run_as_with_the_real_spec(compiled, tmp_path, new, known):
    cli("infer", compiled / new, "-o", tmp_path / "spec.yaml", "--like", known, "--like-probes", compiled / known)
    inferred = dict(anefw.load_all([compiled / new], environment=anefw.Environment(spec_dirs=[tmp_path])))
    draw = np.random.default_rng(0)
    for name, real in anefw.load_all([compiled / new]):
        inputs = {t.name: draw.normal(size=t.shape).astype(np.float16) for t in real.tensors if t.direction == "in"}
        if new == "h16" and real.source.hints.parameters["op"] == "sigmoid":
            # H13 fetches its table as weights, so it has no names for H16's registers.
            with pytest.raises(anefw.AnefwError, match="task 0: "):
                anefw_emulate.run(inferred[name].program, inputs)
        else:
            found, expected = (anefw_emulate.run(image.program, inputs) for image in (inferred[name], real))
            np.testing.assert_equal(found, expected, err_msg=name)


def test_a_number_in_the_top_bits_gets_no_scale_that_a_spec_cannot_state():
    layout, rest = Layout([]), {"parameter": None, "probes": (), "held_out": 0, "gain": 9, "chance": 9}
    layout.add_claims([Claim(location=Location(4), lsb=lsb, width=2, formula="a * b", **rest) for lsb in (6, 28)])
    assert [entry.scale for entry in layout.entries[Location(4)]] == [64, 1]


def test_a_spec_that_would_not_load_is_not_handed_over():
    fields = {"scale": {"bits": "9:0", "type": "fp32"}}
    instruction = {"bytes": 4, "evidence": "inferred", "source": "probes", "fields": fields}
    with pytest.raises(anefw.AnefwError, match="makes no valid spec: fp32 is not 10 bits wide"):
        spec_text("toy", "a test", {"instruction": instruction})


@pytest.mark.parametrize("name", ["chips.yaml", "Manifest.yml", "performance.yaml"])
def test_a_name_that_is_not_read_as_a_spec_is_refused(tmp_path, name):
    assert "is not read as a spec" in cli("infer", tmp_path, "-o", tmp_path / name, code=2).stderr
