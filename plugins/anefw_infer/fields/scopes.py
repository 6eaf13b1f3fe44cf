"""The sets of probes over which a formula may hold: those that share parameters, or one value of a category."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np

from anefw_infer.fields.formulas import Library, Numbers
from anefw_infer.probes import Probe

_FEWEST = 3
_MOST_NAME_SETS = 24
_LARGEST = 2.0**53


class Family:
    """The probes that have some parameters in common."""

    def __init__(self, probes: Sequence[Probe], values: Callable[[Probe], Mapping[str, Any]], names: list[str]) -> None:
        self.probes, self.values = probes, values
        self.row = {probe: row for row, probe in enumerate(probes)}
        columns = {name: [values(probe)[name] for probe in probes] for name in names}
        self.variables: dict[str, Numbers] = {
            name: np.array(column, float)
            for name, column in columns.items()
            if len(set(column)) > 1 and all(not isinstance(x, str) and abs(x) < _LARGEST for x in column)
        }
        shared = [name for name in probes[0].labels if all(name in probe.labels for probe in probes)]
        self.categories: dict[str, dict[Any, list[Probe]]] = {}
        for name in shared:
            groups = defaultdict(list)
            for probe in probes:
                groups[probe.labels[name]].append(probe)
            if len(groups) > 1 and any(isinstance(value, str | bool) for value in groups):
                self.categories[name] = groups

    @cached_property
    def library(self) -> Library:
        return Library(self.variables)


class Scope(NamedTuple):
    family: Family
    category: str | None
    """The category of which its probes share a value. None if they are the whole family."""
    probes: Sequence[Probe]
    varied: set[str]
    """The variables that differ between them."""


def scopes(families: Sequence[Family]) -> list[Scope]:
    """Each family, and its probes with each value of each category. The largest come first."""
    found = []
    for family in (family for family in families if family.variables):
        groups = [(name, group) for name, groups in family.categories.items() for group in groups.values()]
        for category, probes in [(None, family.probes), *groups]:
            varied = {name for name in family.variables if len({family.values(probe)[name] for probe in probes}) > 1}
            if len(probes) >= _FEWEST:
                found.append(Scope(family, category, probes, varied))
    return sorted(found, key=lambda scope: (-len(scope.probes), -len(scope.family.variables)))


def families(probes: Sequence[Probe], values: Callable[[Probe], Mapping[str, Any]]) -> list[Family]:
    """The largest first."""
    name_sets = list(dict.fromkeys(frozenset([*probe.labels, *values(probe)]) for probe in probes))[:_MOST_NAME_SETS]
    found: dict[tuple[Probe, ...], Family] = {}
    for first, second in combinations_with_replacement(name_sets, 2):
        members = tuple(probe for probe in probes if first & second <= probe.labels.keys() | values(probe).keys())
        if len(members) >= _FEWEST and members not in found:
            names = [name for name in values(members[0]) if all(name in values(probe) for probe in members)]
            found[members] = Family(members, values, names)
    return sorted(found.values(), key=lambda family: -len(family.probes))
