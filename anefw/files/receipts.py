"""Tell anefw's own work from the user's, by the hash of what it last wrote at each path.

These receipts lie in the user's state folder, so that outputs need no mark and their folders no extra file.
"""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from anefw.errors import UsageError
from anefw.running import how_to_force

_NO_HOME = (OSError, RuntimeError)
"""What a read-only home raises, and an account that has none."""


def require_own(key: Path, digest: str, name: object) -> None:
    """Raise `UsageError`, which calls it `name`, unless this is what anefw last wrote there."""
    receipt = None
    with suppress(*_NO_HOME):
        receipt = _receipt(key).read_text(encoding="ascii", errors="replace")
    if receipt != digest:
        cause = "was changed after anefw wrote it" if receipt else "exists, and anefw has no record of writing it"
        raise UsageError(f"{name} {cause}; write elsewhere, or replace it with {how_to_force()}")


def keep_receipt(key: Path, digest: str | None) -> None:
    """`None` drops it. The file is written already, so a receipt that cannot be kept is no failure."""
    with suppress(*_NO_HOME):
        receipt = _receipt(key)
        if digest is None:
            receipt.unlink()
        else:
            receipt.parent.mkdir(parents=True, exist_ok=True)
            receipt.write_text(digest, encoding="ascii")


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _receipt(key: Path) -> Path:
    state = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state"
    return Path(state, "anefw", "written", hashlib.sha256(os.fsencode(key)).hexdigest())
