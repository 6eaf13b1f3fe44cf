"""Judge each page and each mapping by all the code that it reaches.

U-Boot keeps its load address in a global, as a driver keeps a base. But the functions that it reaches compare strings
there and load pairs of words, so it is RAM, and none of them touches a register.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable

from anefw.code import is_error_result
from anefw_symbolic.mmio.origins import Origins
from anefw_symbolic.mmio.shape import REGISTER_WIDTH, looks_like_registers
from anefw_symbolic.mmio.trails import Source
from anefw_symbolic.mmio.uses import Use

# A mailbox may have a buffer beside its registers, so one use as memory outweighs only this many accesses.
_WORDS_PER_USE_AS_MEMORY = 8
# A device tree is read in words, but many functions scan its strings and hardly any write. Fuses have one or two.
_FEWEST_PARSERS = 4


class Sources:
    def __init__(self, uses: Iterable[Use], origins: Origins) -> None:
        reached: dict[Source, list[Use]] = defaultdict(list)
        for use in uses:
            if use.sites or use.pointer.is_memory:
                for source in origins.sources(use.origin):
                    if source.is_device:
                        reached[source].append(use)
        self._ram = {source for source, own in reached.items() if _is_ram(own)}
        self._shaped = {source for source, own in reached.items() if looks_like_registers(own)}
        self._odd_widths = {source for source, own in reached.items() if not _is_wordwise(own)}
        as_devices = Counter(source.mapper for source in reached.keys() - self._odd_widths - self._ram)
        in_ram = Counter(source.mapper for source in self._ram)
        self._device_mappers = {mapper for mapper in as_devices if as_devices[mapper] > in_ram[mapper]}
        """The functions that map more devices than RAM. Their other mappings need no shape of their own."""

    def is_ram(self, source: Source) -> bool:
        return source in self._ram

    def is_device(self, source: Source, *, is_sole: bool) -> bool:
        """`is_sole` says that the pointer in question has only devices for sources. If not, more is asked."""
        if not source.is_device or source in self._ram:
            return False
        if source.kind == "ioremap" or (source.kind == "absolute" and is_sole and not _may_be_error(source)):
            return True
        if is_sole and (source.kind == "mapped" or source.mapper in self._device_mappers):
            return source not in self._odd_widths
        return source in self._shaped


def _may_be_error(source: Source) -> bool:
    return source.origin is not None and is_error_result(source.origin.address or 0)


def _is_ram(uses: list[Use]) -> bool:
    as_memory = sum(use.pointer.is_memory or use.scans_bytes for use in uses)
    writes = sum(site.is_write for use in uses for site in use.sites)
    is_parsed = as_memory >= _FEWEST_PARSERS and as_memory > writes
    return is_parsed or _words(uses) < _WORDS_PER_USE_AS_MEMORY * as_memory


def _is_wordwise(uses: list[Use]) -> bool:
    return 2 * _words(uses) >= sum(len(use.sites) for use in uses)


def _words(uses: list[Use]) -> int:
    return sum(site.width == REGISTER_WIDTH for use in uses for site in use.sites)
