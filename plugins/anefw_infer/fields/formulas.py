"""The space of formulas, and an index that finds those which are a linear function of given numbers."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import combinations, permutations
from math import log2, prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.float64]

_UNITS = (2, 4, 8, 16, 32, 64, 128)
_STEP = 4.0
"""Bits to state one more operation."""
_MOST_COMBINED = 12
_MOST_MATCHES = 48


class Formula(NamedTuple):
    template: str
    variables: tuple[str, ...]
    compute: Callable[..., Any]
    cost: float
    unit: int = 1
    """What it rounds to. Multiplying by that again is no surprise."""

    @property
    def text(self) -> str:
        return self.template.format(*self.variables)

    def of(self, values: Mapping[str, Any]) -> Any:
        return self.compute(*(values[name] for name in self.variables))


class _Form(NamedTuple):
    """A formula before its variables are chosen."""

    template: str
    compute: Callable[..., Any]
    steps: float
    """About the number of its operations. The fractions rank forms that fit alike, such as `ceil` before `floor`."""
    unit: int = 1
    commutes_from: int | None = None
    """From this variable on, their order does not matter."""


def _forms() -> Iterator[_Form]:
    yield _Form("{}", lambda a: a, steps=0)
    yield _Form("ceil(log2({}))", lambda a: np.ceil(np.log2(a)), steps=1)
    yield _Form("floor(log2({}))", lambda a: np.floor(np.log2(a)), steps=1.2)
    yield _Form("({} > 1)", lambda a: 1.0 * (a > 1), steps=1.3)
    yield _Form("({} + {})", lambda a, b: a + b, steps=1.3, commutes_from=0)
    yield _Form("({} - {})", lambda a, b: a - b, steps=1.3)
    yield _Form("min({}, {})", np.minimum, steps=2, commutes_from=0)
    yield _Form("max({}, {})", np.maximum, steps=2, commutes_from=0)
    yield _Form("ceil({} / {})", lambda a, b: np.ceil(a / b), steps=1.3)
    yield _Form("floor({} / {})", lambda a, b: np.floor(a / b), steps=1.4)
    yield _Form("floor(({} - {}) / {})", lambda a, b, c: np.floor((a - b) / c), steps=2.5)
    for count in (2, 3, 4):
        yield _Form(" * ".join(["{}"] * count), lambda *factors: prod(factors), steps=count - 1, commutes_from=0)
    for unit in _UNITS:
        yield _Form(f"floor({{}} / {unit})", lambda a, unit=unit: np.floor(a / unit), steps=1.4, unit=unit)
        for count in (1, 2, 3):
            template = " * ".join([f"ceil({{}} / {unit})", *["{}"] * (count - 1)])
            yield _Form(
                template,
                lambda a, *rest, unit=unit: np.ceil(a / unit) * prod(rest),
                steps=count,
                unit=unit,
                commutes_from=1,
            )
        for count in (2, 3, 4):
            template = f"ceil({' * '.join(['{}'] * count)} / {unit})"
            yield _Form(
                template,
                lambda *factors, unit=unit: np.ceil(prod(factors) / unit),
                steps=count + 0.3,
                unit=unit,
                commutes_from=0,
            )


def _formulas(names: Sequence[str], combined: Sequence[str]) -> Iterator[Formula]:
    naming = log2(len(names) + 1)
    for template, compute, steps, unit, commutes_from in _forms():
        count = template.count("{}")
        ordered = count if commutes_from is None else commutes_from
        for head in permutations(combined if steps else names, ordered):
            for tail in combinations([name for name in combined if name not in head], count - ordered):
                yield Formula(template, (*head, *tail), compute, naming + _STEP * steps, unit)


class Library:
    """Every formula over some variables, with its value in each of some probes."""

    def __init__(self, variables: Mapping[str, Numbers]) -> None:
        self.variables = variables
        whole = [name for name, values in variables.items() if (values == values.round()).all()]
        sizes = [name for name in whole if variables[name].min() >= 0 and variables[name].max() > 1]
        combined = sorted(sizes, key=lambda name: -len(set(variables[name])))[:_MOST_COMBINED]
        self.formulas = sorted(_formulas(whole, [name for name in sizes if name in combined]), key=lambda f: f.cost)
        with np.errstate(all="ignore"):
            self.values = np.array([formula.of(variables) for formula in self.formulas])
        self._uses = {name: np.array([name in formula.variables for formula in self.formulas]) for name in whole}
        self._indexes: dict[tuple[int, ...], tuple[Numbers, Numbers, NDArray[np.int64]]] = {}

    def matches(self, rows: tuple[int, ...], numbers: Numbers) -> Iterator[tuple[int, list[int]]]:
        """Each line of `numbers` that is `a * formula + b` on these rows, with the simplest such formulas."""
        if not self.formulas:
            return
        if rows not in self._indexes:
            self._indexes[rows] = self._index(rows)
        weights, keys, formulas = self._indexes[rows]
        wanted = _fingerprints(numbers, weights)
        slack = 1e-9 * (1 + np.abs(wanted))
        starts, ends = np.searchsorted(keys, wanted - slack), np.searchsorted(keys, wanted + slack)
        for line in np.flatnonzero(ends > starts):
            yield int(line), np.sort(formulas[starts[line] : ends[line]])[:_MOST_MATCHES].tolist()

    def _index(self, rows: tuple[int, ...]) -> tuple[Numbers, Numbers, NDArray[np.int64]]:
        usable = np.ones(len(self.formulas), bool)
        for name, uses in self._uses.items():
            if np.ptp(self.variables[name][list(rows)]) == 0:
                usable &= ~uses
        weights = np.random.default_rng(0).normal(size=(2, len(rows)))
        formulas = np.flatnonzero(usable)
        keys = _fingerprints(self.values[:, list(rows)][formulas], weights)
        order = np.argsort(keys)[: np.count_nonzero(~np.isnan(keys))]
        return weights, keys[order], formulas[order]


def _fingerprints(numbers: Numbers, weights: Numbers) -> Numbers:
    """A number for each line, which scaling the line or adding to it does not change."""
    with np.errstate(all="ignore"):
        first, second = np.einsum("lr,wr->wl", numbers - numbers[:, :1], weights)
        return np.asarray(first / second)
