"""What the manual's files hold. test_site_in_chromium.py uses them as a reader does."""

import os
import re
import shutil
import sqlite3
from contextlib import closing
from xml.etree import ElementTree

import numpy as np
import pytest

import anefw
import anefw_report
from anefw import isa
from anefw_compile import Builder
from anefw_report.site.blocks import Page
from anefw_report.site.catalog import short_names, slug, without_folders
from anefw_report.site.pages.messages import Message
from anefw_report.site.render.html import HtmlSite
from helpers import PROGRAMS, ROOT, cli, rows, write
from report.sites import HOSTILE, Parsed, build_hostile, build_site, one_page, pages

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    return build_hostile(tmp_path_factory.mktemp("hostile"))


@pytest.fixture(scope="module")
def decoded_site(decoded_samples, tmp_path_factory):
    return anefw_report.report(tmp_path_factory.mktemp("decoded"), db=decoded_samples).parent


def test_markdown_says_what_the_html_says(hostile):
    html, markdown = pages(hostile), pages(hostile / "markdown")
    assert html.keys() == markdown.keys()
    for name, page in html.items():
        assert markdown[name].tables == page.tables, name
        assert markdown[name].headings == page.headings, name
        assert markdown[name].tags["img"] == page.tags["svg"], name


def assert_links_lead_somewhere(folder):
    parsed = pages(folder)
    for name, page in parsed.items():
        for link in page.links:
            path, _, anchor = link.partition("#")
            target = os.path.normpath(os.path.join(name, "..", path)) if path else name  # noqa: PTH118
            assert not path or (folder / target).is_file(), (name, link)
            assert not anchor or anchor in parsed[target.partition(".")[0]].ids, (name, link)


@pytest.mark.parametrize("form", ["", "markdown"])
def test_every_link_leads_somewhere(hostile, form):
    assert_links_lead_somewhere(hostile / form)


@pytest.mark.parametrize("form", ["", "markdown"])
def test_hostile_names_stay_text(hostile, form):
    parsed = pages(hostile / form)
    shown = [name.replace("\x1b", "\\x1b") for name in HOSTILE]
    cells = {cell for page in parsed.values() for table in page.tables for row in table for cell in row}
    assert [name for name in shown if name not in cells] == []
    assert "<script>*/=1+1" in cells  # A symbol.
    for page in parsed.values():
        assert not page.tags.keys() & {"b", "iframe"}
        assert page.tags["script"] == (not form)
    for path in (hostile / form).rglob("*.*"):
        assert re.fullmatch(r"[\w.-]+", path.name, re.ASCII)
        assert "\x1b" not in path.read_text()
        if path.suffix == ".svg":
            kinds = {node.tag.partition("}")[2] for node in ElementTree.parse(path).iter()}
            assert kinds <= {"svg", "style", "rect", "text", "path", "circle", "title"}


def test_no_folder_string_or_weight_of_an_input_is_published(tmp_path):
    weights = np.full((16, 16), 0.7124, np.float16)
    builder = Builder("m1")
    program = builder.build(y=builder.linear(builder.input("x", (8, 16)), weights))
    anefw.save(program, write(tmp_path / "private/net.hwx", b""))
    write(tmp_path / "private/cut.hwx", (PROGRAMS / "rectify.hwx").read_bytes()[:100])
    write(tmp_path / "private/manifest.yaml", "images: [{file: absent.td}]")
    shutil.copy(ROOT / "corpus/firmware/toy1_ane_fw_O2.im4p", tmp_path / "private")
    np.savez(tmp_path / "private/holiday.npz", weights)
    site = build_site(tmp_path, tmp_path / "private", only=["decode", "weights", "inventory"])
    assert rows(tmp_path / "kb.db", "SELECT count(*) FROM strings WHERE text = 'property < PROPERTIES'") == [(1,)]
    assert rows(tmp_path / "kb.db", "SELECT round(maximum, 4) FROM weight_statistics") == [(0.7124,)]
    text = "".join(path.read_text() for path in site.rglob("*") if path.is_file())
    assert [
        secret
        for secret in ("private", "holiday", "PROPERTIES", "0.712", weights[0, :2].tobytes().hex())
        if secret in text
    ] == []
    assert {"cut.hwx", "absent.td"} <= set(re.findall(r"[\w.]+", (site / "others.html").read_text()))


def test_synthetic_samples_are_labelled_and_change_no_page_of_a_chip(tmp_path):
    empty, made_up = build_site(tmp_path / "empty", []), build_site(tmp_path / "made-up", PROGRAMS, only=["decode"])
    for name in ("generations.html", *(path.relative_to(empty) for path in empty.glob("chips/*/*"))):
        assert (made_up / name).read_text() == (empty / name).read_text()
    assert "This sample is made up" in one_page(made_up, "programs/rectify*").text
    assert [row[0].split()[-1] for row in one_page(made_up, "programs/index*").tables[0][1:]] == ["synthetic"] * 4


def test_each_field_of_each_spec_is_in_a_diagram_and_a_table(decoded_site, specs):
    for generation in specs.generations:
        spec, parsed = specs[generation], pages(decoded_site / "chips" / generation).values()
        listed = {tuple(row[:2]) for page in parsed for table in page.tables for row in table}
        drawn = {tip for page in parsed for tip in page.tips}
        for register in (*spec.header.values(), *spec.registers.values(), *spec.mmio.values()):
            assert any(re.sub(r"\[\d+\]", "[]", register.name) in page.headings for page in parsed)
            for field in register.fields:
                bits = f"{field.lsb + field.width - 1}:" * (field.width > 1) + str(field.lsb)
                assert (bits, field.name) in listed
                assert f"{bits} {field.name}" in drawn


def test_values_seen_are_those_of_the_source_models(decoded_site):
    page = one_page(decoded_site, "chips/h16/task-common*")
    (seen,) = (row[-1] for table in page.tables for row in table if "role input.height" in " ".join(row))
    shown = re.findall(r"(?:^| )(\d+) \S+x(\d+)x\d+\.td", seen)  # A probe's name has its shape.
    assert shown == [("1", "1"), ("8", "8"), ("224", "224")]


def test_unknown_bits_are_ranked_as_sql_ranks_them(decoded_site, decoded_samples):
    table = next(table for table in one_page(decoded_site, "chips/h13/index*").tables if "Set in" in table[0])
    shown = [(int(row[1], 16), int(row[2]), int(row[4])) for row in table[1:]]
    asked = anefw.query("unnamed-bits", {"generation": "h13"}, db=decoded_samples)
    assert len(asked) > 5
    assert shown == [(row["address"], row["bit"], row["set_in"]) for row in asked]


def long_program_pages(folder, count):
    short = anefw.load_program(PROGRAMS / "gated_conv.hwx")
    last = short.spec.roles["task.last"][0]
    tasks = tuple(isa.set_field(short.tasks[n % 3], last, int(n == count - 1)) for n in range(count))
    anefw.save(isa.Program(short.stream._replace(tasks=tasks), short.tensors, short.buffers), folder / "long.hwx")
    return pages(build_site(folder, folder / "long.hwx", only=["decode", "memory", "cost"]) / "programs")


def test_a_very_long_program_has_few_pages_and_says_what_they_leave_out(tmp_path, monkeypatch):
    monkeypatch.setattr("anefw_report.site.pages.tasks._FIRST_PAGES", 2)
    parsed = long_program_pages(tmp_path, 750)
    numbers = [int(name[1:]) for page in parsed.values() for name in page.ids if re.fullmatch(r"t\d+", name)]
    assert sorted(numbers) == [*range(200), *range(700, 750)]
    (overview,) = (path.read_text() for path in tmp_path.rglob("long-hwx-*.md") if "-tasks-" not in path.name)
    assert "500 of the 750 tasks have no page" in overview and "t200 to t699" in overview
    assert set(re.findall(r"-tasks-(\d+)", overview)) == {"0", "100", "700"}


def test_a_long_program_is_spread_over_pages_that_hold_each_task_once(tmp_path):
    parsed = long_program_pages(tmp_path, 1050)
    numbers = [int(name[1:]) for page in parsed.values() for name in page.ids if re.fullmatch(r"t\d+", name)]
    assert sorted(numbers) == list(range(1050))
    assert max(len(table) for page in parsed.values() for table in page.tables) == 101
    tips = {tip for page in parsed.values() for tip in page.tips}
    assert {"t1047 to t1048, through scratch", "t0 to t1, through scratch"} <= tips
    assert not any(tip.startswith("t2 to") for tip in tips)


def test_a_chip_with_no_spec_shows_what_was_inferred(shared, tmp_path):
    site = build_site(tmp_path, shared / "samples/probes/h17", anefw.Environment().without_spec("h17"))
    page = one_page(site, "chips/h17/index*")
    assert "Inferred format" in page.headings
    assert "none of tasks and registers" in page.text
    assert "not-decoded" in one_page(site, "programs/sigmoid*").text


def test_a_firmware_has_its_commands_and_the_registers_that_they_reach(tmp_path):
    site = build_site(tmp_path, ROOT / "corpus/firmware/toy1_ane_fw_O2.im4p")
    page = one_page(site, "code/toy1*")
    listed, gaps = next(table for table in page.tables if "Handler" in table[0]), page.tables[-1]
    assert {"What is not known", "Notation"} <= {*page.headings}
    assert gaps[1][2] == "unclassified"
    commands = {row[0]: row for row in listed[1:]}
    assert len(commands) == 33
    assert commands["CSNE_CMD_START"][1:3] == ["0x1", "engine_start"]
    assert {"task_manager.queue_enable", "task_queue[].priority"} <= {*re.split("[, ]+", commands["CSNE_CMD_START"][4])}
    # `engine_endpoint_set` in handlers.h asserts that no endpoint is set, then reads a u16 and a u64.
    command = one_page(site, f"code/toy1*/command-*-{commands['CSNE_CMD_IPC_ENDPOINT_SET'][1][2:]}")
    fields, conditions, *_ = command.tables
    assert fields[-2:] == [["field_8", "0x8", "u16", "in", "any"], ["field_10", "0x10", "u64", "in", "any"]]
    assert any(row[0].endswith("== 0") and row[1] == "an assertion fails" for row in conditions)
    assert re.search(r"Length\s*24 bytes\s*In the emulator\s*completed", command.text)
    assert_links_lead_somewhere(site)
    assert_links_lead_somewhere(site / "markdown")


def test_an_example_that_is_rejected_says_why():
    example = {"solved": 0, "after": '["0x5"]', "settings": "[]", "length": 2, "message": b"\0\7", "reply": None}
    example |= {"outcome": "rejected", "details": "the status is 0x16", "console": "start\nbad size\n"}
    message = Message(fields=[], reads=[], conditions=[], flows=[], example=example, comments={}, registers=None)
    ((_, text),) = HtmlSite([]).files(Page("command", "Command", message.sections({})))
    shown = " ".join(Parsed(text).text.split())
    assert "rejected: the status is 0x16 bad size" in shown
    assert "found no message that is accepted" in shown
    assert Parsed(text).tables == [[["Field", "Offset", "Sent"], ["a byte in no field", "0x1", "0x7"]]]


def test_a_stream_of_instructions_has_its_pages_listed(tmp_path):
    example = ROOT / "examples/six-byte"
    site = build_site(tmp_path, example / "stream", anefw.Environment(spec_dirs=example / "specs"))
    assert one_page(site, "programs/example*").tables == [[["Page", "Accesses"], ["0x9a785000", "1"]]]


def test_the_views_of_any_plugin_may_be_missing(tmp_path):
    build_site(tmp_path, PROGRAMS / "rectify.hwx", only=["decode"])
    with closing(sqlite3.connect(tmp_path / "kb.db")) as connection:
        for view in ("dataflow", "buffer_usage", "page_runs", "task_costs", "program_costs", "mmio_accesses"):
            connection.execute(f"DROP VIEW IF EXISTS {view}")
    cli("report", "--db", tmp_path / "kb.db", "-o", tmp_path / "site")
    assert one_page(tmp_path / "site", "programs/rectify*").headings == ["rectify.hwx", "Tensors", "Tasks"]


def test_a_new_report_replaces_the_last_and_nothing_else(tmp_path):
    site = build_site(tmp_path, PROGRAMS / "rectify.hwx", only=["decode"])
    kept = [write(site / "programs/notes.txt", "mine"), write(tmp_path / "outside.txt", "mine")]
    with (site / ".anefw-report").open("a") as listing:
        print("../outside.txt", tmp_path / "outside.txt", sep="\n", file=listing)
    anefw.forget(PROGRAMS / "rectify.hwx", db=tmp_path / "kb.db")
    assert cli("report", "--db", tmp_path / "kb.db", "-o", site, "--force").stdout == f"{site / 'index.html'}\n"
    assert list(site.rglob("rectify*")) == []
    assert [path.read_text() for path in kept] == ["mine", "mine"]


def test_bad_requests(tmp_path):
    anefw.analyze([], db=tmp_path / "kb.db")
    mine = write(tmp_path / "home/index.html", "mine")
    assert "no record of writing it" in cli("report", "--db", tmp_path / "kb.db", "-o", mine.parent, code=2).stderr
    assert "Not a directory" in cli("report", "--db", tmp_path / "kb.db", "-o", mine / "site", code=1).stderr
    assert "no such knowledge base" in cli("report", "--db", tmp_path / "no.db", "-o", tmp_path / "new", code=2).stderr
    assert (mine.read_text(), (tmp_path / "new").exists()) == ("mine", False)


def test_a_program_of_a_chip_with_no_spec_is_counted(tmp_path):
    data = bytearray((PROGRAMS / "rectify.hwx").read_bytes().replace(b"anefw", b"other"))
    data[8:12] = (1).to_bytes(4, "little")  # The CPU subtype of H11.
    site = build_site(tmp_path, write(tmp_path / "old.hwx", bytes(data)))
    heading, first, *_ = one_page(site, "index").tables[0]
    assert [dict(zip(heading, first, strict=True))[key] for key in ("Generation", "Real programs", "Tasks")] == [
        "H11",
        "1",
        "",
    ]


def test_the_grammar_has_its_evidence_and_is_never_another_specs(tmp_path):
    write(tmp_path / "specs/h16.yaml", "{generation: h16, extends: h16, grammar: {evidence: inferred}}")
    site = build_site(tmp_path, [], anefw.Environment(spec_dirs=tmp_path / "specs"))
    assert re.search(r"Evidence\s*inferred", one_page(site, "chips/h16/index").text.partition("Task stream")[2])
    cli("report", "--db", tmp_path / "kb.db", "-o", site)
    assert "Task stream" not in one_page(site, "chips/h16/index").headings
    assert "Give the same --spec-dir" in one_page(site, "chips/h16/index").text
    assert "Task stream" in one_page(site, "chips/h13/index").headings


def test_names():
    names = {
        "/home/me/h13/a.td": "h13/a.td",
        "/home/me/h16/a.td": "h16/a.td",
        "/wow!/secret/b.hwx": "b.hwx",
        "/home/me/b.zip!Users/me/c.hwx": "c.hwx",
        "/home/me/fw.im4p!anef": "fw.im4p!anef",
    }
    assert short_names(names) == names
    assert len({slug(name).lower() for name in ("a.b", "a-b", "A-b", "a b", "é", "ü")}) == 6
    for folder in ("/home/my name", "file:///home/me", "../me/secret", "/home/Acme: Secret/two  x", "~/acme"):
        assert without_folders(f"1/2 of '{folder}/m.yaml':3") == "1/2 of '…/m.yaml':3"
