"""The versions that an image states, in its strings and its headers."""

import re
from collections.abc import Iterable, Iterator

from anefw import CodeImage
from anefw_symbolic.inventory.findings import Version

_FORMS = {
    "rtkit": r"(RTKit(?:_\w+)?-\d+(?:\.\w+)*)",
    # Apple's build system names a project like AppleH11ANEInterface-9.511.3, with ~ and a build number or not.
    "build": r"(?:PROJECT:|\b(?=Apple)|\b(?=[\w.-]+~\d))(?!RTKit)([A-Za-z]\w+-\d+(?:\.\d+)*(?:~\d+)?)",
    "build-date": r"\b([A-Z][a-z]{2} [ \d]\d \d{4}\W{1,4}\d\d:\d\d:\d\d)",
    "darwin": r"^Darwin Kernel Version (\d[\d.]*)",
    "linux": r"^Linux version (\d\S*)",
    "vermagic": r"^vermagic=(.*\S)",
    "module": r"^(?:src)?version=(\S+)$",
    "u-boot": r"U-Boot (?:SPL )?(\d{4}\.\d\d\S*)",
}
_PATTERNS = {kind: re.compile(form) for kind, form in _FORMS.items()}
# Every form holds one of these, and few other strings do.
_HINT = re.compile(r"-\d|:\d\d|ersion[ =]|vermagic=|U-Boot ")
# These lie in sections that are not loaded.
_COMPILER = re.compile(rb"(?:GCC: \(|clang version \d)[ -~]{3,200}(?=\0)")
_VENDOR = re.compile(rb"(?:[A-Z][a-z]+ )?$")
_LONGEST = 400


def versions(image: CodeImage, strings: Iterable[tuple[int, str]]) -> Iterator[Version]:
    first: dict[tuple[str, str], int | None] = {}
    for address, text in strings:
        if not _HINT.search(text, 0, _LONGEST):
            continue
        for kind, pattern in _PATTERNS.items():
            if found := pattern.search(text, 0, _LONGEST):
                first.setdefault((kind, found[1]), address)
    data = image.source.data
    for banner in _COMPILER.finditer(data):
        vendor = _VENDOR.search(data[max(banner.start() - 16, 0) : banner.start()])
        first.setdefault(("compiler", ((vendor[0] if vendor else b"") + banner[0]).decode()), None)
    for kind in ("uuid", "source_version"):
        if stated := image.details.get(kind):
            first[kind.replace("_", "-"), str(stated)] = None
    for (kind, version), place in first.items():
        yield Version(kind=kind, version=version, address=place)
