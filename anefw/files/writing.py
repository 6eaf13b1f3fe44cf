"""The one way to write a file: whole or not at all, and never over an input or over the user's own work.

To tell its own files from the user's, anefw keeps the hash of what it last wrote at each path. These receipts lie in
the user's state folder, so that outputs need no mark and their folders no extra file.
"""

import hashlib
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from anefw.errors import AnefwError, UsageError, describe_failure
from anefw.inputs import is_input

Content = bytes | str | Iterable[str] | Callable[[BinaryIO], object]

_HEAD_BYTES = 4096
"""Enough of a file's start to hold any signature, or a licence above a generated file's first words."""
_NO_HOME = (OSError, RuntimeError)
"""What a read-only home raises, and an account that has none."""


@dataclass(frozen=True)
class _Draft:
    file: Path
    target: Path
    needs_receipt: bool


_drafts: ContextVar[list[_Draft] | None] = ContextVar("drafts", default=None)


def write_file(path: Path | str, content: Content, *, kind: bytes | None = None, force: bool = False) -> None:
    """Write bytes, text (whole or in pieces, as UTF-8), or what a function writes to the open file that it is given.

    A failure leaves the old file as it was. Raise `UsageError` rather than replace one of the running command's
    inputs, or a file that anefw did not write or that was edited since.

    `kind` is a regular expression for the start of a file of the same format. Such a file is replaced whoever made it,
    unless it is text that anefw wrote and someone edited. Give none for a format that people write by hand.
    `force` is for a caller that knows by its own means that nothing is lost, such as one that edits the file.
    """
    path = Path(path)
    with _naming(path), writing_together():
        if path.exists() and not path.is_file():
            with path.open("wb") as file:  # A pipe or a device cannot be renamed over, and holds nothing to lose.
                _fill(file, content)
            return
        with suppress(FileNotFoundError):
            path.stat()  # For the error of a loop of links, which `realpath` does not raise.
        target = Path(os.path.realpath(path))
        draft = _Draft(target.with_name(f".anefw-{os.urandom(6).hex()}.part"), target, needs_receipt=not force)
        try:
            with draft.file.open("xb") as file:
                _fill(file, content)
            if target.exists():
                if not force:
                    _refuse_loss(path, draft, kind)
                target.open("r+b").close()  # A rename would pass over a file's write protection.
                shutil.copymode(target, draft.file)
        except BaseException:
            draft.file.unlink(missing_ok=True)
            raise
        drafts = _drafts.get()
        assert drafts is not None
        drafts.append(draft)


@contextmanager
def writing_together() -> Iterator[None]:
    """The files that are written within appear at the end. If one fails or is refused, none does."""
    if _drafts.get() is not None:
        yield
        return
    drafts: list[_Draft] = []
    token = _drafts.set(drafts)
    try:
        yield
        for draft in drafts:
            with _naming(draft.target):
                draft.file.replace(draft.target)
            if draft.needs_receipt:
                _keep_receipt(draft.target)
    finally:
        _drafts.reset(token)
        for draft in drafts:
            draft.file.unlink(missing_ok=True)


def _fill(file: BinaryIO, content: Content) -> None:
    if callable(content):
        content(file)
    elif isinstance(content, bytes | bytearray | memoryview):
        file.write(content)
    else:
        pieces = [content] if isinstance(content, str) else content
        file.writelines(piece.encode(errors="backslashreplace") for piece in pieces)


def _refuse_loss(path: Path, draft: _Draft, kind: bytes | None) -> None:
    if is_input(draft.target):
        raise UsageError(f"{path} is an input; name another file")
    with draft.target.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    is_alike = kind is not None and re.match(kind, head, re.DOTALL)
    is_binary = b"\0" in head
    if not head or (is_alike and is_binary):
        return
    receipt = _read_receipt(draft.target)
    if (is_alike and not receipt) or _digest(draft.target) in (receipt, _digest(draft.file)):
        return
    cause = "was changed after anefw wrote it" if receipt else "exists, and anefw has no record of writing it"
    raise UsageError(f"{path} {cause}; remove it, or write elsewhere")


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _receipt(target: Path) -> Path:
    state = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state"
    return Path(state, "anefw", "written", hashlib.sha256(os.fsencode(target)).hexdigest())


def _read_receipt(target: Path) -> str | None:
    with suppress(*_NO_HOME):
        return _receipt(target).read_text(encoding="ascii", errors="replace")
    return None


def _keep_receipt(target: Path) -> None:
    """The file is written already, so a receipt that cannot be kept is no failure."""
    with suppress(*_NO_HOME):
        receipt = _receipt(target)
        receipt.parent.mkdir(parents=True, exist_ok=True)
        receipt.write_text(_digest(target), encoding="ascii")


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    """Unlike `blaming`, this leaves alone the errors of whatever makes the content."""
    try:
        yield
    except OSError as error:
        failure = AnefwError(describe_failure(error))
        failure.path = str(path)
        raise failure from None
