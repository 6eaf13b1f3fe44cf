"""Pages as HTML, which needs no server and no network."""

import json
from collections.abc import Iterator, Sequence

import jinja2
from markupsafe import Markup, escape

from anefw import __version__
from anefw.cli import printable
from anefw_report.site.blocks import Code, Folded, Heading, Lines, Link, Page, Quiet, Share, Tag, Text, number_text
from anefw_report.site.render.common import asset, filled_columns, href, relative
from anefw_report.site.render.hex_dump import dump_lines


class HtmlSite:
    def __init__(self, menu: Sequence[Link]) -> None:
        jinja = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
        jinja.globals |= {"menu": menu, "version": __version__, "filled_columns": filled_columns, "dump": _dump}
        self._template = jinja.from_string(asset("page.html"))
        self._index: list[tuple[str, str, list[tuple[str, str, str, int]]]] = []

    def files(self, page: Page) -> Iterator[tuple[str, str]]:
        if page.hits:
            hits = [(printable(hit.name), printable(hit.detail), hit.anchor, hit.rank) for hit in page.hits]
            self._index.append((page.path, page.keywords, hits))
        text = self._template.render(
            page=page,
            root=relative("", page.path),
            contents=[block for block in page.blocks if isinstance(block, Heading) and block.level == 2],
            show=lambda text: Markup(_inline(text, page.path)),
        )
        yield f"{page.path}.html", text

    def assets(self) -> Iterator[tuple[str, str]]:
        """After the last page. The index is a script, since a page on disk may load scripts but not fetch data."""
        yield "assets/site.css", asset("figures.css") + asset("site.css")
        yield "assets/site.js", "\n".join(map(asset, ("site.js", "search.js", "tables.js")))
        yield "assets/search-index.js", f"window.searchIndex = {json.dumps(self._index, separators=(',', ':'))};\n"


def _dump(data: bytes) -> Markup:
    """The bytes that are not zero stand out."""
    lines = []
    for line in dump_lines(data):
        cells = (f"<mark>{byte:02x}</mark>" if byte else "00" for byte in line.data)
        lines.append(" ".join((line.label, *cells)))
    return Markup("\n".join(lines))


def _inline(text: Text, page: str) -> str:
    match text:
        case None:
            return ""
        case str():
            return str(escape(printable(text)))
        case int() | float():
            return number_text(text)
        case list():
            return "".join(_inline(part, page) for part in text)
        case Lines():
            return "".join(f"<div>{_inline(line, page)}</div>" for line in text.lines if line)
        case Folded():
            summary = _inline(text.summary, page)
            return f'<details class="more"><summary>{summary}</summary> {_inline(text.content, page)}</details>'
        case Share():
            return f'<span class="share"><meter value="{text.part / text.largest:.3f}"></meter>{text.text}</span>'
    words = _inline(text.text, page)
    match text:
        case Code():
            return f"<code>{words}</code>"
        case Quiet():
            return f'<span class="quiet">{words}</span>'
        case Tag():
            return f'<span class="tag {_inline(text.style, page)}">{words}</span>'
        case Link():
            return f'<a href="{href(text, page, ".html")}">{words}</a>'
