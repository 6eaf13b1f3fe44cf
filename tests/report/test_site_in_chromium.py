"""The manual of the real samples, opened from disk in a real browser."""

import pytest

from report.browsing import follow, search
from report.sites import HOSTILE, build_hostile, build_site, file_name

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def site(browser, shared, tmp_path_factory):
    return build_site(tmp_path_factory.mktemp("site"), shared / "samples", skip=["commands"])


def figures(page):
    return [figure.get_attribute("aria-label") for figure in page.get_by_role("img").all()]


def test_from_the_first_page_to_a_register_and_a_sample_that_shows_it(site, page):
    page.goto((site / "index.html").as_uri())
    follow(page, "H16 (M4)", "common")
    assert "The bits of common.input_height" in figures(page)
    follow(page, "h16/add_1x3x224x224.td")
    assert page.locator("h1").inner_text() == "h16/add_1x3x224x224.td"
    follow(page, "Generations")
    page.locator("tr", has_text="input.height").get_by_role("link").first.click()
    assert page.locator(":target").inner_text().startswith("common.")


def test_a_program_has_all_its_pictures(site, page):
    page.goto((site / "index.html").as_uri())
    follow(page, "Programs", "logsoftmax.td")
    assert figures(page) == [
        "The network",
        "The dataflow graph",
        "How often each page is used",
        "L2 occupancy",
        "The curve of exp2",
        "The curve of log2",
        "The roofline of the M1",
    ]


def test_a_driver_has_the_registers_of_its_source(site, page):
    page.goto((site / "index.html").as_uri())
    follow(page, "Drivers and firmware", "apple_wdt.ko")
    # APPLE_WDT_WD1_CUR_TIME, _BITE_TIME and _CTRL in Linux's apple_wdt.c.
    assert page.locator("table").first.locator("td:first-child").all_inner_texts() == ["0x10", "0x14", "0x1c"]


@pytest.mark.parametrize(
    ("words", "title", "target"),
    [
        ("m4 0x4118", "H16 (M4) l2", "l2.source1_row_stride"),
        ("M4 Pro", "H16 (M4)", None),
        ("m1 max", "H13 (M1)", None),
        ("M4", "H16 (M4)", None),
        ("M1 input width register", "H13 (M1) common", "common.input_size"),
        ("bits unknown M4", "H16 (M4)", "Unknown bits"),
        ("task_queue[1].status", "H13 (M1) task_queue[]", "task_queue[].status"),
        ("TASK_QUEUE priority", "H13 (M1) task_queue[]", "task_queue[].priority"),
        ("nvme-apple.ko", "nvme-apple.ko", None),
    ],
)
def test_search(site, page, words, title, target):
    page.goto((site / "chips/h13/header.html").as_uri())
    search(page, words)
    assert page.locator("h1").inner_text() == title
    assert page.locator(":target").all_inner_texts() == [target] * bool(target)


def test_a_search_shows_all_its_hits(site, page):
    page.goto((site / "index.html").as_uri())
    page.get_by_label("Search").fill("stride")
    more = page.get_by_role("button", name="more")
    hidden, shown = int(more.inner_text().split()[1]), page.locator("#results a").count()
    more.click()
    assert page.locator("#results a:visible").count() == shown + hidden > 100


def test_two_chips_are_compared(site, page, specs):
    page.goto((site / "generations.html").as_uri())
    page.get_by_role("row", name="H16 (M4) compare").get_by_role("link").first.click()
    assert page.locator("h1").inner_text() == "H13 (M1) against H16 (M4)"
    cells = page.get_by_role("row", name="role input.height").get_by_role("cell").all_inner_texts()
    assert cells[1:] == ["moved widened", "0x0 [30:16]", "0x8 [16:0]"]
    assert "appeared" in page.get_by_role("row", name="source_dma.source1_config.user_tag").first.inner_text()


def test_a_phone_keeps_the_first_column_and_has_a_contents_list(site, page):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto((site / "chips/h13/task-common.html").as_uri())
    page.get_by_text("On this page").click()
    follow(page, "common.kernel")
    assert page.locator(":target").inner_text() == "common.kernel"
    follow(page, "H13 (M1)")
    table = page.locator(".scrolls").first
    table.evaluate("(one) => { one.scrollLeft = 1000 }")
    assert table.evaluate("(one) => one.scrollLeft") > 0 <= table.locator("td").first.bounding_box()["x"]


def test_a_search_in_vain_says_so(site, page):
    page.goto((site / "index.html").as_uri())
    page.get_by_label("Search").fill("zzzz")
    page.get_by_text("Nothing found").wait_for()
    page.keyboard.press("Escape")
    assert page.locator("#results").is_hidden()


def test_light_and_dark(site, page):
    def is_dark():
        return int(page.evaluate("getComputedStyle(document.body).backgroundColor")[4:].partition(",")[0]) < 128

    page.goto((site / "index.html").as_uri())
    assert not is_dark()
    page.emulate_media(color_scheme="dark")
    assert is_dark()
    page.get_by_role("button", name="Light or dark").click()
    follow(page, "H13 (M1)")
    assert not is_dark()


def test_each_kind_of_page_loads_cleanly_and_fits_a_phone(site, page):
    page.set_viewport_size({"width": 390, "height": 800})
    for pattern in (
        "*.html",
        "*/index.html",
        "chips/h13/*.html",
        "compare/h13*.html",
        "programs/atan2*.html",
        "code/u-boot*.html",
    ):
        paths = list(site.glob(pattern))
        assert paths
        for path in paths:
            page.goto(path.as_uri())
            assert page.evaluate("document.documentElement.scrollWidth") == 390, path
            assert page.evaluate(
                "[...document.querySelectorAll('svg')].every((one) => one.getBoundingClientRect().right <= 390)"
            ), path


def test_hostile_names_stay_text(page, tmp_path):
    site = build_hostile(tmp_path)
    for name in (name.replace("\x1b", "\\x1b") for name in HOSTILE):
        page.goto((site / "index.html").as_uri())
        search(page, name + " program")
        assert page.locator("h1").inner_text() == file_name(name)
        assert page.get_by_role("cell", name=name, exact=True).first.is_visible()
    assert page.locator("iframe").count() == 0
