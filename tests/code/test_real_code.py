"""The real drivers and U-Boot, against their keys."""

import csv
from dataclasses import replace

import pytest

import anefw
from anefw import AnalysisGap, MmioAccess, MmioPoll
from anefw_symbolic.functions.finder import find_functions
from anefw_symbolic.instructions import instruction_at, read_code
from anefw_symbolic.mmio.findings import MmioCandidate

DRIVERS = ("apple-admac", "apple-mailbox", "apple-sart", "apple_wdt", "clk-apple-nco", "nvme-apple")


def read_key(path, column):
    with path.open() as file:
        return {int(row[column], 16): row for row in csv.DictReader(file)}


def numbers(text):
    return tuple(int(number, 16) for number in text.split())


def driver(shared, name):
    image = anefw.load(shared / "samples" / "drivers" / f"{name}.ko")
    return image, read_key(shared / "keys" / "drivers" / f"{name}.csv", "text_offset")


@pytest.mark.parametrize("name", DRIVERS)
def test_a_driver_matches_its_key(shared, analyzed, name):
    image, key = driver(shared, name)
    rows = analyzed(image, MmioAccess)
    assert image.lints == ()
    assert {gap.cause for gap in analyzed(image, AnalysisGap)} <= {"call", "unclassified"}
    assert [(row.section, row.section_offset) for row in rows] == [(".text", offset) for offset in sorted(key)]
    for row in rows:
        expected = key[row.section_offset]
        assert (row.function, row.direction) == (expected["function"], expected["direction"])
        assert (row.width, row.strides) == (int(expected["width"]), numbers(expected["strides"]))
        assert row.table_offsets == numbers(expected["table_offsets"])
        if expected["kind"] != "pointer-field":  # there the register is the base itself
            assert row.offset == (int(expected["offset"], 16) if expected["offset"] else None)


def test_most_is_found_or_a_candidate_without_linux_hints(shared, analyzed):
    found, expected = set(), set()
    for name in DRIVERS:
        image, key = driver(shared, name)
        rows = analyzed(image, MmioAccess, linux_hints=False)
        assert {row.basis for row in rows} <= {"volatile", "same-pointer"}
        addresses = {row.address for row in rows}
        addresses |= {
            int(at, 16) for one in analyzed(image, MmioCandidate, linux_hints=False) for at in one.instructions
        }
        text = next(section for section in image.sections if section.name == ".text")
        found |= {(name, at - text.address) for at in addresses if instruction_at(image, at).is_load_or_store}
        expected |= {(name, offset) for offset in key}
    assert len(found & expected) >= 0.90 * len(expected)
    assert len(found & expected) >= 0.95 * len(found)


def test_functions_are_found_with_the_symbols_hidden(shared):
    found, expected = set(), set()
    for name in DRIVERS:
        image, _ = driver(shared, name)
        found |= {(name, function.address) for function in find_functions(replace(image, symbols=()))}
        expected |= {(name, symbol.address) for symbol in image.symbols if symbol.kind == "function"}
    assert len(found & expected) >= 0.98 * len(expected)
    assert len(found & expected) >= 0.98 * len(found)


def test_the_nvme_driver_waits_for_its_firmware(shared, analyzed):
    [poll] = analyzed(driver(shared, "nvme-apple")[0], MmioPoll)
    # APPLE_ANS_BOOT_STATUS and APPLE_ANS_BOOT_STATUS_OK in drivers/nvme/host/apple.c
    assert (poll.offset, poll.comparison, poll.value) == (0x1300, "==", 0xDE71CE55)


@pytest.mark.slow
def test_stripped_u_boot(shared, analyzed):
    image = anefw.load(shared / "samples" / "firmware" / "u-boot-apple-m1.bin")
    rows = {row.section_offset: row for row in analyzed(image, MmioAccess)}
    for offset, expected in read_key(shared / "keys" / "u-boot.csv", "file_offset").items():
        row = rows[offset]
        assert (row.direction, row.width) == (expected["direction"], int(expected["width"]))
        assert row.offset == int(expected["offset"], 16)
    code = (one for f in find_functions(image) for one in read_code(image, f.address, f.size))
    assert len(rows) < 0.03 * sum(one.is_load_or_store for one in code)
