"""Build manuals, and read their pages."""

import json
import shutil
from collections import Counter
from html.parser import HTMLParser

from markdown_it import MarkdownIt

import anefw
import anefw_report
from helpers import PROGRAMS, ROOT, write

HOSTILE = (
    "<script>alert(1)</script>",
    "*/ **b** `c` a|b \\ [l](x) <b>&amp;",
    "=1+1",
    "'; --\"><iframe>",
    "\x1b[31mred",
)


def build_site(folder, paths, environment=None, **settings):
    folder.mkdir(exist_ok=True)
    anefw.analyze(paths, db=folder / "kb.db", environment=environment, **settings)
    return anefw_report.report(folder / "site", db=folder / "kb.db", environment=environment).parent


def file_name(name):
    return name.replace("/", "").replace("\\ ", "") + ".td"


def build_hostile(folder):
    """Real-looking samples whose files, tensors and symbols have hostile names, with a spec whose texts are so too."""
    entries = []
    for number, name in enumerate(HOSTILE):
        file = file_name(name)
        write(folder / "in" / file, (PROGRAMS / "difference.td").read_bytes())
        tensors = [
            {"name": own, "slot": slot, "direction": direction, "shape": [1, 8, 4, 256]}
            for own, slot, direction in ((name, 6, "in"), (f"b{number}", 8, "in"), ("y", 7, "out"))
        ]
        entries.append({"file": file, "generation": "h16", "tensors": tensors})
    write(folder / "in/manifest.yaml", json.dumps({"images": entries}))
    driver = (ROOT / "corpus/drivers/toy_engine.ko").read_bytes()
    write(folder / "in/<script>.ko", driver.replace(b"toy_clear_slots", b"<script>*/=1+1\0"))
    shutil.copy(PROGRAMS / "gated_conv.hwx", folder / "in")
    blocks = {"common": {"registers": {"input_width": {"doc": HOSTILE[0], "fields": {"width": {"doc": HOSTILE[1]}}}}}}
    write(folder / "specs/h16.yaml", json.dumps({"generation": "h16", "extends": "h16", "blocks": blocks}))
    return build_site(folder, folder / "in", anefw.Environment(spec_dirs=folder / "specs"), skip=["emulate"])


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.ids, self.links = Counter(), set(), []
        self.tables, self.headings, self.tips = [], [], []
        self.text, self._start = "", 0
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.tags[tag] += "for-phone" not in attributes.get("class", "")
        self.ids |= {attributes.get("id")} - {None}
        self.links += [attributes[name] for name in ("href", "src") if attributes.get(name, "data:,") != "data:,"]
        self.text += " " * (tag in ("br", "div"))
        if tag == "table":
            self.tables.append([])
        elif tag == "tr":
            self.tables[-1].append([])
        elif tag in ("td", "th", "h1", "h2", "h3", "title"):
            self._start = len(self.text)

    def handle_endtag(self, tag):
        if tag in ("td", "th"):
            self.tables[-1][-1].append(self._last_text())
        elif tag in ("h1", "h2", "h3", "title"):
            (self.tips if tag == "title" else self.headings).append(self._last_text())

    def handle_data(self, data):
        self.text += data

    def _last_text(self):
        return " ".join(self.text[self._start :].split())


def pages(folder):
    """By path without the suffix. Markdown is read as GitHub's is."""
    render = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render
    suffix, convert = (".md", render) if folder.name == "markdown" else (".html", str)
    paths = sorted(folder.rglob(f"*{suffix}"))
    return {str(path.relative_to(folder).with_suffix("")): Parsed(convert(path.read_text())) for path in paths}


def one_page(site, pattern):
    (path,) = site.glob(f"{pattern}.html")
    return Parsed(path.read_text())
