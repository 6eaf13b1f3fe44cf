"""Carry each file and its members through loading and analysis, and account for it."""

import hashlib
import itertools
import json
import stat
import time
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from anefw.files.discovery import Passed
from anefw.files.locator import MAX_MEMBERS, MAX_NESTING, Listing, Locator
from anefw.kb.paths import files_not_seen, last_reading, superseded_readings
from anefw.kb.store import PathRow, RejectedRow, Store
from anefw.model.code import CodeImage
from anefw.model.images import UNKNOWN, Hints
from anefw.model.notes import Note
from anefw.pipeline.jobs import Failure, Loaded
from anefw.pipeline.rereading import says_as_much, with_what_was_known
from anefw.pipeline.runs import Finished, Runner, Waiting
from anefw.pipeline.summary import FileError, Summary
from anefw.text import storable

Work = Waiting[None]

# A file written in the same tick of the clock as it was stamped could change unnoticed.
_SETTLED_NANOSECONDS = 50_000_000


@dataclass
class _File:
    """A file on disk. It is finished when it and all its members are."""

    path: str
    stamp: str | None
    open: int = 1
    outcomes: Counter[str] = field(default_factory=Counter)


class Batch:
    def __init__(self, store: Store, runner: Runner, fingerprint: str | None) -> None:
        """`fingerprint` stands for the plugins, specs and options. Without one, no file is taken for unchanged."""
        self.summary = Summary()
        self.undecoded: Counter[str] = Counter()
        self.read_as_before: list[str] = []
        self.unused_notes: dict[str, list[Note]] = {}
        """By image."""
        self._store = store
        self._runner = runner
        self._fingerprint = fingerprint
        self._members: deque[Work] = deque()
        self._twins: dict[str, list[tuple[_File, str]]] = {}
        self._failures: dict[str, list[Failure]] = {}
        self._seen: set[str] = set()
        self._reread: dict[str, Listing] = {}

    def work(self, found: Iterable[Locator | Passed]) -> Iterator[Work | None]:
        """The files in turn, and each container's members as they turn up. `None` means nothing for now."""
        for item in found:
            if isinstance(item, Passed):
                self._pass(item)
            elif file := self._unless_unchanged(item):
                yield self._carry(file, item, None)
            while self._members:
                yield self._members.pop()
        while True:
            yield self._members.pop() if self._members else None

    def tidy(self, roots: list[str]) -> None:
        """Mark the files that have vanished, and drop the readings that were corrected. It follows `work`."""
        for file, locator in files_not_seen(self._store.connection, roots, self._seen):
            if _has_vanished(Locator.from_json(locator)):
                self._store.remove_path(file)
                self.summary.gone += 1
        for path, listing in self._reread.items():
            for reading in superseded_readings(self._store.connection, path, self._runner.names):
                if says_as_much(listing, Locator.from_json(reading.locator).listing):
                    self._store.remove_image(reading.image)
        self._store.measure()

    def corpus_work(self) -> Iterator[Work | None]:
        """The corpus analyzers, for each generation. It follows when `work` is done."""
        if self._runner.corpus_steps:
            yield from map(self._generation, self._store.generations())
        yield from itertools.repeat(None)

    def _generation(self, generation: str) -> Work:
        failures = yield from self._runner.generation(generation)
        self.summary.errors += [FileError(generation, failure.plugin, failure.message) for failure in failures]

    def _pass(self, passed: Passed) -> None:
        path = storable(str(passed.path))
        if passed.outcome == "failed":
            self._fail_to_load(_File(path, None), Locator(passed.path, Listing(Hints())), Failure(passed.reason))
            return
        self._store.remove_path(path)
        if passed.outcome == "skipped":
            self.summary.skipped[path] = passed.reason
        else:
            self.summary.companions += 1

    def _unless_unchanged(self, locator: Locator) -> _File | None:
        file = _File(storable(locator.name), self._stamp(locator))
        self._seen.add(file.path)
        if file.stamp and (counts := self._store.finished_file(file.path, file.stamp)):
            self.summary.unchanged += counts[0]
            self.summary.unknown += counts[1]
            return None
        return file

    def _stamp(self, locator: Locator) -> str | None:
        """A hash of all that decides a file's findings, short of reading it."""
        try:
            states = [path.stat() for path in locator.files]
        except OSError:
            return None
        if not self._fingerprint or any(time.time_ns() - state.st_ctime_ns < _SETTLED_NANOSECONDS for state in states):
            return None
        identity = [(state.st_size, state.st_mtime_ns, state.st_ctime_ns, state.st_ino) for state in states]
        return hashlib.sha256(repr((self._fingerprint, locator.to_json(), identity)).encode()).hexdigest()[:32]

    def _carry(self, file: _File, locator: Locator, parent: str | None) -> Work:
        if len(locator.members) > MAX_NESTING:
            self._fail_to_load(file, locator, Failure(f"containers are nested more than {MAX_NESTING} deep"))
            return
        loaded = yield from self._runner.load(locator)
        if not parent:
            locator, loaded = yield from self._as_before(file, locator, loaded)
        if isinstance(loaded, Failure):
            self._fail_to_load(file, locator, loaded)
            return
        if file.open + file.outcomes.total() + len(loaded.members) > MAX_MEMBERS:
            self._fail_to_load(file, locator, Failure(f"the file holds more than {MAX_MEMBERS} members in all"))
            return
        image, place = loaded.image, _place(file, locator, parent)
        if (
            locator.listing.in_doubt
            and not parent
            and image.generation_source in (None, "flag")
            and not loaded.members
            and image.kind != "code"
        ):
            self.summary.skipped[place.path] = "its folder's manifest is broken"
            return
        try:
            if self._store.add_image(image, place) and self._runner.understands(loaded):
                self._reread[place.path] = locator.listing
            finished = self._runner.finished(loaded)
            has_new_lints = self._runner.store_lints(loaded, finished)
        except RejectedRow as error:
            self._fail_to_load(file, locator, Failure(error.message, loaded.plugin))
            return
        if loaded.undecoded:
            self.undecoded[loaded.undecoded] += 1
        if loaded.doubts:
            self.summary.warnings += [f"{place.path}: {doubt}" for doubt in loaded.doubts]
            file.stamp = None  # So that the next batch warns too.
        members = [locator._replace(members=(*locator.members, member)) for member in enumerate(loaded.members)]
        members = [one for position, one in enumerate(members) if position not in loaded.background or self._wants(one)]
        self.summary.background += len(loaded.members) - len(members)
        file.open += len(members)
        self._members += [self._carry(file, member, image.id) for member in reversed(members)]
        yield from self._analyse_once(file, place.path, locator, loaded, finished, has_new_lints)

    def _wants(self, background: Locator) -> bool:
        """One that is stored already is loaded too, or its findings could never be renewed."""
        return self._runner.wants_background or self._store.has_path(storable(background.name))

    def _as_before(
        self, file: _File, locator: Locator, loaded: Loaded | Failure
    ) -> Waiting[tuple[Locator, Loaded | Failure]]:
        """If the same bytes were read with more knowledge before, and that made a difference, use it again."""
        if not (before := last_reading(self._store.connection, file.path)):
            return locator, loaded
        fuller = Locator(locator.path, with_what_was_known(locator.listing, Locator.from_json(before.locator).listing))
        if fuller.to_json() == locator.to_json():
            return locator, loaded
        if isinstance(loaded, Loaded):
            has_lost_parameters = fuller.listing.hints.parameters and not locator.listing.hints.parameters
            matters = loaded.image.id != before.image or loaded.members or has_lost_parameters
            if loaded.image.sha256 != before.sha256 or not (matters or locator.listing.in_doubt):
                return locator, loaded
        again = yield from self._runner.load(fuller)
        if isinstance(again, Failure) or again.image.sha256 != before.sha256:
            return locator, loaded
        self.read_as_before.append(file.path)
        file.stamp = None  # So that the next batch warns too.
        return fuller, again

    def _analyse_once(
        self, file: _File, path: str, locator: Locator, loaded: Loaded, finished: Finished, is_new: bool
    ) -> Work:
        """Another path to an image that is being analysed, its twin, waits for the outcome."""
        image = loaded.image
        if image.id in self._twins:
            self._twins[image.id].append((file, path))
            return
        self._twins[image.id] = []
        if image.kind == CodeImage.kind:
            is_new |= yield from self._analyse_with_notes(file, locator, loaded)
        else:
            is_new |= yield from self._analyse(locator, loaded, finished)
        failures = self._failures.get(image.id, [])
        idle = "unknown" if image.kind == UNKNOWN and not loaded.accepted_by else "unchanged"
        outcome = "analysed" if is_new else idle
        if loaded.is_for_other_processor:
            outcome = idle = "not_arm64"
            file.stamp = None  # So that the next batch says so too.
        self._account(file, path, outcome, failures)
        for twin in self._twins.pop(image.id):
            self._account(*twin, idle, failures)

    def _analyse(self, locator: Locator, loaded: Loaded, finished: Finished) -> Waiting[bool]:
        """Return whether anything ran."""
        if loaded.image.id in self._failures:
            return False
        ran, failures = yield from self._runner.image(locator, loaded, finished)
        if failures:
            self._failures[loaded.image.id] = failures
        return ran

    def _analyse_with_notes(self, file: _File, locator: Locator, loaded: Loaded) -> Waiting[bool]:
        """An image has one set of findings, so its copies share their notes. One may turn up while it is analysed."""
        image = loaded.image.id
        is_new = False
        noted = None
        while noted != (noted := self._store.noted_locators(image)):
            chosen, read = yield from self._first_with_notes(noted, locator, loaded)
            finished = self._runner.finished(read)
            is_new |= self._runner.store_notes(read, finished)
            is_new |= yield from self._analyse(chosen, read, finished)
        if read.notes and (unused := self._store.rename(image)) and image not in self._failures:
            self.unused_notes[image] = unused
            file.stamp = None  # So that the next batch warns too.
        return is_new

    def _first_with_notes(self, noted: list[str], own: Locator, loaded: Loaded) -> Waiting[tuple[Locator, Loaded]]:
        readings: list[tuple[Locator, Loaded]] = []
        for locator in map(Locator.from_json, noted):
            other = loaded if locator.name == own.name else (yield from self._runner.load(locator))
            if isinstance(other, Loaded) and other.image.id == loaded.image.id and other.notes:
                readings.append((locator, other))
        for locator, other in readings[1:]:
            first, used = readings[0]
            warning = f"{locator.listing.notes} is not used: {first.listing.notes} is for the same bytes, and differs"
            if not other.notes.says_the_same(used.notes) and warning not in self.summary.warnings:
                self.summary.warnings.append(warning)
        return readings[0] if readings else (own, loaded)

    def _fail_to_load(self, file: _File, locator: Locator, failure: Failure) -> None:
        place = _place(file, locator, None)
        self._store.add_load_error(place, failure.plugin, storable(failure.message))
        self._account(file, place.path, "failed", [failure])

    def _account(self, file: _File, path: str, outcome: str, failures: list[Failure]) -> None:
        outcome = "failed" if failures else outcome
        self.summary.errors += [FileError(path, failure.plugin, failure.message) for failure in failures]
        setattr(self.summary, outcome, getattr(self.summary, outcome) + 1)
        file.outcomes[outcome] += 1
        file.open -= 1
        if not file.open:
            counts, stamp = file.outcomes, None if file.outcomes["failed"] else file.stamp
            self._store.finish_file(file.path, stamp, counts["analysed"] + counts["unchanged"], counts["unknown"])


def _has_vanished(locator: Locator) -> bool:
    """A file that merely cannot be reached, for want of permission, has not."""
    try:
        return not stat.S_ISREG(locator.path.stat().st_mode) and not locator.listing.hints.is_model
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)


def _place(file: _File, locator: Locator, parent: str | None) -> PathRow:
    parameters = None if locator.members else locator.listing.hints.parameters
    return PathRow(
        storable(locator.name), file.path, parent, json.dumps(parameters) if parameters else None, locator.to_json()
    )
