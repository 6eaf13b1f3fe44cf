import csv
import io
import json
import re
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import closing
from html import unescape
from http.client import HTTPConnection
from urllib.parse import urlencode, urlsplit

import pytest

import anefw
from helpers import AMPLE_SECONDS, PROGRAMS, cli, cli_process, rows, write

pytest.importorskip("datasette")

NAMES = ["<script>alert(1)</script>", "=1+1", "'; --", "\x1b[2J"]
HIGH = 0xFFFFFE0007004001
PLUGIN = f"""
    from dataclasses import dataclass

    import anefw

    @dataclass(frozen=True, kw_only=True)
    class Mark(anefw.Finding):
        view = "marks"

        name: str
        place: anefw.Address
        data: bytes
        offset: anefw.Hex

    ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)"

    class Marks(anefw.Analyzer):
        name = "marks"
        produces = (Mark,)
        views = {{
            "numbers": ENDLESS + " SELECT i FROM n LIMIT 2500",
            "stalling": ENDLESS + " SELECT i FROM n WHERE i <= 1500",
        }}

        def accepts(self, image):
            return image.format == "hwx"

        def analyze(self, image, context):
            for number, name in enumerate({NAMES!r}):
                yield Mark(name=name, place={HIGH} + number, data=b"\\x01\\xff", offset=16 * number,
                           evidence="observed")

    @anefw.hookimpl
    def anefw_analyzers():
        return [Marks()]
"""


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    folder = tmp_path_factory.mktemp("serve")
    plugins = write(folder / "plugins/marks.py", PLUGIN).parent
    # Away from its manifest the stream counts as real, as some queries ask.
    inputs = [PROGRAMS / "gated_conv.hwx", shutil.copy(PROGRAMS / "difference.td", folder)]
    path = folder / "<b> odd?#%20.db"
    assert (
        anefw.analyze(
            inputs,
            db=path,
            generation="h16",
            only=["decode", "cost", "marks"],
            environment=anefw.Environment([plugins]),
        ).errors
        == []
    )
    removed = write(folder / "old/rectify.hwx", (PROGRAMS / "rectify.hwx").read_bytes())
    anefw.analyze(removed.parent, db=path, only="decode")
    removed.unlink()
    anefw.analyze(removed.parent, db=path, only="decode")
    return path


@pytest.fixture(scope="module")
def address(db):
    before = db.read_bytes()
    arguments = ("serve", "--db", db, "--port", 0, "--timeout", 77)
    with cli_process(*arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as server:
        try:
            yield urlsplit(server.stdout.readline().strip())
        finally:
            server.send_signal(signal.SIGINT)
            output, remarks = server.communicate()
    assert (server.returncode, output, remarks.splitlines()[1:]) == (0, "", [])
    assert db.read_bytes() == before


@pytest.fixture
def get(address):
    def get(path, status=200, headers=None, **parameters):
        with closing(HTTPConnection(address.hostname, address.port)) as connection:
            connection.request("GET", f"{path}?{urlencode(parameters)}", headers=headers or {})
            response = connection.getresponse()
            text = response.read().decode()
        assert response.status == status, text
        return text

    return get


def objects(get, page, /, **parameters):
    return json.loads(get(f"/kb{page}.json", _shape="array", **parameters))


def cells(page, column):
    return [unescape(text) for text in re.findall(rf'<td class="col-{column}\b[^>]*>([^<]*)</td>', page)]


def test_a_named_query_gives_its_rows_over_http(get):
    expressions = [row["expression"] for row in objects(get, "/explain", file="gated")]
    assert expressions == [
        "scratch[0] = (a + b) * 0.5",
        "scratch[0x200] = relu(conv(scratch[0], constants[0], channels=4->2))",
        "y = scratch[0x200] * gate",
    ]


def test_parameters_are_optional_and_take_any_name_of_a_chip(get):
    assert len(objects(get, "/explain")) == len(objects(get, "/explain", file="")) == 4
    assert [(row["generation"], row["tasks"]) for row in objects(get, "/coverage", generation="M4")] == [("h16", 1)]
    assert objects(get, "/coverage", generation="m1") == []
    assert "unknown chip or generation" in get("/kb/coverage", 400, generation="z80")


def test_every_link_of_the_front_page_answers(get, db):
    page = get("/kb")
    links = re.findall(r'<dt><a href="/kb/([^"]+)"', page)
    views = {name for (name,) in rows(db, "SELECT name FROM sqlite_master WHERE type = 'view'")}
    assert set(links) > views
    assert len(set(links)) == len(views) + len(json.loads(cli("query", "--format", "json").stdout))
    for link in links:
        get(f"/kb/{link}.json", _size=1, _nocount=1)
    assert "&lt;b&gt; odd?#%20.db" in page


def test_columns_are_described_and_private_tables_hidden(get):
    assert "<dt>writes</dt><dd>How many register writes it has.</dd>" in get("/kb/tasks")
    assert json.loads(get("/kb.json"))["tables"] == []
    get("/kb/_runs", 404)


def test_addresses_are_unsigned_and_pages_show_them_in_hex(get):
    assert cells(get("/kb/marks"), "place")[0] == "0xfffffe0007004001"
    assert cells(get("/kb", sql="SELECT place FROM marks"), "place")[0] == "0xfffffe0007004001"
    assert ">0xfffffe0007004001</a>" in get("/kb/marks", _facet="place")
    assert objects(get, "/marks")[0]["place"] == HIGH
    assert objects(get, "", sql="SELECT name FROM marks WHERE place = :at", at=hex(HIGH + 1)) == [{"name": "=1+1"}]


@pytest.mark.parametrize(
    ("filters", "wanted"),
    [
        ({"place": hex(HIGH + 1)}, [1]),
        ({"place": HIGH + 1}, [1]),
        ({"place__not": hex(HIGH)}, [1, 2, 3]),
        ({"place__gt": hex(HIGH + 1)}, [2, 3]),
        ({"place__gte": "0x1000"}, [0, 1, 2, 3]),
        ({"place__lt": "0x1000"}, []),
        ({"place__in": f"{HIGH:#x},{HIGH + 3:#x}"}, [0, 3]),
        ({"offset": "0x20"}, [2]),
        ({"offset__gt": "0x10"}, [2, 3]),
        ({"offset": " 0X020 "}, [2]),
        ({"offset__contains": "0x2"}, [2]),
        ({"offset__contains": "32"}, []),
        ({"offset__notlike": "0x_0"}, [0]),
        ({"offset__notin": "0x10, 32"}, [0, 3]),
        ({"place__endswith": "4002 "}, [1]),
        ({"place__startswith": "0xFFFFFE"}, [0, 1, 2, 3]),
        ({"data": "01 FF"}, [0, 1, 2, 3]),
        ({"file_name": "gated_conv.hwx", "offset": 0}, [0]),
        ({"name": "'; --"}, [2]),
        ({"name__like": "1"}, []),
    ],
)
def test_filters_take_numbers_as_they_are_shown(get, filters, wanted):
    assert [row["name"] for row in objects(get, "/marks", **filters)] == [NAMES[number] for number in wanted]


def test_filters_work_on_columns_that_a_view_computes(get):
    assert [row["generation"] for row in objects(get, "/field_values", value=256, role="input.width")] == ["h16"]


def test_filters_take_any_name_of_a_chip(get):
    assert {row["generation"] for row in objects(get, "/tasks", generation="M4")} == {"h16"}
    assert {row["generation"] for row in objects(get, "/tasks", generation__in="t8103,m4")} == {"h13", "h16"}
    assert objects(get, "/tasks", generation="toy9") == []


def test_a_list_is_searched_for_a_number_in_hex(get):
    assert (
        objects(get, "/tensors", strides__arraycontains="0x40")
        == objects(get, "/tensors", strides__arraycontains=64)
        != []
    )


@pytest.mark.parametrize("sql", ["selec <b> from marks", "select * frm marks", "select nothing from marks"])
def test_an_error_keeps_the_query(get, sql):
    assert sql in [
        unescape(text) for text in re.findall(r"<textarea[^>]*>([^<]*)</textarea>", get("/kb", 400, sql=sql))
    ]


@pytest.fixture
def page(browser):
    with closing(browser.new_page()) as page:
        page.set_default_timeout(1000 * AMPLE_SECONDS)
        yield page


def downloaded_lines(page):
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()
    return download.value.path().read_text().splitlines()


def submit_filter(page, column, operator, value):
    page.locator("select[name=_filter_column]").select_option(column)
    page.locator("select[name=_filter_op]").select_option(operator)
    page.locator("input[name=_filter_value]").fill(value)
    with page.expect_navigation():
        page.get_by_role("button", name="Apply").click()


@pytest.mark.slow
def test_a_csv_from_a_second_page_has_every_row_in_chromium(address, page):
    page.goto(address.geturl() + "/numbers?i__gt=100")
    page.get_by_role("link", name="Next page").click()
    page.wait_for_url("**_next=*")
    assert downloaded_lines(page) == ["i", *map(str, range(101, 2501))]


@pytest.mark.slow
def test_a_csv_that_times_out_after_its_first_rows_is_an_error_in_chromium(address, page):
    page.goto(address.geturl() + "/stalling?_nocount=1&_timelimit=300")
    with page.expect_response("**/stalling.csv*") as response:
        page.get_by_role("link", name="CSV").click()
    assert response.value.status == 400
    page.get_by_text("There is no CSV: the query took too long").wait_for()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("view", "column", "operator", "value", "shown"),
    [
        ("marks", "offset", "contains", "0x2", "0x20"),
        ("marks", "offset", "exact", " 0x10 ", "0x10"),
        ("tasks", "generation", "exact", "m4", "h16"),
        ("program_costs", "chip", "exact", "m4", "M4"),
    ],
)
def test_a_filter_and_its_sql_give_what_is_shown_in_chromium(address, page, view, column, operator, value, shown):
    page.goto(f"{address.geturl()}/{view}")
    submit_filter(page, column, operator, value)
    assert page.locator(f"td.col-{column}").all_inner_texts() == [shown]
    assert page.locator("td.col-file_name").inner_text() in ("gated_conv.hwx", "difference.td")
    with page.expect_navigation():
        page.get_by_role("link", name="View and edit SQL").click()
    assert page.locator(f"td.col-{column}").all_inner_texts() == [shown]
    assert page.locator(".message-warning").count() == 0


def test_a_name_that_a_column_does_not_hold_gets_a_hint(get):
    def hints(path, **parameters):
        return [unescape(text) for text in re.findall(r'"message-warning">(.*?)</p>', get(path, **parameters))]

    assert "For 'm4', generation holds 'h16'" in hints("/kb", sql="SELECT * FROM tasks WHERE generation = 'm4'")[0]
    assert "chip holds 'M4'" in hints("/kb", sql="SELECT * FROM program_costs WHERE chip IN (:name)", name="m4")[0]
    assert hints("/kb", sql="SELECT * FROM tasks WHERE generation IN ('h16', :generation)", generation="m1") == []
    assert "which names chip holds" in hints("/kb/program_costs", chip="M4 Max")[0]


@pytest.mark.slow
def test_a_csv_and_a_hex_facet_in_chromium(address, page):
    page.goto(address.geturl() + "/marks?_facet=offset")
    with page.expect_navigation():
        page.locator(".facet-info").get_by_role("link", name="0x20").click()
    assert page.locator("td.col-offset").all_inner_texts() == ["0x20"]
    counting = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2500) SELECT i FROM n"
    page.goto(f"{address.geturl()}?{urlencode({'sql': counting})}")
    assert len(downloaded_lines(page)) == 1 + 2500


def test_hostile_names_stay_text(get):
    page = get("/kb/marks")
    assert "<script>alert" not in page
    assert cells(page, "name") == [*NAMES[:3], r"\x1b[2J"]
    assert [row["name"] for row in objects(get, "/marks")] == NAMES
    for text in (get("/kb/marks.csv", _stream="on"), get("/kb.csv", sql="SELECT * FROM marks")):
        table = list(csv.DictReader(io.StringIO(text)))
        assert [row["name"] for row in table] == [NAMES[0], "'=1+1", "'; --", r"\x1b[2J"]
        assert (table[0]["place"], table[0]["data"]) == (str(HIGH), "01ff")


def test_a_csv_is_whole_or_an_error(get):
    counting = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2500) SELECT i FROM n"
    assert len(get("/kb.csv", sql=counting).splitlines()) == 1 + 2500
    assert len(get("/kb/marks.csv", _size=1).splitlines()) == 1 + len(NAMES)
    assert "unknown chip or generation" in get("/kb/coverage.csv", 400, generation="z80")


def test_queries_only_read_and_have_a_time_limit(get):
    get("/kb.json", 400, sql="DELETE FROM _runs")
    assert "not authorized" in get("/kb.json", 400, sql="WITH x AS (SELECT 1) DELETE FROM _runs")
    endless = "WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n"
    assert "took too long" in get("/kb", 400, sql=endless, _timelimit=10)
    assert json.loads(get("/-/settings.json"))["sql_time_limit_ms"] == 77_000


def test_it_answers_only_on_loopback_and_by_its_own_name(get, address):
    assert address.hostname == "127.0.0.1"
    get("/kb", headers={"Host": f"localhost:{address.port}"})
    assert "gated" not in get("/kb/images", 403, headers={"Host": "elsewhere.example"})


def test_a_busy_port_and_a_bad_file_are_explained(db, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"port {port}: Address already in use" in cli("serve", "--db", db, "--port", port, code=1).stderr
    assert "no such knowledge base" in cli("serve", "--db", tmp_path / "absent.db", code=2).stderr
    assert "not a database" in cli("serve", "--db", write(tmp_path / "text.db", "words " * 50), code=1).stderr


def test_the_missing_extra_is_named(db, monkeypatch):
    monkeypatch.setitem(sys.modules, "datasette", None)
    assert "`serve` extra" in cli("serve", "--db", db, code=2).stderr


def test_named_queries_leave_out_gone_images_and_views_keep_them(get):
    assert {row["path"].rpartition("/")[2] for row in objects(get, "/explain")} == {"gated_conv.hwx", "difference.td"}
    assert len(objects(get, "/images", gone=1)) == 1
