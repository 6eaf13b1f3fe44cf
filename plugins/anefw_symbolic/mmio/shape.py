"""Recognise a device with no hint but the way its pointer is used."""

from collections.abc import Iterable, Sequence

from anefw_symbolic.mmio.survey import Use

_MIN_WORDS = 3
_WORDS_PER_NARROW_ACCESS = 8
_BEYOND_MOST_STRUCTURES = 0x1000


def has_device_shape(use: Use, namesakes: Iterable[Sequence[Use]]) -> bool:
    """`namesakes` are ever wider groups of uses that may be of the same pointer."""
    if not use.sites:
        return False
    if _is_striking([use]) and _looks_like_registers([use]):
        return True
    for others in namesakes:
        memory = [other.function for other in others if other.is_memory]
        if not memory and _looks_like_registers(others):
            return True
        if memory:
            # Another structure has a field at this offset. Only the functions before its next use count.
            below = max((address for address in memory if address < use.function), default=-1)
            above = min((address for address in memory if address > use.function), default=1 << 64)
            run = [other for other in others if below < other.function < above and not other.is_memory]
            return _is_striking(run) and _looks_like_registers(run)
    return False


def _looks_like_registers(uses: Sequence[Use]) -> bool:
    """Whether they access mostly 32-bit words, at several offsets, and write some."""
    # A sum of two pointers may have been read the wrong way round.
    sites = [site for use in uses for site in use.sites if all(t.base == t.pointer for t in site.targets)]
    offsets = {(target.offset, target.table) for site in sites for target in site.targets}
    words = [site for site in sites if site.width == 4]
    narrow = sum(site.width < 4 for site in sites)
    return (
        len(words) >= max(_MIN_WORDS, len(sites) / 2, _WORDS_PER_NARROW_ACCESS * narrow)
        and len(offsets) > 1
        and any(site.is_write for site in words)
    )


def _is_striking(uses: Sequence[Use]) -> bool:
    """Whether something in them is rare in plain memory: a spin, an overwritten store, or only far offsets."""
    return any(
        use.pointer.is_volatile
        or (
            len(use.sites) > 1
            and all(
                site.width == 4 and (target.offset or 0) >= _BEYOND_MOST_STRUCTURES
                for site in use.sites
                for target in site.targets
            )
        )
        for use in uses
    )
