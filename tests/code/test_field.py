"""Real bare-metal firmware and drivers, and small files that once failed."""

import csv
import runpy
import sqlite3
from collections import Counter
from contextlib import closing

import pytest

import anefw
from helpers import cli, rows

PSCI = {0x84000000 + n for n in (*range(11), 13, 14, 18, 19, 20)} | {
    0xC4000000 + n for n in (1, 3, 4, 5, 7, 13, 14, 18, 20)
}


@pytest.fixture(scope="module")
def field(shared):
    if not (shared / "field").is_dir():
        pytest.skip("../shared has no field inputs")
    return shared / "field"


def analysed(tmp_path, *paths, only="symbolic"):
    assert not anefw.analyze(paths, db=tmp_path / "k.db", only=[only], skip=["messages"]).errors
    return tmp_path / "k.db"


@pytest.mark.slow
def test_bare_metal_firmware(shared, field, tmp_path):
    db = analysed(tmp_path, field / "bare-metal")
    scores = runpy.run_path(shared / "tools/score_mmio.py")["score_all"](db, field / "bare-metal")
    n = sum(scores.values(), Counter())
    assert n["hits"] >= 0.98 * n["key"]
    assert n["hits"] >= 0.96 * n["found"]
    assert n["exact"] >= 0.97 * n["constant"]
    assert n["silent"] <= 0.02 * n["key"]
    found = rows(db, "SELECT image, id FROM commands")
    assert Counter(image for image, number in found if number in PSCI).most_common()[5][1] == len(PSCI)
    assert ord("%") not in {number for _, number in found}


@pytest.mark.slow
def test_firmware_that_maps_its_devices_at_run_time(shared, tmp_path):
    file = shared / "trials/code/optee-rk3399.elf"
    db = analysed(tmp_path, file, only="registers")
    with closing(sqlite3.connect(db)) as connection:
        n = runpy.run_path(shared / "tools/score_mmio.py")["score"](connection, file)
    assert n["hits"] >= 0.9 * max(n["key"], n["found"])
    # SGRF_BASE, GICD_BASE and UART2_BASE in plat-rockchip/platform_config.h
    assert {"0xff330000", "0xfee00000", "0xff1a0000"} <= {
        one for (one,) in rows(db, "SELECT device FROM mmio_registers")
    }


@pytest.mark.slow
def test_a_driver_whose_blocks_lie_in_one_mapping(shared, tmp_path):
    """`struct venus_core` has eight members that point into its one mapping."""
    db = analysed(tmp_path, shared / "trials/code/venus-core.ko", only="registers")
    [(devices,)] = rows(db, "SELECT count(DISTINCT device) FROM mmio_registers")
    assert 1 <= devices <= 8


@pytest.mark.slow
def test_the_dispatchers_of_linux_drivers(field, tmp_path):
    db = analysed(tmp_path, *(field / "drivers").glob("[eo]*.ko"), field / "linux/pl330.ko", only="commands")
    key = [
        (row["dispatcher"], int(row["id"]))
        for row in csv.DictReader((field / "drivers/optee.csv").read_text().splitlines())
    ]
    assert rows(db, "SELECT dispatcher_name, id FROM commands WHERE basis != 'drm' ORDER BY id") == key
    # include/uapi/drm/etnaviv_drm.h numbers them from 0x40, and has no 1.
    assert rows(db, "SELECT id & 0xff FROM commands WHERE basis = 'drm' ORDER BY 1") == [
        (0x40 + n,) for n in (0, *range(2, 12))
    ]


@pytest.mark.slow
def test_two_versions_of_a_driver(field):
    changes = anefw.diff(field / "drivers/panfrost-6.1.ko", field / "drivers/panfrost-6.12.ko")
    claims = [(one.change, one.new) for one in changes if one.what == "register" and one.change != "unsure"]
    assert claims == [("added", "0x90"), ("added", "0x94")]


@pytest.mark.parametrize("level", ["O2", "Oz"])
def test_shaped_firmware(field, tmp_path, level):
    db = analysed(tmp_path, field / f"shaped/shaped_{level}.im4p", only="commands")
    key = csv.DictReader((field / "shaped/key.csv").read_text().splitlines())
    found = set(rows(db, "SELECT id, name, dispatch = 'acknowledge' FROM commands"))
    assert {(int(row["id"], 16), row["name"], int(row["bare_ack"])) for row in key} <= found


@pytest.mark.parametrize(
    ("file", "sql", "expected"),
    [
        (
            "address_between_sections/split.elf",
            "SELECT DISTINCT base_address + offset FROM mmio_accesses",
            [(0xFF310024,)],
        ),
        ("commands_slow/in.o", "SELECT count(*) FROM analysis_gaps WHERE cause = 'budget'", [(0,)]),
        (
            "firmware_strings/h19_ane1_fw_perses_v6x.im4p",
            "SELECT DISTINCT generation, (SELECT count(*) FROM versions WHERE kind = 'rtkit') FROM images",
            [("h19", 1)],
        ),
        ("genter_drops_access/in.o", "SELECT offset, value FROM mmio_accesses", [(0x10, 7)]),
        ("jump_table_as_function/in.macho", "SELECT name FROM functions ORDER BY address", [("pick",), ("other",)]),
        ("outlined_base/in.o", "SELECT count(DISTINCT offset) FROM mmio_accesses", [(25,)]),
        ("pauth_lr_functions/in.bin", "SELECT address, size FROM functions", [(0x10000, 36), (0x10024, 36)]),
        ("stub_names/in.dylib", "SELECT name FROM functions WHERE section = '__TEXT.__stubs'", [("IOLog",)]),
    ],
)
def test_a_case_of_code(field, tmp_path, file, sql, expected):
    assert rows(analysed(tmp_path, field / "cases" / file), sql) == expected


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ("bare_compressed_payload/kernel.lzss", "format macho"),
        ("bare_compressed_payload/kernel.lzfse", "format macho"),
        ("chain_starts/chain_file_offset.macho", "fixups 2"),
        ("chain_starts/chain_fixups_section.macho", "fixups 2"),
        ("im4p_properties/in.im4p", "kcep = 0x4000, kclo = 0x8000"),
    ],
)
def test_a_case_of_a_container(field, file, expected):
    assert expected in " ".join(cli("info", field / "cases" / file).stdout.split())


def test_a_field_of_one_import_is_not_another_import(field):
    image = anefw.load(field / "cases/import_addend/in.o")
    data = next(section for section in image.sections if "data" in section.name)
    assert [image.imports.get(image.read_integer(data.address + 8 * n, 8)) for n in range(3)] == [None, "other_b", None]


def test_a_prelinked_kernel_has_its_kexts_as_members(field):
    images = dict(anefw.load_all([field / "cases/prelinked_kernel/kernelcache"]))
    [kext] = [image for path, image in images.items() if path.endswith("!com.example.driver.ToyH11ANEInterface")]
    assert (kext.background, len(kext.symbols)) == (False, 1)
    assert kext.section_at(kext.symbols[0].address).executable
