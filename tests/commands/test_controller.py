"""The C++ firmware, whose answers are in controller.def."""

import pytest

import anefw
from corpus.firmware import key, samples


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    pytest.importorskip("ziglang")
    folder = tmp_path_factory.mktemp("controller")
    for variant in samples.CONTROLLER_BUILDS:
        (folder / f"{variant}.im4p").write_bytes(samples.controller(variant))
    (folder / "symbols.im4p").write_bytes(samples.controller("Oz", stripped=False))
    assert not anefw.analyze(sorted(folder.iterdir()), db=folder / "k.db", only=["symbolic"], skip=["messages"]).errors
    return folder


def rows(folder, variant, columns, view):
    images = "SELECT image FROM images WHERE last_path LIKE :path"
    sql = f"SELECT {columns} FROM {view} WHERE image IN ({images})"
    return [tuple(row.values()) for row in anefw.query(sql, {"path": f"%/{variant}.im4p!%"}, db=folder / "k.db")]


@pytest.mark.parametrize("variant", samples.CONTROLLER_BUILDS)
def test_every_command_has_its_id_and_name(folder, variant):
    found = rows(folder, variant, "id, name, dispatch = 'acknowledge'", "commands")
    assert {number: (name, bool(is_bare)) for number, name, is_bare in found} == key.controller_commands()


@pytest.mark.parametrize("variant", samples.CONTROLLER_BUILDS)
def test_registers_are_found_through_objects_made_at_start_up(folder, variant):
    found = rows(folder, variant, "address", "mmio_registers")
    assert sorted(found) == sorted((address,) for address in key.controller_registers().values())


@pytest.mark.parametrize("variant", samples.CONTROLLER_BUILDS)
def test_virtual_calls_are_resolved_and_every_byte_is_accounted_for(folder, variant):
    assert {cause for (cause,) in rows(folder, variant, "cause", "analysis_gaps")} <= {"unclassified"}
    counted = rows(folder, variant, "section, analysed + data + padding + gaps", "code_coverage")
    assert counted == [
        (name, size) for name, size, access in rows(folder, variant, "name, size, access", "sections") if "x" in access
    ]


def test_names_are_demangled(folder):
    assert set(rows(folder, "symbols", "dispatcher_name", "commands")) == {
        ("Controller::process(Message*, unsigned long)",)
    }
    assert ("TaskManager::profile(unsigned int)",) in rows(folder, "symbols", "function", "mmio_accesses")
    assert ("_ZN11TaskManager7profileEj", "TaskManager::profile(unsigned int)") in rows(
        folder, "symbols", "name, demangled", "symbols"
    )
