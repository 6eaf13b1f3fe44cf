"""Pages as GitHub's Markdown, with each picture in an SVG file."""

import hashlib
import html
import re
from collections.abc import Iterable, Iterator, Sequence

from anefw.cli import printable
from anefw_report.site.blocks import (
    Code,
    Facts,
    Figure,
    Folded,
    Heading,
    HexDump,
    Lines,
    Link,
    Page,
    Paragraph,
    Quiet,
    Share,
    Table,
    Tag,
    Text,
    joined,
    number_text,
)
from anefw_report.site.render.common import asset, filled_columns, href, relative
from anefw_report.site.render.hex_dump import dump_lines

FOLDER = "markdown"

# Also what would start a list, a link, an emoji, mathematics or a template. An underscore inside a word is harmless.
_SPECIAL = re.compile(r"[\\`*\[\]#|~!$@{}]|(?<![a-zA-Z0-9])_|_(?![a-zA-Z0-9])|:(?=[/a-z_])|(?<=www)\.|^[-+=]")
_FIT_FOR_CODE = re.compile(r"[^`|\\{]+")


def markdown_files(page: Page, menu: Sequence[Link]) -> Iterator[tuple[str, str]]:
    def show(text: Text) -> str:
        return _inline(text, page.path)

    parts = [show(joined(menu, " · ")), f"# {show(page.title)}"]
    if page.parents:
        parts.append(show(["In ", joined(page.parents, " / ")]))
    for block in page.blocks:
        match block:
            case Heading():
                parts.append(f"{'#' * block.level} {_anchor(block.anchor)}{show(block.text)}")
            case Paragraph():
                parts.append(show(block.text))
            case Facts():
                given = [(name, value) for name, value in block.values.items() if value is not None]
                parts.append("\n".join(f"- **{show(name)}:** {show(value)}" for name, value in given))
            case Table():
                parts.append("\n".join(_table(block, page.path)))
            case HexDump():
                lines = (f"{line.label} {line.data.hex(' ')}".rstrip() for line in dump_lines(block.data))
                parts.append("\n".join(("```text", *lines, "```")))
            case Figure():
                picture = standalone_svg(block)
                name = f"figures/{hashlib.sha256(picture.encode()).hexdigest()[:16]}.svg"
                yield f"{FOLDER}/{name}", picture
                parts.append(f"![{show(block.title)}]({relative(name, page.path)})")
    yield f"{FOLDER}/{page.path}.md", "\n\n".join(parts) + "\n"


def standalone_svg(figure: Figure) -> str:
    size = f'width="{figure.width}" height="{figure.height}"'
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" class="figure" {size} viewBox="0 0 {figure.width} {figure.height}">\n'
        f'<style>{asset("figures.css")}</style>\n<rect class="paper" {size}/>\n{figure.shapes}\n</svg>\n'
    )


def _table(table: Table, page: str) -> Iterator[str]:
    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |"

    columns = filled_columns(table)
    yield line(_inline(table.columns[at], page) for at, _ in columns)
    yield line("--:" if is_numeric else "---" for _, is_numeric in columns)
    for number, row in enumerate(table.rows):
        first, *rest = (_inline(row[at], page) for at, _ in columns)
        yield line([_anchor(table.anchors[number] if table.anchors else "") + first, *rest])


def _anchor(name: str) -> str:
    return name and f'<a id="{name}"></a>'


def _inline(text: Text, page: str) -> str:
    match text:
        case None:
            return ""
        case str():
            return html.escape(_SPECIAL.sub(r"\\\g<0>", printable(text)), quote=False)
        case int() | float():
            return number_text(text)
        case list():
            return "".join(_inline(part, page) for part in text)
        case Lines():
            return "<br>".join(_inline(line, page) for line in text.lines if line)
        case Folded():
            return f"<details><summary>{_inline(text.summary, page)}</summary> {_inline(text.content, page)}</details>"
        case Code() if _FIT_FOR_CODE.fullmatch(printable(text.text)):
            return f"`{printable(text.text)}`"
    words = _inline(text.text, page)
    match text:
        case Code() | Quiet() | Share():
            return words
        case Tag():
            return f"*{words}*"
        case Link():
            return f"[{words}]({href(text, page, '.md')})"
