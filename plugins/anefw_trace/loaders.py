"""Recognise logs. They have no signature, and their first line of interest may follow a long boot."""

import re

from anefw import Image, Loader, Source
from anefw.spec import Specs
from anefw_trace.lines import open_log

_SEARCHED_CHARACTERS = 16 << 20
_NEVER_IN_TEXT = re.compile("[\x00-\x06\x0e-\x1a\ufffd]")
_HEAD_CHARACTERS = 64
_MOST_STRAY_BYTES = 2
"""A serial line leaves a stray byte now and then, but an archive's header has them close together."""


def _is_text_with(pattern: str, source: Source) -> bool:
    is_text = len(_NEVER_IN_TEXT.findall(open_log(source.data).read(_HEAD_CHARACTERS))) <= _MOST_STRAY_BYTES
    return is_text and bool(re.search(pattern, open_log(source.data).read(_SEARCHED_CHARACTERS)))


class MmioLogLoader(Loader):
    format = "m1n1-log"

    def probe(self, source: Source, specs: Specs) -> bool:
        return _is_text_with(r"MMIO:\s+[RW]\.\d", source)

    def load(self, source: Source, specs: Specs) -> Image:
        from anefw_trace.images import MmioLog

        return MmioLog.of(source, self.format)


class PowerLogLoader(Loader):
    format = "powermetrics"

    def probe(self, source: Source, specs: Specs) -> bool:
        return _is_text_with(r"\*\*\*\sSampled\ssystem\sactivity\s\(|ANE\sPower:\s+\d|<key>ane_power</key>", source)

    def load(self, source: Source, specs: Specs) -> Image:
        from anefw_trace.images import PowerLog

        return PowerLog.of(source, self.format)
