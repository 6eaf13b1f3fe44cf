"""performance.yaml: each chip's speeds and sizes."""

from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, Literal

from anefw import Evidence, UsageError
from anefw.document import DocumentError, Place, Problem, Table, convert, lay_over, read_tree
from anefw.spec import Specs, name_key
from anefw_perf.systems import SYSTEMS, System


@dataclass(kw_only=True)
class Figure:
    place: Place
    value: float
    evidence: Evidence
    source: str
    doc: str = ""


@dataclass(kw_only=True)
class Speeds:
    """The figures that depend on the system. Its driver launches programs, and sets the clocks."""

    place: Place
    launch_us: Figure | None = None
    task_us: Figure | None = None
    """What each task takes, beyond computing and moving."""
    peak_tflops: Figure | None = None
    bandwidth_gb_s: Figure | None = None
    weight_bandwidth_gb_s: Figure | None = None

    def given(self) -> dict[str, Figure]:
        return {name: value for name, value in vars(self).items() if isinstance(value, Figure)}


@dataclass(kw_only=True)
class Figures(Speeds):
    generation: str | None = None
    ids: tuple[str, ...] = ()
    system: System | None = None
    """The one that the chip's own speeds are for. If none is named, they serve for any."""
    linux: Speeds | None = None
    macos: Speeds | None = None
    """What differs under that system."""
    overlap: Literal["none", "full"] | None = None
    """Whether a task takes the sum of its times for computing and for moving, or the longer one, as by default."""
    from_spec: tuple[Literal["cores", "row_bytes"], ...] = ()
    """Figures that the datapath of its generation gives, unless they are stated here."""
    cores: Figure | None = None
    row_bytes: Figure | None = None
    """Rows in memory are padded to a multiple of this."""
    on_chip_mib: Figure | None = None
    disputed_cliff_mib: Figure | None = None


@dataclass(kw_only=True)
class _File:
    chips: dict[str, Figures]
    format: int = 1
    sources: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Chip:
    name: str
    figures: Figures | None = None

    def figure(self, name: str) -> float | None:
        figure = getattr(self.figures, name, None)
        return figure.value if figure else None

    @property
    def system(self) -> System | None:
        return self.figures.system if self.figures else None

    def under(self, system: System | None) -> "Chip":
        """The chip with one system's speeds, by default its own. One system's launch is never lent to another."""
        if self.figures is None:
            return self
        system = system or self.system
        if system is None and self.figures.launch_us is None:
            system = next((name for name in SYSTEMS if getattr(self.figures, name)), None)
        if system is None:
            return self
        speeds: Speeds | None = getattr(self.figures, system)
        changes: dict[str, Any] = speeds.given() if speeds else {}
        if self.system not in (None, system):
            changes = {"launch_us": None} | changes
        return Chip(self.name, replace(self.figures, system=system, **changes))


def listed_chip(name: str, specs: Specs) -> Chip | None:
    """A generation's name stands for the first of its chips. One chip's figures are never lent to another."""
    for chip in _chips(specs):
        assert chip.figures
        if name_key(name) in map(name_key, (chip.name, *chip.figures.ids, chip.figures.generation or "")):
            return Chip(chip.name, _with_spec_figures(chip.figures, specs))
    return None


def _with_spec_figures(figures: Figures, specs: Specs) -> Figures:
    spec = specs.get(specs.generation(figures.generation or "")) if figures.from_spec else None
    if spec is None:
        return figures
    taken: dict[str, Any] = {}
    for name in set(figures.from_spec) - figures.given().keys():
        evidence, _ = spec.datapath.known[name]
        value = float(getattr(spec.datapath, name))
        taken[name] = Figure(place=figures.place, value=value, evidence=evidence, source=f"the {spec.generation} spec")
    return replace(figures, **taken)


def find_chip(name: str, specs: Specs) -> tuple[Chip, str]:
    """The chip, with figures or without, and its generation. An unknown name is a `UsageError`."""
    if (chip := listed_chip(name, specs)) and chip.figures and chip.figures.generation:
        return chip, specs.generation(chip.figures.generation)
    return Chip(name), specs.generation(name)


@lru_cache(maxsize=4)
def _chips(specs: Specs) -> list[Chip]:
    """A later file's entry for a chip is laid over the earlier one."""
    chips: dict[str, Chip] = {}
    entries: dict[str, Table] = {}
    sources: dict[str, str] = {}
    for path in specs.performance_files:
        tree = read_tree(path)
        # Each file is checked by itself, so that no figure takes over the evidence of the one that it replaces.
        file = convert(tree, _File)
        sources |= file.sources
        listed = next(value for key, value in tree.items() if key.lower() == "chips")
        for name in file.chips:
            key = name_key(name)
            given = listed[name].with_entries({figure: value for figure, value in listed[name].items() if value})
            entries[key] = lay_over(entries[key], given, str.lower) if key in entries else given
            figures = convert(entries[key], Figures)
            _check(figures, sources, specs)
            chips[key] = Chip(chips[key].name if key in chips else str(name), figures)
    return list(chips.values())


def _check(figures: Figures, sources: dict[str, str], specs: Specs) -> None:
    problems = []
    try:
        specs.generation(figures.generation or "")
    except UsageError:
        problems.append(Problem(figures.place, "a chip needs a known `generation`, such as h16"))
    tables = [figures, *filter(None, (getattr(figures, system) for system in SYSTEMS))]
    for name, figure in (item for table in tables for item in table.given().items()):
        is_count = name in ("cores", "row_bytes")
        if not 1e-9 < figure.value < 1e12 or (is_count and figure.value % 1):
            noun = "whole number" if is_count else "number"
            problems.append(Problem(figure.place, f"{name} must be a {noun} above zero"))
        if figure.source not in sources:
            problems.append(Problem(figure.place, f"{figure.source!r} is not under `sources`"))
    if problems:
        raise DocumentError(problems)
