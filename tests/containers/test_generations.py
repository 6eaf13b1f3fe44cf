import pytest

import anefw
from helpers import ROOT, write

NAMES = {
    "h13": ["h13_ane_fw_styx_j5x", "t600x_ane0_fw_eos_jc3x", "ane_styx", "T8103-ANE"],
    "h14": ["h14_ane_fw_bia_j4xx", "t602x_ane1_fw_selene_rc4x"],
    "h15": ["h15_ane_fw_themis_j51y", "t603x_ane0_fw_erebus_ls5x"],
    "h16": ["h16_ane_fw_leto_j7x", "t604x_ane_fw_aether_brvx"],
    "h17": ["h17_ane0_fw_hyperion_j71y", "h17_ane_fw_theia_d9x"],
    "h18": ["h18_ane_fw_apollo_v5x"],
    "h19": ["h19_ane_fw_new_x1"],
    "unknown": ["apollo", "h13_plane", "h13_ane_fw_leto", "t699x_ane_fw", "m1_ane", "AppleH11ANEInterface"],
}


def told(image):
    return image.generation, image.generation_source


@pytest.mark.parametrize(("generation", "name"), [(key, name) for key, names in NAMES.items() for name in names])
def test_a_name_tells_the_generation_and_the_payload_inherits_it(generation, name, build, load):
    wrapper, firmware = load(build.im4p(build.firmware()), f"{name}.im4p").values()
    known = generation != "unknown"
    assert told(wrapper) == (generation, "name" if known else None)
    assert told(firmware) == (generation, "container" if known else None)


def test_tags_and_strings(build, load):
    assert told(load(build.im4p(b"", description=b"t8112 release"))[""]) == ("h14", "tag")
    assert told(load(build.im4p(b"", tag=b"logo", description=b"apollo"))[""]) == ("unknown", None)
    assert told(load(build.firmware(text=b"h16 is no clue\0./ane/h15_ane_fw/main.c"))[""]) == ("h15", "strings")
    assert told(load(build.firmware(text=b"ANE for h13\0ANE for h14"))[""]) == ("unknown", None)
    kernel = build.fileset([b"AppleH11ANEInterface"]) + b"root:xnu-8792.61.2~4/RELEASE_ARM64_T6020\0"
    assert [told(image) for image in load(kernel).values()] == [("h14", "strings"), ("h14", "container")]


def test_a_flag_fills_in_and_a_conflict_is_reported(build, load):
    assert told(load(build.zip({"a": build.im4p(build.firmware())}), generation="m4")["a!anef"]) == ("h16", "flag")
    image = load(build.firmware(), "h13_ane_fw", generation="m4")[""]
    assert told(image) == ("h13", "name")
    assert [lint.rule for lint in image.lints] == ["generation-conflict"]


def test_elf_and_raw_images_follow_the_manifest(tmp_path):
    write(tmp_path / "a.ko", min((ROOT / "corpus" / "drivers").glob("*.ko")).read_bytes())
    write(tmp_path / "b.bin", bytes(8))
    write(
        tmp_path / "manifest.yaml", "generation: h14\nimages: [{file: a.ko}, {file: b.bin, format: raw-arm64, base: 0}]"
    )
    assert [told(image) for _, image in anefw.load_all([tmp_path])] == [("h14", "manifest")] * 2


def test_a_raw_payload_takes_the_base_given_for_its_wrapper(build, load):
    assert load(build.im4p(bytes(8)), base=0x1000)["anef"].base == 0x1000
