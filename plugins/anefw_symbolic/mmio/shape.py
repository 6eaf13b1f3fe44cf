"""Recognise a device with no hint but the way its pointer is used."""

from collections.abc import Callable, Iterable, Sequence

from anefw_symbolic.mmio.trails import POINTER_SIZE
from anefw_symbolic.mmio.uses import Use

REGISTER_WIDTH = 4
_MIN_WORDS = 3
_WORDS_PER_NARROW_ACCESS = 8
_BEYOND_MOST_STRUCTURES = 0x1000


def is_volatile_device(use: Use, namesakes: Iterable[Sequence[Use]]) -> bool:
    """Whether it has a device's shape, and is used as a compiler would not leave plain memory."""
    # Linux's `list_del` stores two pointers, through a member that lies where another structure keeps a base.
    moves_only_pointers = all(site.width == POINTER_SIZE for site in use.sites)
    groups = () if moves_only_pointers else ([use], *_companies(use, namesakes))
    return any(_is_volatile(group) and looks_like_registers(group) for group in groups)


def has_device_shape(use: Use, namesakes: Iterable[Sequence[Use]]) -> bool:
    """`namesakes` are ever wider groups of uses that may be of the same pointer."""
    if not use.sites:
        return False
    if _has_far_offsets([use]) and looks_like_registers([use]):
        return True
    return any(map(looks_like_registers, _companies(use, namesakes, _has_far_offsets)))


def _companies(
    use: Use, namesakes: Iterable[Sequence[Use]], is_striking: Callable[[Sequence[Use]], bool] | None = None
) -> Iterable[Sequence[Use]]:
    """The groups with no use as memory among them."""
    for others in namesakes:
        memory = [other.function for other in others if other.is_memory]
        if not memory:
            yield others
            continue
        # Another structure has a member at this offset. Only the functions before its next use count.
        below = max((address for address in memory if address < use.function), default=-1)
        above = min((address for address in memory if address > use.function), default=1 << 64)
        run = [other for other in others if below < other.function < above and not other.is_memory]
        if is_striking is None or is_striking(run):
            yield run
        return


def looks_like_registers(uses: Sequence[Use]) -> bool:
    """Whether they access mostly 32-bit words, at several offsets, and write some."""
    # A sum of two pointers may have been read the wrong way round.
    sites = [site for use in uses for site in use.sites if not any(target.added for target in site.targets)]
    offsets = {(target.offset, target.table) for site in sites for target in site.targets}
    words = [site for site in sites if site.width == REGISTER_WIDTH]
    narrow = sum(site.width < REGISTER_WIDTH for site in sites)
    return (
        len(words) >= max(_MIN_WORDS, len(sites) / 2, _WORDS_PER_NARROW_ACCESS * narrow)
        and len(offsets) > 1
        and any(site.is_write for site in words)
    )


def _is_volatile(uses: Sequence[Use]) -> bool:
    return any(use.pointer.is_volatile for use in uses)


def _has_far_offsets(uses: Sequence[Use]) -> bool:
    """Whether one of them reaches only words that lie further in than most structures are long."""
    return any(
        len(use.sites) > 1
        and all(
            site.width == REGISTER_WIDTH and (target.offset or 0) >= _BEYOND_MOST_STRUCTURES
            for site in use.sites
            for target in site.targets
        )
        for use in uses
    )
