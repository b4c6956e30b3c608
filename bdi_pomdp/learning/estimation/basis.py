"""The functions that action values are sums of: smooth in one, two or three features each.

A term interpolates linearly between knots at a feature's quantiles, so its units do not matter. Its
prior is a Gaussian process over the knots, through which neighbouring states share their data.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from itertools import combinations
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from bdi_pomdp.learning.estimation.decisions import Column, Decisions, Flags, Floats, Rows

Term = tuple[str, ...]
_Cells = NDArray[np.int16]

# Knots for each feature, by the number of features in the term.
_KNOTS = {1: 16, 2: 8, 3: 4}
# Coarser grids on which terms are tested.
_CELLS = {1: 9, 2: 4, 3: 3}
# A category's rarer values share one knot.
_MOST_LABELS = {1: 256, 2: 12, 3: 4}
# Standard deviations by which a term's score must exceed that of noise. Hundreds are tried.
_SIGNIFICANCE = 3.5
_QUANTILE_ROWS, _STRETCHES = 20_000, 200
# How much a value's sparse surroundings count, beside how often it is met.
_SPARSENESS = 2


def quantiles(column: Column, choices: Flags, count: int) -> Floats:
    """At most so many finite values of a number, its least and greatest among them.

    Both choices weigh the same, since the rarer one often lies in a tail. A frequent value takes
    only one place.
    """
    step = -(-len(choices) // _QUANTILE_ROWS)
    values, chosen = column.values[::step], choices[::step]
    finite = np.isfinite(values)
    distinct, places = np.unique(values[finite], return_inverse=True)
    if len(distinct) <= count:
        return distinct
    shares = np.where(chosen[finite], 1 - chosen.mean(), chosen.mean()) + 0.05
    weights = np.bincount(places, shares)
    for _ in range(3):
        weights = np.minimum(weights, weights.sum() / count)
    # Rare, large values are what often calls for a new plan, so sparse stretches get more knots.
    fine = np.minimum(np.cumsum(weights) / weights.sum() * _STRETCHES, _STRETCHES - 1).astype(int)
    gaps = np.diff(distinct, prepend=distinct[0]) * (fine > 0) * (fine < _STRETCHES - 1)
    masses = np.bincount(fine, weights)
    spread = (np.sqrt(np.bincount(fine, gaps) * masses) / np.maximum(masses, 1e-300))[
        fine
    ] * weights
    below = np.cumsum(weights / weights.sum() + _SPARSENESS * spread / (spread.sum() or 1))
    return np.unique(distinct[np.searchsorted(below, np.linspace(0, below[-1], count))])


class _Axis:
    """A feature's knots. Each infinity, and each of a category's values, is a knot apart."""

    def __init__(self, column: Column, choices: Flags, knots: int, most_labels: int) -> None:
        if column.labels is None:
            self._knots = quantiles(column, choices, knots)
            self._apart = np.array([end for end in (-np.inf, np.inf) if end in column.values])
        else:
            self._knots = np.empty(0)
            counts = np.bincount(column.values.astype(int))
            common = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
            self._apart = np.sort(common[:most_labels]).astype(float)
            # The last knot stands for all other values.
            if len(common) > most_labels:
                self._apart = np.append(self._apart, np.inf)
        self._is_number = column.labels is None and len(self._knots) > 0
        self.size = len(self._knots) + len(self._apart)

    def places(self, values: Floats) -> Floats:
        """Each value's place among the knots, which is fractional between two."""
        count = len(self._knots)
        if not self._is_number:
            found = np.minimum(np.searchsorted(self._apart, values), self.size - 1)
            return np.where(self._apart[found] == values, found, self.size - 1.0)
        places = np.interp(values, self._knots, np.arange(count))
        for place, end in enumerate(self._apart, count):
            places[values == end] = place
        return places

    def factor(self) -> Floats:
        """L, such that L·Lᵀ is the prior covariance of the values at the knots."""
        count, covariance = len(self._knots), np.eye(self.size)
        ranks = np.linspace(0, 1, count)
        apart = np.abs(ranks[:, None] - ranks)
        # Mostly smooth, with room for a step.
        smooth = (1 + 3 * apart) * np.exp(-3 * apart)
        covariance[:count, :count] = 0.95 * smooth + 0.05 * np.exp(-8 * apart)
        return np.linalg.cholesky(covariance + 0.2)


class Basis:
    """The terms that some decisions' features allow."""

    def __init__(self, decisions: Decisions) -> None:
        self._decisions = decisions
        self.names = [
            name
            for name, each in decisions.features.items()
            if each.values.min() < each.values.max()
        ]
        self._axes: dict[tuple[str, int, int], _Axis] = {}
        self._cells: dict[tuple[str, int], tuple[_Cells, int]] = {}

    def factor(self, term: Term) -> Floats:
        """The weights at the term's knots are this matrix times independent standard normals."""
        factors = (self._axis(name, _KNOTS, len(term)).factor() for name in term)
        return reduce(lambda left, right: np.kron(left, right), factors, cast(Floats, np.eye(1)))

    def design(self, term: Term, decisions: Decisions) -> sparse.csr_array:
        """[row][knot]: the knot's share in the term's value."""
        count, size = len(decisions), 1
        knots, shares = [np.zeros(count, np.int32)], [np.ones(count)]
        for name in term:
            axis = self._axis(name, _KNOTS, len(term))
            places = axis.places(decisions.features[name].values)
            low = places.astype(np.int32)
            size, rest = size * axis.size, places - low
            sides = [(low, 1 - rest), (low + (rest > 0), rest)][: 1 + bool(rest.any())]
            knots = [each * axis.size + side for each in knots for side, _ in sides]
            shares = [each * share for each in shares for _, share in sides]
        starts = np.arange(count + 1, dtype=np.int32) * len(knots)
        entries = np.column_stack(shares).ravel(), np.column_stack(knots).ravel(), starts
        design = sparse.csr_array(entries, (count, size))
        design.eliminate_zeros()
        return design

    def select(self, terms: Sequence[Term], signals: Sequence["Signal"], most: int) -> list[Term]:
        """Up to `most` further terms that explain the signals better than chance would.

        Each is taken out of the signals before the next is chosen. A term of several features is
        tried once all but one of them have proved of use.
        """
        found: list[Term] = []
        scores: dict[Term, float] = {}
        signals = list(signals)
        while len(found) < most:
            for term in self._candidates([*terms, *found]):
                if term not in scores:
                    scores[term] = self._score(term, signals)
            # Scores seldom rise, so only the leader's is brought up to date.
            fresh: set[Term] = set()
            while scores and (best := max(scores, key=scores.__getitem__)) not in fresh:
                scores[best] = self._score(best, signals)
                fresh.add(best)
            if not scores or scores.pop(best) <= 0:
                break
            found.append(best)
            signals = [signal.without(*self._grid(best)) for signal in signals]
        return found

    def _candidates(self, terms: Sequence[Term]) -> Iterable[Term]:
        used = sorted({name for term in terms for name in term})
        stems = [(), *((name,) for name in used), *(term for term in terms if len(term) == 2)]
        for stem in stems:
            for name in used if len(stem) == 2 else self.names:
                if name not in stem and (term := tuple(sorted((*stem, name)))) not in terms:
                    yield term
        if not used:
            yield from combinations(sorted(self.names), 2)

    def _score(self, term: Term, signals: Sequence["Signal"]) -> float:
        cells, size = self._grid(term)
        return max(signal.score(cells, size) for signal in signals)

    def _grid(self, term: Term) -> tuple[_Cells, int]:
        cells, size = np.zeros(len(self._decisions), np.int16), 1
        for name in term:
            if (key := (name, len(term))) not in self._cells:
                axis = self._axis(name, _CELLS, len(term))
                places = axis.places(self._decisions.features[name].values)
                self._cells[key] = places.round().astype(np.int16), axis.size
            nearest, count = self._cells[key]
            cells, size = cells * count + nearest, size * count
        return cells, size

    def _axis(self, name: str, knots: Mapping[int, int], order: int) -> _Axis:
        if (key := (name, knots[order], _MOST_LABELS[order])) not in self._axes:
            column = self._decisions.features[name]
            self._axes[key] = _Axis(column, self._decisions.choices, *key[1:])
        return self._axes[key]


class Signal(NamedTuple):
    """Errors that a term might explain, by a slope on a regressor in each of its cells.

    Their products must be uncorrelated from row to row wherever there is nothing to explain.
    """

    rows: Rows
    """Those in which the regressor is not 0."""
    weights: Floats
    products: Floats
    squares: Floats

    @classmethod
    def of(cls, errors: Floats, regressor: Floats) -> "Signal":
        rows = np.flatnonzero(regressor)
        products = errors[rows] * regressor[rows]
        return cls(rows, regressor[rows] ** 2, products, products**2)

    def score(self, cells: _Cells, size: int) -> float:
        """By how much the cells' χ² exceeds what noise would rarely reach."""
        own = cells[self.rows].astype(np.intp)
        sums, squares = (np.bincount(own, each, size) for each in (self.products, self.squares))
        met = squares > 0
        if not (freedom := np.count_nonzero(met)):
            return 0
        # Wilson and Hilferty's quantile of χ².
        spread = 2 / 9 / freedom
        noise = freedom * (1 - spread + _SIGNIFICANCE * spread**0.5) ** 3
        # Errors that are tiny beside the others do not deserve a term, however regular they are.
        floor = 0.02 * squares.sum() / freedom
        return float((sums[met] ** 2 / (squares[met] + floor)).sum() - noise)

    def without(self, cells: _Cells, size: int) -> "Signal":
        cells = cells[self.rows]
        sums, weights = (np.bincount(cells, each, size) for each in (self.products, self.weights))
        products = self.products - self.weights * (sums / np.maximum(weights, 1e-300))[cells]
        return self._replace(products=products)
