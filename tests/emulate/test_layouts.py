"""Weights and tables, to bytes and back."""

import math
import random
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import anefw
from anefw import isa
from anefw.spec import common_datapath
from anefw_emulate.program.lookup import name_table
from helpers import cli

DATAPATH = common_datapath()
Layout = partial(isa.WeightLayout, datapath=DATAPATH, cores=16)


def test_weights_are_those_of_the_source_model_and_pack_to_the_compilers_bytes(shared, sample_programs, tmp_path):
    paths = sorted(shared.glob("samples/probes/h13/*.weights.npz"))
    assert len(paths) == 17
    for path in paths:
        name = path.name.replace(".weights.npz", ".td")
        cli("weights", path.with_name(name), "-o", tmp_path / "w.npz")
        program = sample_programs[f"probes/h13/{name}"].program
        operation, source = program.operations[-1], np.load(path)
        assert {key: (array.shape, array.tobytes()) for key, array in np.load(tmp_path / "w.npz").items()} == {
            f"task{operation.task}.{key}": (array.shape, array.tobytes()) for key, array in source.items()
        }
        layout = isa.weight_layout(operation, program.spec.datapath)
        packed = isa.pack_weights(layout, source["w"].reshape(layout.shape), source.get("b"))
        assert b"".join(packed) == program.slots[1].data, name


def test_leftover_channels_take_fewer_lanes():
    """As the compiler does it for 768 channels: 512 with 32 lanes, then 256 with 16."""
    layout = Layout(outputs=768, inputs=1, lanes=32)
    stream = isa.pack_weights(layout, np.arange(768, dtype=np.float16).reshape(layout.shape))[3]
    assert np.frombuffer(stream, np.float16)[:48].tolist() == [*range(96, 128), *range(560, 576)]


def test_a_leftover_block_that_the_cores_cannot_share_evenly():
    """Of 14 channels, 4 cores with 2 lanes take 8. The first two cores take two of the other 6, and the rest one."""
    layout = Layout(outputs=14, inputs=2, cores=4, lanes=2, bias=True)
    weights = (np.arange(14)[:, None] + [100, 200]).astype(np.float16).reshape(layout.shape)
    streams = isa.pack_weights(layout, weights, np.arange(1, 15, dtype=np.float16))
    assert [np.trim_zeros(np.frombuffer(stream, np.float16), "b").tolist() for stream in streams] == [
        [1, 2, 100, 101, 200, 201, 9, 10, 108, 109, 208, 209],
        [3, 4, 102, 103, 202, 203, 11, 12, 110, 111, 210, 211],
        [5, 6, 104, 105, 204, 205, 13, 112, 212],
        [7, 8, 106, 107, 206, 207, 14, 113, 213],
    ]


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize(("dtype", "bits"), [("int8", None), ("fp16", 1), ("fp16", 4), ("int8", 8)])
def test_bytes_and_palettes_round_trip(dtype, bits, sparse):
    layout = Layout(
        outputs=37, inputs=5, lanes=2, bias=True, sparse=sparse and not bits, dtype=dtype, palette_bits=bits
    )
    weights = np.random.default_rng(0).integers(-1, (1 << min(bits or 6, 6)) - 1, layout.shape).astype("f2")
    streams = isa.pack_weights(layout, weights, np.arange(37, dtype="f2"))
    unpacked, biases = isa.unpack_weights(layout, streams)
    assert np.array_equal(unpacked, weights) and biases.tolist() == list(range(37))


@pytest.mark.parametrize("seed", range(40))
def test_any_layout_round_trips(seed):
    choose, generator = random.Random(seed), np.random.default_rng(seed)
    window = isa.Window(*(choose.randint(1, most) for most in (4, 4, 2, 2)))
    layout = Layout(
        outputs=choose.randint(1, 90),
        inputs=choose.randint(1, 5),
        window=window,
        groups=choose.randint(1, 3),
        cores=choose.choice([1, 4, 16]),
        lanes=choose.choice([1, 2, 8]),
        bias=seed % 2 == 0,
        sparse=seed % 4 < 2,
    )
    w = (generator.standard_normal(layout.shape) * (generator.random(layout.shape) < 0.7)).astype(np.float16)
    b = generator.standard_normal(len(w)).astype(np.float16) if layout.bias else None
    other = replace(DATAPATH, sparse_lanes=choose.choice([2, 4]), sparse_mask_bytes=choose.choice([1, 2]))
    streams = isa.pack_weights(replace(layout, datapath=other), w, b)
    weights, biases = isa.unpack_weights(layout, streams)
    assert np.array_equal(weights, w)
    assert np.array_equal(biases, b)
    with pytest.raises(anefw.UnsupportedError, match=r"weights\.size"):
        isa.unpack_weights(layout, [streams[0][:-64], *streams[1:]])


def test_real_tables_round_trip(shared):
    data = b"".join(path.read_bytes() for path in shared.glob("samples/kernels/*.const"))
    tables = [data[start : start + isa.TABLE_SIZE] for start in range(0, len(data), isa.TABLE_SIZE)]
    assert len(tables) > 20
    assert [isa.pack_table(isa.unpack_table(table, DATAPATH), DATAPATH) for table in tables] == tables


@pytest.mark.parametrize(
    ("kernel", "function"),
    [("tanh", math.tanh), ("sqrt", math.sqrt), ("inv", lambda x: 1 / x), ("exp", lambda x: 2**x), ("log", math.log2)],
)
def test_a_fitted_table_has_the_compilers_bytes(shared, kernel, function):
    data = (shared / "samples" / "kernels" / f"{kernel}.const").read_bytes()
    assert isa.pack_table(isa.unpack_table(data, DATAPATH)._replace(knots=()).fitted(function), DATAPATH) == data


def test_tables_are_told_apart():
    def stored(table):
        return isa.unpack_table(isa.pack_table(table, DATAPATH), DATAPATH)

    def gelu(x):
        return x * (1 + math.erf(x / math.sqrt(2))) / 2

    rising = isa.Table("centred", -2, right=(1, 0))
    assert name_table(stored(rising.fitted(gelu))).function == "gelu"
    relu6 = isa.Table("centred", -64, limits=(0, 6), beyond=(0, 6), left=(1, 0), right=(1, 0))
    assert name_table(stored(relu6)) == isa.TableMatch("relu6", 0, 0)
    assert name_table(stored(relu6._replace(limits=(-1, 2), beyond=(-1, 2)))).function == "clip(-1, 2)"
    assert name_table(stored(rising.fitted(lambda x: math.sin(5 * x)))) is None


def test_a_table_of_an_unknown_kind_is_refused():
    with pytest.raises(anefw.UnsupportedError, match="mode 0x8"):
        isa.unpack_table(bytes(84) + b"\x08" + bytes(43), DATAPATH)
