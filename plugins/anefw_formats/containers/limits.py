"""How much a container may hold. An IPSW, the largest that is expected, is a few tens of GiB at most."""

from anefw import UnsupportedError

MOST_MEMBERS = 200_000
MOST_UNPACKED = 256 << 30
"""All the members of one container."""
MOST_IN_MEMORY = 1 << 30
"""One member that is read. A kernel collection unpacks to about a tenth of this."""
BULK = 64 << 20
"""A member larger than this is read only if a loader claims its first bytes."""
HEAD = 4096


def check_totals(members: int, unpacked: int) -> None:
    if members > MOST_MEMBERS:
        raise UnsupportedError(f"it holds more than the limit of {MOST_MEMBERS} members")
    if unpacked > MOST_UNPACKED:
        raise UnsupportedError(f"it unpacks to more than the limit of {MOST_UNPACKED >> 30} GiB")


def check_size(size: int, what: str) -> None:
    if size > MOST_IN_MEMORY:
        raise UnsupportedError(f"{what} unpacks to more than the limit of {MOST_IN_MEMORY >> 20} MiB for one member")
