"""Register maps: of the sample firmware and kext against their C source, and the rules on made-up accesses."""

import json

import pytest

import anefw
from anefw import MmioAccess, MmioCall
from anefw_symbolic.registers.findings import MmioRegister
from anefw_symbolic.registers.rows import candidate_specs, register_rows
from corpus.firmware import key
from corpus.firmware.samples import FIRMWARES, KEXTS, Sample
from helpers import ROOT, cli, rows

ENGINE = 0x26BC04000
every_build = pytest.mark.parametrize("sample", FIRMWARES + KEXTS, ids=lambda sample: sample.file_name)


def by_source_name(builds, sample):
    rows = {row["address"] or row["offset"]: row for row in builds.rows(sample, "mmio_registers")}
    return {name: rows[one.address] for name, one in key.registers(sample.chip, kext=sample.kind == "kext").items()}


@every_build
def test_every_register_is_found_and_no_other(builds, sample):
    rows = builds.rows(sample, "mmio_registers")
    found = [(row["address"] or row["offset"], json.loads(row["strides"]), json.loads(row["counts"])) for row in rows]
    expected = key.registers(sample.chip, kext=sample.kind == "kext").values()
    assert sorted(found) == sorted((one.address, [*one.strides[::-1]], [*one.counts[::-1]]) for one in expected)
    assert {gap["cause"] for gap in builds.rows(sample, "analysis_gaps")} <= {"call", "unclassified"}


@every_build
def test_the_task_manager_is_one_device_with_the_specs_names(builds, sample):
    registers = by_source_name(builds, sample)
    engine = {row["device"] for name, row in registers.items() if name.startswith(("TM_", "TQ_"))}
    assert engine == {hex(ENGINE) if sample.kind == "firmware" else "arg0->0x10"}
    assert registers["TQ_SLOT"]["name"] == "task_queue[].slot[]"
    assert registers["TM_ERROR2"]["name"] == "task_manager.error[1]"
    assert registers["TM_STATUS"]["name"] == ("task_manager.status" if sample.chip == 1 else None)
    assert "fit the h13 spec" in registers["TM_PUSH"]["name_support"]
    assert [name for name, row in registers.items() if row["name"] and not name.startswith(("TM_", "TQ_"))] == []


@pytest.mark.parametrize("sample", FIRMWARES, ids=lambda sample: sample.file_name)
def test_what_the_firmware_does_to_its_registers(builds, sample):
    registers = by_source_name(builds, sample)
    polled = {"TM_STATUS", "UART_STATUS", "INBOX_CONTROL", "OUTBOX_CONTROL", "POWER_STATE", "POWER_RESET"}
    assert {name for name, row in registers.items() if row["polled"]} == polled
    assert {name for name, row in registers.items() if row["width"] == 8} == {"INBOX_RECEIVE", "OUTBOX_SEND"}
    assert [registers[name]["access"] for name in ("TQ_VACANT", "TM_PUSH", "TQ_SIZE")] == [
        "read",
        "write",
        "read-write",
    ]
    assert json.loads(registers["PROFILE_CONTROL"]["fields"]) == ["7:4", "0"]
    assert json.loads(registers["TM_INTERRUPT_ENABLE1"]["values_written"]) == ["0x0", "0x4000000"]
    assert (registers["POWER_STATE"]["bits_set"], registers["POWER_STATE"]["bits_tested"]) == (0xF, 0xF0)
    named = {(f["offset"], f["name"], f["lsb"], f["uses"]) for f in builds.rows(sample, "mmio_fields") if f["name"]}
    assert (0x2000C, "enable", 12, '["set","cleared"]') in named


def test_the_named_queries(builds):
    kext = Sample("kext", 1, "Os", True)
    rows = anefw.query("register-map", {"file": kext.file_name}, db=builds.db)
    assert [row["offset"] for row in rows] == sorted(one.address for one in key.registers(1, kext=True).values())
    unfinished = anefw.query("not-analysed", {"file": kext.file_name}, db=builds.db)
    [skipped] = [row for row in unfinished if row["function"] is None]
    assert (skipped["path"].rpartition("!")[2], skipped["cause"]) == ("krnl", "background")


def test_the_background_is_loaded_on_request_and_then_stays(tmp_path):
    path, db = ROOT / "corpus/firmware/toy1_kernelcache_O2.im4p", tmp_path / "kb.db"
    listed = "SELECT count(*) > 0 FROM symbols JOIN images USING (image) WHERE path LIKE '%!com.apple.kernel'"
    assert anefw.analyze(path, db=db, only=["inventory"]).background == 1
    assert rows(db, listed) == [(0,)]
    assert rows(db, "SELECT count(*) FROM lints WHERE rule = 'background'") == [(1,)]
    assert anefw.analyze(path, db=db, only=["inventory"], options={"inventory": {"background": True}}).background == 0
    anefw.analyze(path, db=db, only=["inventory"], force=True)
    assert rows(db, listed) == [(1,)]


def test_the_background_of_a_collection_is_analysed_on_request(builds, tmp_path):
    path, db = builds.paths[Sample("kext", 1, "O2", False)], tmp_path / "kb.db"
    analyze = ("analyze", path, "--db", db, "--only", "functions", "--only", "symbolic", "-j", 1)
    assert "functions.background=true" in cli(*analyze, "--option", "symbolic.background=true", code=1).output
    cli(*analyze, "--option", "symbolic.background=true", "--option", "functions.background=true")
    assert "skipped" not in {row["cause"] for row in anefw.query("not-analysed", db=db)}
    assert anefw.query("SELECT count(*) AS n FROM functions WHERE name = 'IOLog'", db=db) == [{"n": 1}]


def access(offset, *strides, kind=MmioAccess, **rest):
    defaults = {"function": "f", "address": 0, "width": 4, "base": "arg0->0x8", "direction": "read"}
    return kind(evidence="inferred", origin="symbolic", offset=offset, strides=strides, **defaults | rest)


@pytest.fixture
def registers(specs):
    def of(*accesses):
        rows = register_rows("image", accesses, (), candidate_specs("unknown", specs))
        return {row.offset: row for row in rows if isinstance(row, MmioRegister)}

    return of


@pytest.mark.parametrize("base", ["arg0->0x8", "0x235200000"])
@pytest.mark.parametrize("page", [0, 0x24000])
def test_a_row_of_words_is_not_the_task_manager(registers, base, page):
    found = registers(*(access(page + offset, base=base) for offset in range(0, 0x80, 4)))
    assert [row.name for row in found.values()] == [None] * 32


def test_a_base_may_be_a_blocks(registers):
    queue = [access(offset, 0x148) for offset in (0, 0x10, 0x130, 0x134)]
    found = registers(*queue, access(0x9000))
    assert (found[0x10].name, found[0x9000].name) == ("task_queue[].priority", None)
    assert found[0x10].name_support == "4 of 4 registers fit the h13 spec if the engine's base is at -0x21000"


def test_the_same_offsets_with_another_stride_are_not_named(registers):
    found = registers(*(access(0x21000 + offset, 0x200) for offset in (0, 0x10, 0x130, 0x134)))
    assert [row.name for row in found.values()] == [None] * 4


def test_an_element_joins_its_array_only_with_a_reason(registers):
    array, by_chance = access(0x10, 0x40, function="get"), access(0x110)
    by_index = access(0x90, kind=MmioCall, instruction=0, callee="get")
    assert {offset: row.counts for offset, row in registers(array, by_index, by_chance).items()} == {
        0x10: (3,),
        0x110: (),
    }
    assert list(registers(access(0x10, 0x40, counts=(8,)), by_chance)) == [0x10]


def test_a_partly_unrolled_loop_is_one_row(registers):
    [row] = registers(*(access(0x100, 4, 16, counts=(4, 8), element=n) for n in range(4))).values()
    assert (row.strides, row.counts) == ((4,), (32,))


def test_real_drivers_get_one_map_for_each_device_and_no_names(shared, analyzed, specs):
    for name in ("apple-admac", "apple-mailbox", "apple-sart", "apple_wdt", "clk-apple-nco"):
        accesses = analyzed(shared / "samples" / "drivers" / f"{name}.ko", MmioAccess)
        rows = list(register_rows("image", accesses, (), candidate_specs("unknown", specs)))
        assert len({row.device for row in rows}) == 1
        assert {row.name for row in rows} == {None}
