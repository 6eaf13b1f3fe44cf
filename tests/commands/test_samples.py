"""Every build of the sample firmware and kext gives what its C source says."""

from dataclasses import replace

import pytest

import anefw
from anefw import AnalysisGap, Command
from anefw_symbolic.commands.analyzer import CommandAnalyzer
from corpus.firmware import key, samples
from helpers import ROOT, rows, run_in_parts

CORPUS = ROOT / "corpus" / "firmware"
ALL_ONES = 2**64 - 1


def each(variants):
    return pytest.mark.parametrize("sample", variants, ids=lambda sample: sample.file_name)


@pytest.fixture(scope="module")
def ask(analysed_builds):
    """Selects from a view the rows of one sample, from a knowledge base of them all."""
    _, db = analysed_builds

    def select(sample, columns, view):
        sql = f"SELECT {columns} FROM {view} WHERE image IN (SELECT image FROM images WHERE instr(path, :name))"
        return rows(db, sql, name=sample.file_name)

    return select


def covered(reads):
    """Compilers merge neighbouring loads and unroll loops, so reads are compared by the bytes that they touch."""
    return {offset + byte for offset, width in reads for byte in range(width)}


@each(samples.FIRMWARES)
def test_all_commands_are_found_and_no_others(ask, sample):
    symbols = sample.symbols
    expected = [
        (symbols["engine_dispatch"].address, command.id, name, symbols[command.handler].address)
        for name, command in key.commands(sample.chip).items()
    ]
    assert len(expected) >= 30
    assert sorted(ask(sample, "dispatcher, id, name, handler", "commands")) == sorted(expected)
    assert ask(sample, "DISTINCT dispatch, message, id_offset, id_size, object_address, vtable", "commands") == [
        ("virtual", "arg1", key.ID_OFFSET, key.ID_SIZE, symbols["the_engine"].address, symbols["engine_vtable"].address)
    ]
    assert ask(sample, "*", "external_methods") == []
    assert set(ask(sample, "cause", "analysis_gaps")) <= {("call",), ("unclassified",)}


@each(samples.FIRMWARES)
def test_handlers_read_what_their_source_reads(ask, sample):
    found = ask(sample, "command, offset, width", "command_reads")
    for name, command in key.commands(sample.chip).items():
        seen = covered((offset, width) for owner, offset, width in found if owner == name)
        elements = [(read.offset + read.stride * index, read.size) for read in command.reads for index in range(32)]
        assert {read.offset for read in command.reads} <= seen <= covered(elements), name


@each(samples.FIRMWARES)
def test_all_registers_are_found(ask, sample):
    views = ("mmio_accesses", "mmio_calls")
    found = {address for view in views for (address,) in ask(sample, "base_address + offset", view)}
    assert [name for name, register in key.registers(sample.chip).items() if register.address not in found] == []


@each(samples.KEXTS)
def test_both_layouts_of_external_methods_are_read(ask, sample):
    symbols = sample.symbols
    expected = {
        (symbols[table].address, selector, symbols[handler].address, *(None if n == 0xFFFFFFFF else n for n in sizes))
        for table, methods in key.methods().items()
        for selector, (handler, *sizes) in enumerate(methods)
    }
    sizes = "scalar_inputs, structure_input_size, scalar_outputs, structure_output_size"
    found = ask(sample, f"method_table, selector, handler, {sizes}", "external_methods")
    assert {
        (table & ALL_ONES, selector, handler & ALL_ONES, *rest) for table, selector, handler, *rest in found
    } == expected
    assert ask(sample, "*", "commands") == []


def test_a_dispatcher_that_is_cut_short_is_a_gap(recovered):
    sample = samples.COMMITTED[0]
    findings = recovered(CORPUS / sample.file_name, max_steps=100)
    assert all(isinstance(finding, AnalysisGap) for finding in findings)
    assert sample.symbols["engine_dispatch"].address in {gap.address for gap in findings}


def test_a_vtable_with_no_known_object_is_told_by_its_signatures():
    """With no caller, and nothing that refers to the table, as when an object is on the heap."""
    sample = samples.COMMITTED[1]
    image = [image for _, image in anefw.load_all([CORPUS / sample.file_name])][-1]
    symbols = sample.symbols
    image = replace(image, pointer_slots=tuple(set(image.pointer_slots) - {symbols["the_engine"].address}))
    findings = run_in_parts(CommandAnalyzer(), image)
    found = {(f.id, f.handler, f.object_address) for f in findings if isinstance(f, Command)}
    assert found == {(c.id, symbols[c.handler].address, None) for c in key.commands(sample.chip).values()}
