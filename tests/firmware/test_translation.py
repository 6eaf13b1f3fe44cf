"""The instruction `at`. The expected values are the tables of translation.c, in the layout that Arm gives PAR_EL1."""

import pytest

READS = ("s1e1r", "s1e1rp", "s12e1r")
WRITES = ("s1e1w", "s1e1wp", "s12e1w")
AS_EL0 = ("s1e0r", "s1e0w", "s12e0r", "s12e0w")
HIGHER = ("s1e2r", "s1e2w", "s1e3r", "s1e3w")
OPEN_PAGE, READ_ONLY_PAGE, BLOCK = 0x20001234, 0x20002234, 0x20234567
PERMISSION_FAULT_AT_LEVEL_3 = 0x81F


@pytest.fixture(scope="module")
def translate(compiled, emulate):
    path = compiled("translation.c")

    def run(form, address, *, with_mmu=True):
        return emulate(path, "--no-symbolic", "--call", form, "--arg", address, "--arg", int(with_mmu))["result"]

    return run


@pytest.mark.parametrize("form", READS + WRITES + AS_EL0)
def test_a_page_gives_its_address_and_attributes(translate, form):
    assert translate(form, OPEN_PAGE) == 0xFF00_0008_7777_7980


def test_a_block_gives_the_page_within_it(translate):
    assert translate("s1e1r", BLOCK) == 0x0400_0009_0003_4800


@pytest.mark.parametrize("form", READS + WRITES + AS_EL0)
def test_rights_are_checked(translate, form):
    expected = 0x0400_0008_8888_8800 if form in READS else PERMISSION_FAULT_AT_LEVEL_3
    assert translate(form, READ_ONLY_PAGE) == expected


@pytest.mark.parametrize(("address", "level"), [(0x20003000, 3), (0x30000000, 2), (1 << 40, 0)])
def test_an_unmapped_address_is_a_fault_at_its_level(translate, address, level):
    assert translate("s1e1r", address) == 0x809 | level << 1


@pytest.mark.parametrize(("form", "with_mmu"), [("s1e1w", False), ("s1e0r", False), *((form, True) for form in HIGHER)])
def test_with_no_mmu_an_address_is_itself(translate, form, with_mmu):
    assert translate(form, OPEN_PAGE, with_mmu=with_mmu) == 0x20001800
