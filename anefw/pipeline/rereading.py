"""A file that is read again with less knowledge, such as a forgotten `--generation`, is read as it was before."""

from dataclasses import replace

from anefw.files.locator import Listing


def with_what_was_known(now: Listing, before: Listing) -> Listing:
    """Fill in what this batch does not say of a file. What it says anew still counts."""
    if now.in_doubt:
        return before
    has_lost_its_entry = before.hints.listed and not now.hints.listed
    listing = before if has_lost_its_entry else now
    named = now.hints if now.hints.generation else before.hints
    hints = replace(
        listing.hints,
        generation=named.generation,
        generation_source=named.generation_source,
        base=before.hints.base if now.hints.base is None else now.hints.base,
    )
    return listing._replace(hints=hints, notes=now.notes)


def says_as_much(now: Listing, before: Listing) -> bool:
    """Whether `now` has a part for each of `before`'s, so that it corrects it and loses nothing."""
    return all(new >= old for new, old in zip(_parts(now), _parts(before), strict=True))


def _parts(listing: Listing) -> tuple[int, ...]:
    hints = listing.hints
    return len(listing.constants), len(hints.buffers), len(hints.tensors), hints.base is not None
