"""Group plain addresses by page."""

from collections.abc import Iterable

from anefw import UsageError

DEFAULT_PAGE_SIZE = 4096


def check_page_size(page_size: int) -> None:
    if not 0 < page_size < 1 << 48:
        raise UsageError(f"{page_size} is no page size")


def group_by_page(addresses: Iterable[int], page_size: int = DEFAULT_PAGE_SIZE) -> dict[int, int]:
    """How many of the addresses fall in each page, by the page's first address, in order."""
    check_page_size(page_size)
    counts: dict[int, int] = {}
    for address in addresses:
        page = address - address % page_size
        counts[page] = counts.get(page, 0) + 1
    return dict(sorted(counts.items()))
