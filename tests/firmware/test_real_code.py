"""U-Boot and Linux drivers."""

import csv

import pytest

import anefw
from anefw_emulate.firmware.machine.emulator import Emulator
from anefw_emulate.firmware.machine.file import MachineFile
from anefw_emulate.firmware.machine.knowledge import REQUIRED, Knowledge
from helpers import ROOT, rows

DRIVERS = ("apple_wdt", "clk-apple-nco")
# It takes a rate that it can make, and restarts only a clock that was running.
MACHINES = {
    "applnco_set_rate": MachineFile(arguments=("arg0", "48000", "12288000"), memory={"arg0->-0x10->0": "0x80000000"})
}


def test_u_boot_reaches_its_prompt(emulate, shared):
    folder, machine = shared / "samples/firmware", ROOT / "corpus/machines/u-boot-m1.yaml"
    report = emulate(folder / "u-boot-apple-m1.bin", "-m", machine, "--file", f"dtb={folder / 't8103-j274.dtb'}")
    assert "U-Boot 2025.01" in report["console"]
    assert "Model: Apple Mac mini (M1, 2020)" in report["console"]
    assert report["console"].endswith("\n=> ")
    assert len(machine.read_text().splitlines()) < 20


@pytest.fixture(scope="module")
def drivers(shared, environment, tmp_path_factory):
    db, paths = (
        tmp_path_factory.mktemp("drivers") / "kb.db",
        [shared / f"samples/drivers/{name}.ko" for name in DRIVERS],
    )
    assert anefw.analyze(paths, db=db, only=["boot"], environment=environment).errors == []
    return db


@pytest.mark.parametrize("driver", DRIVERS)
def test_functions_make_the_accesses_in_their_key_and_no_others(shared, environment, drivers, driver):
    with (shared / f"keys/drivers/{driver}.csv").open() as file:
        key = list(csv.DictReader(file))
    path = shared / f"samples/drivers/{driver}.ko"
    image = anefw.load(path, environment=environment)
    knowledge = Knowledge(image, anefw.context_for(path, image, REQUIRED, db=drivers, environment=environment))
    predicted = {(s.address, s.direction, s.width, s.offset) for s in knowledge.sites.values()}
    for function in {row["function"] for row in key}:
        emulator = Emulator(image, MACHINES.get(function, MachineFile()), environment, knowledge)
        assert emulator.call(emulator.value(function)).reason == "returned"
        transfers = [access.transfer for access in emulator.journal.accesses]
        made = {(t.pc, t.direction, t.width, t.target.offset) for t in transfers}
        assert made == {
            (image.base + int(row["text_offset"], 16), row["direction"], int(row["width"]), int(row["offset"], 16))
            for row in key
            if row["function"] == function
        }
        assert made <= predicted


def test_executed_accesses_are_stored_as_the_symbolic_ones_are(emulate, shared, drivers):
    emulate(shared / "samples/drivers/apple_wdt.ko", "--call", "apple_wdt_restart", "--db", drivers)
    sql = """SELECT section, section_offset, direction, width, base, offset FROM mmio_accesses
             WHERE function = 'apple_wdt_restart' AND origin = :origin ORDER BY address"""
    assert len(rows(drivers, sql, origin="executed")) == 4
    assert rows(drivers, sql, origin="executed") == rows(drivers, sql, origin="symbolic")
