"""The one way to write a file: whole or not at all, and never over an input or over the user's own work."""

import fcntl
import os
import shutil
import signal
import sys
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, Protocol

from anefw.errors import AnefwError, UsageError, describe_failure
from anefw.files.receipts import file_digest, keep_receipt, require_own
from anefw.running import is_forced, is_input

Content = bytes | str | Iterable[str] | Callable[[BinaryIO], object]

DRAFT_PREFIX = ".anefw-draft-"
_ENDING = (signal.SIGTERM, signal.SIGHUP)


class Edit(Protocol):
    """A change to a file that is the user's, and that loses nothing of it."""

    def edited_text(self) -> str: ...


@dataclass
class Batch:
    """Changes that take effect together. Each is under the real path of its file."""

    drafts: dict[Path, Path | None] = field(default_factory=dict)
    """The file that takes its place, or `None` to remove it."""
    edits: dict[Path, Edit] = field(default_factory=dict)
    receipts: dict[Path, str | None] = field(default_factory=dict)
    cleanup: ExitStack = field(default_factory=ExitStack)


_batch: ContextVar[Batch | None] = ContextVar("batch", default=None)


def write_file(
    path: Path | str, content: Content, *, force: bool = False, is_copy: bool = False, parents: bool = False
) -> None:
    """Write bytes, text (whole or in pieces, as UTF-8), or what a function writes to the open file that it is given.

    A failure leaves the old file as it was. Raise `UsageError` rather than replace one of the running command's
    inputs or, unless `force` is set, a file that anefw did not write or that has changed since.
    A copy of someone else's file never counts as written by anefw. With `parents`, missing folders are made.
    """
    path = Path(path)
    with _naming(path), writing_together() as batch:
        if parents:
            path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists() and not path.is_file():
            # A pipe or a device cannot be renamed over, and holds nothing to lose. Nor can a writer seek in it.
            with tempfile.TemporaryFile() as whole, path.open("wb") as file:
                _fill(whole, content)
                whole.seek(0)
                shutil.copyfileobj(whole, file)
            return
        refuse_loss(path, force=force)
        target = real_path(path)
        if batch.drafts.get(target):
            raise UsageError(f"{path} would be written twice; give each output a name of its own")
        draft = _draft(batch, target, content)
        refuse_loss(path, force=force)  # Making the content may have read the file, or taken long.
        batch.receipts[target] = None if is_copy else file_digest(draft)


def remove_file(path: Path, *, force: bool = False) -> None:
    """Remove an earlier output, if it is there, by the same rule as `write_file`."""
    with _naming(path), writing_together() as batch:
        if path.is_file() and not path.is_symlink():
            refuse_loss(path, force=force)
            batch.drafts[real_path(path)] = None
            batch.receipts[real_path(path)] = None


def refuse_loss(path: Path, *, force: bool = False) -> None:
    """Raise `UsageError` if the file is there and may not be replaced."""
    if not path.is_file():
        return
    if is_input(path):
        raise UsageError(f"{path} is an input; name another file")
    if path.stat().st_size and not (force or is_forced()):
        require_own(real_path(path), file_digest(path), path)


@contextmanager
def writing_together() -> Iterator[Batch]:
    """The files that are written within appear at the end. If one fails or is refused, none does."""
    if outer := _batch.get():
        yield outer
        return
    batch = Batch()
    with _handling(_ENDING, lambda number: sys.exit(128 + number)), batch.cleanup:
        batch.cleanup.callback(_batch.reset, _batch.set(batch))
        yield batch
        _draft_edits(batch)
        postponed: list[int] = []
        with _handling((signal.SIGINT, *_ENDING), postponed.append, is_always=True):
            _rename_all(batch)
            for key, digest in batch.receipts.items():
                keep_receipt(key, digest)
        for number in postponed:
            signal.raise_signal(number)


@contextmanager
def _handling(numbers: Iterable[int], handle: Callable[[int], object], is_always: bool = False) -> Iterator[None]:
    """Take over signals that would end the process at once or, with `is_always`, whatever they would do."""
    with ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():
            for number in numbers:
                handler = signal.getsignal(number)
                if handler is signal.SIG_DFL or (is_always and handler is not None):
                    restore.callback(signal.signal, number, handler)
                    signal.signal(number, lambda caught, _: handle(caught))
        yield


def real_path(path: Path) -> Path:
    with suppress(FileNotFoundError):
        path.stat()  # For the error of a loop of links, which `realpath` does not raise.
    return Path(os.path.realpath(path))


def _draft(batch: Batch, target: Path, content: Content) -> Path:
    draft = _spare_name(batch, target)
    with draft.open("xb") as file:
        _fill(file, content)
    if target.exists():
        target.open("r+b").close()  # A rename would pass over a file's write protection.
        shutil.copymode(target, draft)
    batch.drafts[target] = draft
    return draft


def _draft_edits(batch: Batch) -> None:
    """Their folders stay locked to the end, so that commands that run side by side keep each other's edits."""
    for folder in sorted({target.parent for target in batch.edits}):
        with _naming(folder):
            descriptor = os.open(folder, os.O_RDONLY)
            batch.cleanup.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
    for target, edit in batch.edits.items():
        with _naming(target):
            _draft(batch, target, edit.edited_text())


def _rename_all(batch: Batch) -> None:
    """Where there are several, each old file is set aside first, so that a failure can put it back."""
    with ExitStack() as undo:
        for target, draft in batch.drafts.items():
            with _naming(target):
                if not target.exists():
                    undo.callback(target.unlink, missing_ok=True)
                elif len(batch.drafts) > 1 or draft is None:
                    aside = target.replace(_spare_name(batch, target))
                    undo.callback(aside.replace, target)
                if draft:
                    draft.replace(target)
        undo.pop_all()


def _spare_name(batch: Batch, beside: Path) -> Path:
    path = beside.with_name(DRAFT_PREFIX + os.urandom(6).hex())
    batch.cleanup.callback(_discard, path)
    return path


def _discard(path: Path) -> None:
    with suppress(OSError):
        path.unlink()


def _fill(file: BinaryIO, content: Content) -> None:
    if callable(content):
        content(file)
    elif isinstance(content, bytes | bytearray | memoryview):
        file.write(content)
    else:
        pieces = [content] if isinstance(content, str) else content
        file.writelines(piece.encode(errors="backslashreplace") for piece in pieces)


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    """Unlike `blaming`, this leaves alone the errors of whatever makes the content."""
    try:
        yield
    except OSError as error:
        failure = AnefwError(describe_failure(error))
        failure.path = str(path)
        raise failure from None
