"""U-Boot and Linux drivers."""

import csv

import pytest

from helpers import ROOT, rows

RATES = ("--set", "x1=48000", "--set", "x2=12288000")
RUNNING = ("--set", "arg0->-0x10->0=0x80000000")


def test_u_boot_reaches_its_prompt(emulate, shared):
    folder, machine = shared / "samples/firmware", ROOT / "corpus/machines/u-boot-m1.yaml"
    report = emulate(folder / "u-boot-apple-m1.bin", "-m", machine, "--file", f"dtb={folder / 't8103-j274.dtb'}")
    assert "U-Boot 2025.01" in report["console"]
    assert "Model: Apple Mac mini (M1, 2020)" in report["console"]
    assert report["console"].endswith("\n=> ")
    assert len(machine.read_text().splitlines()) < 20


@pytest.mark.parametrize("driver", ["apple_wdt", "clk-apple-nco"])
def test_functions_make_the_accesses_in_their_key_and_no_others(emulate, shared, db, driver):
    with (shared / f"keys/drivers/{driver}.csv").open() as file:
        key = list(csv.DictReader(file))
    for function in {row["function"] for row in key}:
        flags = (*RATES, *RUNNING) if function == "applnco_set_rate" else ()
        report = emulate(shared / f"samples/drivers/{driver}.ko", "--call", function, "--db", db, *flags)
        assert report["stop"]["reason"] == "returned"
        made = "SELECT section_offset, direction, width, offset FROM mmio_accesses WHERE label = :function"
        assert set(rows(db, made, function=function)) == {
            (int(row["text_offset"], 16), row["direction"], int(row["width"]), int(row["offset"], 16))
            for row in key
            if row["function"] == function
        }
        columns = "SELECT image, address, direction, width, offset FROM mmio_accesses"
        unpredicted = f"{columns} WHERE label = :function EXCEPT {columns} WHERE origin = 'symbolic'"
        assert rows(db, unpredicted, function=function) == []
