"""The pages of a firmware, a network and a model, as a reader uses them."""

import hashlib
import shutil

import pytest

import anefw
import anefw_report
from anefw import isa
from helpers import PROGRAMS, ROOT, write
from report.browsing import follow, search, section_rows

pytestmark = pytest.mark.slow

RINGS = ROOT / "corpus/firmware/toy3_ane_fw_rings.im4p"
SMALLEST_TEXT = """Math.min(...[...document.querySelectorAll("svg text")].filter((text) => text.checkVisibility())
    .map((text) => parseFloat(getComputedStyle(text).fontSize) * text.ownerSVGElement.getScreenCTM().a))"""


def save_risky_model(path):
    onnx = pytest.importorskip("onnx")
    source = "g (float[1, 2, 1, 70000] x) => (float[1, 2, 1, 70000] y) { s = Softplus(x)  y = Add(s, x) }"
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> {source}')
    model.graph.node[0].name = "<b>soft</b>"
    onnx.save(model, path)


@pytest.fixture(scope="module")
def site(browser, shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("findings")
    notes = f"""
        sha256: {hashlib.sha256(RINGS.read_bytes()).hexdigest()}
        dispatchers: {{0x10: {{commands: {{0x204: {{comment: Runs one., fields: {{0x8: program_id}}}}}}}}}}
    """
    inputs = write(folder / "in/rings.im4p.notes.yaml", notes).parent
    shutil.copy(RINGS, inputs / "rings.im4p")
    shutil.copy(ROOT / "corpus/kexts/toy_classes_kernelcache.im4p", inputs / "classes.im4p")
    text = "\n".join(isa.disassemble(anefw.load_program(PROGRAMS / "gated_conv.hwx")))
    racy = isa.assemble(text.replace("dependency_mode=1", ""), anefw.Environment().specs)
    anefw.save(racy, inputs / "racy.hwx")
    save_risky_model(inputs / "risky.onnx")
    resnet = shared / "field/programs/h16/resnet50_1x3x224x224.td"
    assert anefw.analyze([inputs, resnet], db=folder / "kb.db").errors == []
    return anefw_report.report(folder / "site", db=folder / "kb.db").parent


@pytest.fixture
def home(site, page):
    page.goto((site / "index.html").as_uri())
    return page


def test_an_example_is_whole_in_its_table_and_in_its_dump(site, home):
    follow(home, "Drivers and firmware", "rings.im4p!anef", "CSNE_CMD_PROCEDURE_CALL")
    assert ["field_64[i]", "0x64 + 0x30 * i"] in [row[:2] for row in section_rows(home, "message")]
    assert "program_id" in [row[0] for row in section_rows(home, "example")]
    assert "program_id <= 3" in [row[0] for row in section_rows(home, "conditions")]
    assert home.get_by_text("Runs one.").is_visible()
    follow(home, "CSNE_CMD_LOAD_PROGRAM")  # It is to be sent first.
    (example,) = anefw.query("SELECT message FROM command_examples WHERE id = 0x200", db=site.parent / "kb.db")
    message = example["message"]
    assert any(message[96:])
    from_table, from_dump = bytearray(len(message)), bytearray(len(message))
    for _, offset, sent, *_ in section_rows(home, "example"):
        value = int(sent, 16).to_bytes(8, "little").rstrip(b"\0")
        from_table[int(offset, 16) : int(offset, 16) + len(value)] = value
    for line in home.locator(".dump").inner_text().splitlines():
        offset, _, cells = line.partition(":")
        data = b"" if "zeros" in cells else bytes.fromhex(cells)
        from_dump[int(offset, 16) : int(offset, 16) + len(data)] = data
    assert from_table == from_dump == message
    assert home.get_by_text("memory order").is_visible()


def test_a_command_leads_to_its_handler_its_calls_and_its_registers(home):
    search(home, "procedure call")
    assert [row[0] for row in section_rows(home, "calls")] == ["call_procedure", "ask_host", "hang"]
    # The emulator sees physical addresses, and the register map has virtual ones.
    assert ["task_manager.push", "write", "0x1", "call_procedure"] in section_rows(home, "registers")
    follow(home, "call_procedure")
    handler = home.locator(":target")
    assert not handler.get_by_role("link", name="task_manager.push").is_visible()
    handler.get_by_text("more").click()
    follow(home, "task_manager.push")
    assert "task_manager.push" in home.locator(":target").inner_text()


def test_candidates_stand_apart_and_every_gap_is_listed(site, home):
    follow(home, "Drivers and firmware", "rings.im4p!anef")
    assert "arg0->0x8" in [row[0] for row in section_rows(home, "candidates")]
    assert not any("arg0" in title for title in home.locator("h3").all_inner_texts())
    gaps = section_rows(home, "what-is-not-known")
    assert home.get_by_text(f"The analysis has {len(gaps)} gaps").is_visible()


def test_a_network_opens_with_its_costliest_layers_and_tables_sort(home):
    search(home, "ResNet-50")
    costliest = [row[:2] for row in section_rows(home, "costliest-layers")]
    layers = home.locator("#layers + div")
    layers.get_by_role("button", name="µs").click()
    assert [row[1] for row in section_rows(home, "layers")[:10]] == [time for _, time in costliest]
    layers.get_by_role("button", name="µs").click()
    times = [float(row[1]) for row in section_rows(home, "layers")]
    assert times == sorted(times)
    assert costliest[0] in [row[1:3] for row in section_rows(home, "tasks")]


def test_a_program_has_the_verifiers_findings_and_a_model_its_risks(home):
    search(home, "racy")
    assert section_rows(home, "verifier")[0][:3] == ["t1", "conv_1", "fetch_without_wait"]
    search(home, "risky.onnx")
    risks = [row[:2] for row in section_rows(home, "risks")]
    assert ["<b>soft</b>", "may give wrong numbers"] in risks
    assert ["<b>soft</b>", "past a limit"] in risks


@pytest.mark.parametrize(
    ("words", "title", "target"),
    [
        ("resnet 50", "resnet50_1x3x224x224.td", None),
        ("conv_14", "resnet50_1x3x224x224.td", "conv_14"),
        ("Conv 14", "resnet50_1x3x224x224.td", "conv_14"),
        ("M1 input_width", "H13 (M1) common", "common.input_size"),
        ("m1 0x0004", "H13 (M1) header", "header.timing"),
        ("m1 0x0004 common", "H13 (M1) common", "common.input_depth"),
        ("m4 00004118", "H16 (M4) l2", "l2.source1_row_stride"),
        ("m4 16664", "H16 (M4) l2", "l2.source1_row_stride"),
        ("procedure call", "CSNE_CMD_PROCEDURE_CALL", None),
        ("0x0100_4584_0048", "rings.im4p!anef", "0x48"),
        ("toy_engine_h13", "classes.im4p!krnl!com.example.driver.ToyH11ANEInterface", "ToyEngineH13"),
    ],
)
def test_a_search_takes_any_spelling(home, words, title, target):
    search(home, words)
    assert home.locator("h1").inner_text() == title
    assert [text.split()[0] for text in home.locator(":target").all_inner_texts()] == ([target] if target else [])


def test_a_field_that_moved_to_another_register_is_one_row_with_both_names(site, home):
    home.set_viewport_size({"width": 390, "height": 800})
    home.goto((site / "compare/h13--h16.html").as_uri())
    for name, rows in (("multiply_pairs", 1), ("cache_hint_reuse", 2), ("cache_hint_no_reuse", 2)):
        found = home.locator("tr", has_text=name)
        assert found.locator(".tag").all_inner_texts() == ["moved"] * rows
        assert all(text.count(name) == 2 for text in found.all_inner_texts())
        assert all(link.bounding_box()["x"] + link.bounding_box()["width"] < 390 for link in found.locator("a").all())


def test_diagrams_can_be_read_on_a_phone(site, home):
    home.set_viewport_size({"width": 390, "height": 800})
    for path in (*site.glob("programs/r*.html"), *site.glob("models/r*.html"), *site.glob("code/rings*.html")):
        home.goto(path.as_uri())
        assert home.evaluate(SMALLEST_TEXT) > 9.9, path
        assert home.evaluate("document.documentElement.scrollWidth") == 390, path
