"""Questions about chips and probes, and the statistics that keep joins quick."""

import pytest

import anefw
from helpers import PROGRAMS, rows


@pytest.fixture(scope="module")
def probes(shared, tmp_path_factory):
    db = tmp_path_factory.mktemp("probes") / "kb.db"
    paths = [path for name in ("h13", "h16") for path in (shared / "samples/probes" / name).glob("*.td")]
    assert anefw.analyze(paths, db=db, only="decode").errors == []
    assert anefw.analyze([path for path in paths if "sigmoid" in path.name], db=db, only="emulate").errors == []
    return db


def test_which_product_is_a_generation(tmp_path):
    anefw.analyze(PROGRAMS / "gated_conv.hwx", db=tmp_path / "kb.db", only="decode")
    assert ("t8132", "M4") in rows(tmp_path / "kb.db", "SELECT chip, product FROM chips WHERE generation = 'h16'")
    (row,) = anefw.query("chips", {"generation": "m1"}, db=tmp_path / "kb.db")
    assert (row["generation"], row["images"]) == ("h13", 1)


def test_which_fields_follow_the_channel_count(probes):
    found = anefw.query("follows", {"generation": "m4", "parameter": "c"}, db=probes)
    assert "input.channels" in {row["role"] for row in found}
    assert "input.width" not in {row["role"] for row in found}


def test_a_probes_parameters_are_rows(probes):
    select = "SELECT name, value FROM probe_parameters WHERE path LIKE '%h16/sigmoid_1x64x1x1.td'"
    assert dict(rows(probes, select)) == {"op": "sigmoid", "batch": 1, "c": 64, "h": 1, "w": 1}


def test_how_a_probe_differs_between_generations(probes):
    asked = {"generation": "m1", "other_generation": "m4", "file": "sigmoid_1x64x1x1"}
    roles = {row["role"] for row in anefw.query("probe-diff", asked, db=probes)}
    assert roles
    assert "input.channels" not in roles


def test_two_generations_compute_the_same_sigmoid(probes):
    assert {row["same"] for row in anefw.query("probe-outputs", db=probes)} == {1}


def test_the_planners_statistics_are_in_the_file_and_follow_its_growth(tmp_path):
    db, select = tmp_path / "kb.db", "SELECT max(CAST(stat AS INTEGER)) FROM sqlite_stat1 WHERE tbl = '_images'"
    for count, name in enumerate(("rectify.hwx", "gated_conv.hwx"), 1):
        anefw.analyze(PROGRAMS / name, db=db, only="decode")
        assert rows(db, select) == [(count,)]
    anefw.forget([PROGRAMS / "rectify.hwx"], db=db)
    assert rows(db, select) == [(1,)]
