"""Reset values and the datapath's facts, without the real samples."""

import pytest

import anefw
from anefw import isa
from anefw.document import DocumentError
from anefw_compile.target import find_target
from helpers import write

# By address, the value at which Apple's compiler leaves a register out of a task. Of an array, the first is listed.
# Where its H13 tasks, which write every register, have the same field, they hold the same value.
_H16_UNITS = """4100=0 4108=100 4500=0 4504=0 4508=3f800000 450c=0 4510=3f800000 4514=3f800000 4900=82 4904=100000
    490c=0 4910=0 4104=100 4d00=0 4d04=0 5100=0 5500=0 5510=0 5514=0 5520=20 5560=0 55a0=40 """
_H16_DMA = """4d10=0 4d14=0 4d28=0 4d2c=0 4d68=1000000 4d6c=1000000 5108=0 510c=0 5138=1000000 5610=20 5614=40 5618=0
    561c=0 """
_H14_COMMON = "0=1000100 14=1000100 1c=3 4=1 8=2a c=10 10=10 18=1 20=5000a041 24=2041 28=10001 30=0 34=0 "
_H16_COMMON = """8=100 c=10 18=100 1c=10 40=3 4148=100
    4=100 10=1 14=100 20=1 24=1 28=5000a041 2c=2041 30=10000 44=0 48=0 4110=0 4124=0 414c=0 """
_H14_UNITS = """38=1 504=100 530=100 910=7c000000
    500=0 508=0 51c=0 534=0 900=0 904=3c000000 908=3c000000 90c=3f800000 d00=82 d04=100000 d0c=0 d10=0
    1100=0 1110=0 1114=0 1128=0 112c=0 1150=1000000 1154=1000000 1500=0 1508=0 150c=0 1520=1000000 1900=0 1908=0 190c=0
    1918=20 1958=0 1998=40 19e4=20 1a00=0 1a04=0 1a14=40 """
_H18_DMA = "4d18=0 4d1c=0 4d30=0 4d34=0 5110=0 5114=0 562c=20 5630=40 5638=0 563c=0 "
RESETS = {
    "h13": "1f848=0 1f888=40",
    "h14": _H14_COMMON + _H14_UNITS,
    "h15": _H14_COMMON + _H16_UNITS + _H16_DMA + "410c=0 4120=0 4138=0 4134=100",
    "h16": _H16_COMMON + _H16_UNITS + _H16_DMA + "0=2a",
    "h17": _H16_COMMON + _H16_UNITS + _H16_DMA + "0=2a 3c=0",
    "h18": _H16_COMMON + _H16_UNITS + _H18_DMA + "0=92 3c=0",
}


@pytest.mark.parametrize("generation", RESETS)
def test_reset_values_are_those_that_apple_leaves_out(specs, generation):
    pairs = (pair.split("=") for pair in RESETS[generation].split())
    registers = [one for one in specs[generation].registers.values() if not any(anefw.spec.array_indices(one.name))]
    stated = {register.address: register.reset for register in registers if register.reset is not None}
    assert stated == {int(address, 16): int(value, 16) for address, value in pairs}


def patched(tmp_path, fact):
    write(tmp_path / "h16.yaml", f"generation: h16\nextends: h16\nsources: {{mine: a test}}\ndatapath:\n  {fact}\n")
    return anefw.spec.Specs([tmp_path])


def test_a_generation_restates_a_fact_and_its_heirs_infer_it(tmp_path):
    specs = patched(tmp_path, "row_bytes: {value: 128, evidence: hardware, source: mine}")
    assert [specs[name].datapath.row_bytes for name in ("h14", "h16", "h17")] == [64, 128, 128]
    assert [specs[name].datapath.known["row_bytes"][0] for name in ("h16", "h17")] == ["hardware", "inferred"]
    text = "generation h16\ninput x slot=6 shape=1,1,2,3\ntask\n  common.input_width width=3\n"
    assert isa.assemble(text, specs).tensors[0].strides == (256, 256, 128, 2)


@pytest.mark.parametrize(
    ("fact", "cause"),
    [
        ("cores: {value: 0, evidence: observed, source: mine}", "cores needs a `value` from 1 to 256"),
        ("cores: {value: 8}", "cores needs evidence and a source"),
        ("core: {value: 8, evidence: observed, source: mine}", "cores"),
    ],
)
def test_a_wrong_fact_is_refused_with_its_line(tmp_path, fact, cause):
    with pytest.raises(DocumentError, match=f"h16.yaml:5.*{cause}"):
        patched(tmp_path, fact)["h16"]


def test_h16_keeps_the_banks_that_are_documented_for_h13(environment):
    """Apple's H16 probes rule out 16, 48 and 128 banks, but fit 32 as well as the guide's 64."""
    assert find_target(environment.specs, "h16").conventions.memory.l2_banks == 64
