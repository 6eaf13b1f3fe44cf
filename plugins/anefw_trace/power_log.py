"""What `powermetrics` prints, as text or as property lists.

Dates in the headings are whole seconds, so a sample's start adds up the elapsed times. Where a date is over 1.5 s later
than that sum, the samples move to it, with the lint `clock-jump`.
"""

import plistlib
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import NamedTuple
from xml.parsers.expat import ExpatError

from anefw import Evidence, Finding, Lint
from anefw_trace.lines import Data, numbered_lines, unreadable

_NUMBER = r"\d{1,12}(?:[.,]\d{1,12})?|\.\d{1,12}"
_HEADING = re.compile(r"\*\*\* (Sampled|Summary) system activity")
_WHEN = re.compile(rf" \((?P<date>[^()]*)\) \((?P<elapsed>{_NUMBER}) ?ms elapsed\)")
_RAIL = re.compile(r"\s*(?P<rail>[A-Za-z][\w -]{0,40}?) [Pp]ower(?: \([^()]*\))?: *(?P<reading>.*)")
_READING = re.compile(rf"(?P<power>{_NUMBER}) ?(?P<unit>m?W)\b")
_CLOCK_SLACK = 1.5
"""Dates are in whole seconds, so they may differ by one from the sum of the elapsed times."""


@dataclass(frozen=True, kw_only=True)
class PowerSample(Finding):
    """The mean power of one part of the chip, over one interval."""

    view = "power_samples"
    subject = "{rail}, sample {sample}"
    summary = "{milliwatts:.6g} mW"

    sample: int
    """The interval's position in the log, from 0."""
    rail: str
    """The part, in lower case: `ane`, `cpu`, `gpu`, `dram`, `combined`, `package`, and so on."""
    milliwatts: float
    """The mean power."""
    start_seconds: float | None
    """From the start of the first sample. None where the sample's heading is missing."""
    seconds: float | None
    """The interval's length. None where the heading is missing."""
    millijoules: float | None
    """The power times that length."""
    timestamp: str | None
    """The heading's date, in ISO 8601."""
    evidence: Evidence = "hardware"


@dataclass
class _Section:
    line: int
    seconds: float | None = None
    date: datetime | None = None
    has_heading: bool = False
    is_summary: bool = False
    rails: dict[str, float] = field(default_factory=dict)


def read(data: Data) -> Iterator[PowerSample | Lint]:
    sample, end = 0, 0.0
    anchor: tuple[datetime, float] | None = None
    sections = _plist_sections(data) if data[:5] == b"<?xml" else _sections(data)
    for section in sections:
        if isinstance(section, Lint):
            yield section
            continue
        if section.is_summary or not (section.rails or section.seconds):
            continue
        start = None if section.seconds is None else end
        end += section.seconds or 0
        if section.date and start is not None:
            anchor = anchor or (section.date, end)
            gap = (section.date - anchor[0]).total_seconds() - (end - anchor[1])
            if abs(gap) > _CLOCK_SLACK:
                message = f"the date is {gap:+.0f} s from where the elapsed times lead"
                yield Lint(rule="clock-jump", location=f"line {section.line}", message=message)
                start, end = start + max(gap, 0), end + max(gap, 0)
                anchor = section.date, end
        for rail, milliwatts in section.rails.items():
            yield PowerSample(
                sample=sample,
                rail=rail,
                milliwatts=milliwatts,
                start_seconds=None if start is None else round(start, 9),
                seconds=section.seconds,
                millijoules=None if section.seconds is None else milliwatts * section.seconds,
                timestamp=section.date.isoformat() if section.date else None,
            )
        sample += 1


def _sections(data: Data) -> Iterator[_Section | Lint]:
    section = _Section(1)
    for number, line in numbered_lines(data):
        if heading := _HEADING.search(line):
            yield section
            section = _Section(number, has_heading=True, is_summary=heading[1] == "Summary")
            if when := _WHEN.match(line, heading.end()):
                section.seconds, section.date = round(_decimal(when["elapsed"]) / 1000, 9), _date(when["date"])
            else:
                yield unreadable(number, line)
        elif named := _RAIL.match(line):
            rail = named["rail"].lower().removeprefix("intel energy model derived ")
            if not (reading := _READING.match(named["reading"])):
                yield unreadable(number, line)
                continue
            # Two samplers may each print a rail, as they do the GPU's. Without headings, a repeat is all there is.
            if not section.has_heading and rail in section.rails and (rail != "gpu" or len(section.rails) == 1):
                yield section
                section = _Section(number)
            section.rails.setdefault(rail, _decimal(reading["power"]) * (1 if reading["unit"] == "mW" else 1000))
    yield section


def _plist_sections(data: Data) -> Iterator[_Section | Lint]:
    """With `--format plist`, each sample is a whole document, and a NUL parts them."""
    line = 1
    for document in re.finditer(rb"[^\0]+", data):
        try:
            sample = plistlib.loads(document[0].strip())
            powers = {
                key.removesuffix("_power"): float(value)
                for key, value in sample["processor"].items()
                if key.endswith("_power")
            }
            date = sample["timestamp"].replace(tzinfo=UTC) if "timestamp" in sample else None
            yield _Section(
                line, sample["elapsed_ns"] / 1e9, date, is_summary=not sample.get("is_delta", True), rails=powers
            )
        except (ExpatError, ValueError, LookupError, TypeError, AttributeError) as error:
            if document[0].strip():
                yield unreadable(line, f"a sample cannot be read: {error!r}")
        line += document[0].count(b"\n")


def _decimal(text: str) -> float:
    return float(text.replace(",", "."))


def _date(text: str) -> datetime | None:
    try:
        return datetime.strptime(text, "%a %b %d %H:%M:%S %Y %z")
    except ValueError:
        return None


class Totals(NamedTuple):
    samples: int
    mean_milliwatts: float
    peak_milliwatts: float
    millijoules: float | None


def totals(data: Data) -> dict[str, Totals]:
    """Each rail's figures. The mean is over time where all samples have their length."""
    rails: dict[str, list[PowerSample]] = defaultdict(list)
    for sample in read(data):
        if isinstance(sample, PowerSample):
            rails[sample.rail].append(sample)
    return {rail: _totals(samples) for rail, samples in rails.items()}


def _totals(samples: list[PowerSample]) -> Totals:
    powers = [sample.milliwatts for sample in samples]
    if not all(sample.seconds for sample in samples):
        return Totals(len(powers), sum(powers) / len(powers), max(powers), None)
    energy = sum(sample.millijoules or 0 for sample in samples)
    return Totals(len(powers), energy / sum(sample.seconds or 0 for sample in samples), max(powers), energy)
