"""Recognise logs. They have no signature, and their first line of interest may follow a long boot."""

import re

from anefw import Image, Loader, Source
from anefw.spec import Specs

_SEARCHED_BYTES = 16 << 20
_NEVER_IN_TEXT = bytes([*range(7), *range(14, 27), *range(0xF8, 0x100)])


def _is_text_with(pattern: bytes, source: Source) -> bool:
    # A serial line leaves a stray byte now and then, but an archive's header has them close together.
    head = source.data[:64]
    is_text = len(head) - len(head.translate(None, _NEVER_IN_TEXT)) <= 2
    return is_text and bool(re.compile(pattern).search(source.data, 0, _SEARCHED_BYTES))


class MmioLogLoader(Loader):
    format = "m1n1-log"

    def probe(self, source: Source, specs: Specs) -> bool:
        return _is_text_with(rb"MMIO: +[RW]\.\d", source)

    def load(self, source: Source, specs: Specs) -> Image:
        from anefw_trace.images import MmioLog

        return MmioLog.of(source, self.format)


class PowerLogLoader(Loader):
    format = "powermetrics"

    def probe(self, source: Source, specs: Specs) -> bool:
        return any(_is_text_with(sign, source) for sign in (rb"\*\*\* Sampled system activity \(", rb"ANE Power: +\d"))

    def load(self, source: Source, specs: Specs) -> Image:
        from anefw_trace.images import PowerLog

        return PowerLog.of(source, self.format)
