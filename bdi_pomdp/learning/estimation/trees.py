"""Decision trees over the features' own values, with cuts where the decision changes."""

import copy
import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, pairwise
from typing import Any, NamedTuple

import numpy as np

from bdi_pomdp.learning.estimation.basis import quantiles
from bdi_pomdp.learning.estimation.decisions import Column, Decisions, Floats, Rows, Tree
from bdi_pomdp.policies.base import HAS_PLAN

Edges = Mapping[str, Sequence[float]]
Test = dict[str, Any]

# The cut that sets infinity apart from every number.
BEYOND = 1e308
_CUTS = 64
_IMITATION_LEAVES = 8


class Suggested(tuple[float, ...]):
    """Edges that are tried beside the cuts that the data suggest, and not in their place."""


class _Split(NamedTuple):
    gain: float
    test: Test


_NO_SPLIT = _Split(-math.inf, {})


class Splitter:
    """Fits trees to some decisions. A number is cut only at its `edges`, where it has any."""

    def __init__(
        self, decisions: Decisions, edges: Edges, names: Sequence[str] | None = None
    ) -> None:
        self._decisions, self._all = decisions, np.arange(len(decisions))
        self.cuts: dict[str, Floats] = {}
        self.codes: dict[str, Rows] = {}
        for name in decisions.features if names is None else names:
            column = decisions.features[name]
            if column.labels is None:
                given = edges.get(name)
                cuts = np.array(given or (), float)
                if given is None or isinstance(given, Suggested):
                    cuts = np.union1d(cuts, _cuts(column, decisions))
                self.cuts[name] = cuts
                self.codes[name] = np.searchsorted(cuts, column.values, side="right")
            else:
                self.codes[name] = column.values.astype(np.intp)

    def regress(self, targets: Floats, weights: Floats, leaves: int, least: float = 0) -> Tree:
        """Weighted least squares, grown best first. A split must remove `least` squared error."""
        root: dict[str, Any] = {}
        weighted = weights * targets
        open_leaves: list[tuple[_Split, dict[str, Any], str, Rows]] = []

        def add_leaf(parent: dict[str, Any], side: str, rows: Rows) -> None:
            parent[side] = float(weighted[rows].sum() / (weights[rows].sum() or 1))
            if len(rows) and np.ptp(targets[rows]) > 0:
                split = self._least_squares(rows, weighted[rows], weights[rows])
                if split.gain >= least:
                    open_leaves.append((split, parent, side, rows))

        add_leaf(root, "then", np.flatnonzero(weights))
        while open_leaves and (leaves := leaves - 1):
            best = max(range(len(open_leaves)), key=lambda each: open_leaves[each][0].gain)
            (_, test), parent, side, rows = open_leaves.pop(best)
            parent[side] = test
            for branch, part in self._parts(test, rows):
                add_leaf(test, branch, part)
        return root["then"]

    def stump(self, gains: Floats, names: Sequence[str]) -> Tree:
        """The one test, or none, that wins most of the gains from deliberating."""
        rows = np.flatnonzero(gains)
        ahead, behind = (self._richest(rows, sign * gains[rows], names) for sign in (1, -1))
        options: list[tuple[float, Tree]] = [
            (0, 0),
            (gains.sum(), 1),
            (ahead.gain, {**ahead.test, "then": 1, "else": 0}),
            (gains.sum() + behind.gain, {**behind.test, "then": 0, "else": 1}),
        ]
        return max(options, key=lambda option: option[0])[1]

    def neighbours(self, stump: Tree, rows: Rows) -> list[Tree]:
        """The stump with its cut moved each way, by as much as about halves or doubles the odds."""
        if not isinstance(stump, dict) or (name := stump["feature"]) not in self.cuts:
            return []
        below = self._passing(name, self.codes[name][rows], np.ones(len(rows))) + 1
        odds = np.log(below / (len(rows) + 2 - below))
        at = int(np.searchsorted(self.cuts[name], stump["below"]))
        found: list[Tree] = []
        for step, side in (
            (-0.6, np.flatnonzero(odds < odds[at])),
            (0.6, np.flatnonzero(odds > odds[at])),
        ):
            if len(side):
                nearest = side[np.abs(odds[side] - odds[at] - step).argmin()]
                found.append({**stump, **self._test(name, nearest)})
        return found

    def pair(self, gains: Floats) -> Tree:
        """The two tests, joined by "and" or "or", that win most of the gains from deliberating."""
        best: tuple[float, Tree] = (-math.inf, 0)
        total = gains.sum()
        for first, second in combinations(self.codes, 2):
            one, other = self.passing_codes(first), self.passing_codes(second)
            cells = self.codes[first] * other.shape[1] + self.codes[second]
            sums = np.bincount(cells, gains, one.shape[1] * other.shape[1]).reshape(
                one.shape[1], -1
            )
            # The second half of each axis is for the rows that fail the test.
            both = np.vstack([one, 1 - one]) @ sums @ np.vstack([other, 1 - other]).T
            for inside, won in ((1, both), (0, total - both)):
                if won.size and won.max() > best[0]:
                    row, column = np.unravel_index(won.argmax(), won.shape)
                    inner = self.branch(second, int(column), inside, 1 - inside)
                    best = won.max(), self.branch(first, int(row), inner, 1 - inside)
        return best[1]

    def refined(self, tree: Tree, gains: Floats, price: float = 0) -> Tree:
        """The tree with each test and leaf in turn made the best for the gains, given the others.

        This is Carreira-Perpiñán and Tavallali's alternating optimisation (2018). A test that
        wins less than `price` is dropped.
        """
        return self._refined(copy.deepcopy(tree), gains, np.flatnonzero(gains), price)

    def _refined(self, tree: Tree, gains: Floats, rows: Rows, price: float) -> Tree:
        own = gains[rows]
        if not isinstance(tree, dict):
            return int(own.sum() > 0) if len(rows) else round(tree)
        for side, part in self._parts(tree, rows):
            tree[side] = self._refined(tree[side], gains, part, price)
        passed, failed = (self._decisions.answers(tree[side], rows) for side in ("then", "else"))
        matters = np.flatnonzero(passed != failed)
        best = self._richest(rows[matters], (own * (passed - failed))[matters], list(self.codes))
        options: list[tuple[Any, Tree]] = [
            (own @ passed, tree["then"]),
            (own @ failed, tree["else"]),
            (own @ self._decisions.answers(tree, rows), tree),
            (own @ failed + best.gain, {**best.test, "then": tree["then"], "else": tree["else"]}),
        ]
        # Rounding must not swap a test for its equal.
        slack = 1e-9 * np.abs(own).sum()
        worth = [value - price * size(option) for value, option in options]
        return next(
            each[1] for each, w in zip(options, worth, strict=True) if w >= max(worth) - slack
        )

    def passing_codes(self, name: str) -> Floats:
        """[test][code]: 1 where the code passes the feature's test."""
        if name in self.cuts:
            return np.tri(len(self.cuts[name]), len(self.cuts[name]) + 1)
        return np.eye(len(self._decisions.features[name].labels or ()))

    def _test(self, name: str, number: int) -> Test:
        if name in self.cuts:
            return {"feature": name, "below": float(self.cuts[name][number])}
        return {"feature": name, "is": (self._decisions.features[name].labels or ())[number]}

    def branch(self, name: str, number: int, inside: Tree, outside: Tree) -> Tree:
        """A branch on one of the feature's tests. Numbers past those stand for their opposites."""
        opposite, number = divmod(number, len(self.passing_codes(name)))
        passed, failed = (outside, inside) if opposite else (inside, outside)
        return {**self._test(name, number), "then": passed, "else": failed}

    def _parts(self, test: Test, rows: Rows) -> Iterator[tuple[str, Rows]]:
        passed = self._decisions.features[test["feature"]].passes(test, rows)
        yield "then", rows[passed]
        yield "else", rows[~passed]

    def _passing(self, name: str, codes: Rows, amounts: Floats) -> Floats:
        """For each of the feature's tests, the sum of the amounts that pass it."""
        if name in self.cuts:
            return np.bincount(codes, amounts, len(self.cuts[name]) + 1).cumsum()[:-1]
        labels = self._decisions.features[name].labels or ()
        return np.bincount(codes, amounts, len(labels)).astype(float)

    def _best(self, gains: Mapping[str, Floats]) -> _Split:
        """Earlier features win ties, and the middle one of equally good cuts."""
        best = _NO_SPLIT
        for name, each in gains.items():
            if len(each) and (top := each.max()) - 1e-9 * abs(top) > best.gain:
                ties = np.flatnonzero(each >= top - 1e-12 * abs(top))
                number = ties[len(ties) // 2 if name in self.cuts else 0]
                best = _Split(float(top), self._test(name, number))
        return best

    def _richest(self, rows: Rows, amounts: Floats, names: Sequence[str]) -> _Split:
        return self._best(
            {name: self._passing(name, self.codes[name][rows], amounts) for name in names}
        )

    def _least_squares(self, rows: Rows, weighted: Floats, weights: Floats) -> _Split:
        gains, total = {}, weights.sum()
        centred = weighted - weights * weighted.sum() / total
        for name, codes in self.codes.items():
            codes = codes[rows]
            sums, passed = (self._passing(name, codes, each) for each in (centred, weights))
            balance = passed * (total - passed) / total
            gains[name] = np.where(
                balance > 1e-11 * total, sums**2 / np.maximum(balance, 1e-300), -1
            )
        return self._best(gains)


def size(tree: Tree) -> int:
    """The number of leaves."""
    return size(tree["then"]) + size(tree["else"]) if isinstance(tree, dict) else 1


def tests(tree: Tree) -> Iterator[Test]:
    if isinstance(tree, dict):
        yield tree
        yield from tests(tree["then"])
        yield from tests(tree["else"])


def tested(tree: Tree) -> set[str]:
    return {test["feature"] for test in tests(tree)}


def grafted(tree: Tree, act: Tree, deliberate: Tree) -> Tree:
    """The tree with another in place of each leaf, by the leaf's likelier choice."""
    if not isinstance(tree, dict):
        return deliberate if tree > 0.5 else act
    passed, failed = (grafted(tree[side], act, deliberate) for side in ("then", "else"))
    return passed if passed == failed else {**tree, "then": passed, "else": failed}


def rounded(tree: Tree) -> Tree:
    """The likelier choice in each leaf."""
    return grafted(tree, 0, 1)


def planning(tree: Tree) -> Tree:
    """Deliberate when there is no plan, and otherwise as the tree says."""
    return tree if tree == 1 else {"feature": HAS_PLAN, "is": False, "then": 1, "else": tree}


def imitation(decisions: Decisions, answers: Floats, names: Sequence[str]) -> Tree | None:
    """A small tree over the named features that gives these answers in every row, if there is one.

    Trees over `has_plan` and one other feature come first, since a tree that tests what a rule
    itself tests is also right in states that were never met.
    """
    edges = {}
    for name in names:
        if (column := decisions.features[name]).labels is None:
            # A rule's cut lies beside the least or the greatest value with one of the answers.
            planned = decisions.features[HAS_PLAN].values == 1
            groups = [column.values[planned & (answers == choice)] for choice in (0, 1)]
            distinct = np.unique(column.values)
            ends = [each for group in groups if len(group) for each in (group.min(), group.max())]
            places = {place + up for place in np.searchsorted(distinct, ends) for up in (0, 1)}
            beside = [short(*distinct[at - 1 : at + 1]) for at in places if 0 < at < len(distinct)]
            edges[name] = sorted({*beside, *_cuts(column, decisions)})
    others = [name for name in names if name != HAS_PLAN]
    for tested in [*([HAS_PLAN, name] for name in others), [HAS_PLAN, *others]]:
        leaves = 3 if len(tested) == 2 and len(others) > 1 else _IMITATION_LEAVES
        splitter = Splitter(decisions, edges, tested)
        tree = rounded(splitter.regress(answers, np.ones(len(answers)), leaves))
        if np.array_equal(decisions.answers(tree), answers):
            return tree
    return None


def short(low: float, high: float) -> float:
    """A finite number of few digits that is above `low`, and at most `high`."""
    if math.isinf(low) or math.isinf(high):
        return BEYOND if math.isinf(high) else -BEYOND
    if low < 0 <= high:
        return 0.0
    low, high = float(low), float(high)
    for digits in range(17):
        for near in (high, low / 2 + high / 2):
            if low < (cut := float(f"{near:.{digits}e}")) <= high:
                return cut
    return high


def _cuts(column: Column, decisions: Decisions) -> Floats:
    ends = [end for end in (-np.inf, np.inf) if end in column.values]
    marks = np.sort(np.append(quantiles(column, decisions.choices, _CUTS), ends)).tolist()
    cuts = np.array([short(low, high) for low, high in pairwise(marks)])
    # Between whole numbers, a cut is a whole number.
    return np.unique(np.ceil(cuts)) if np.array_equal(marks, np.ceil(marks)) else cuts


def in_words(tree: Tree) -> str:
    """When the tree deliberates, such as "not has_plan or drift >= 0.1"."""
    if not isinstance(tree, dict):
        return "always" if tree else "never"
    name, sides = tree["feature"], (tree["then"], tree["else"])
    if "below" in tree:
        cut = f"{tree['below']!r}".removesuffix(".0")
        words = f"{name} < {cut}", f"{name} >= {cut}"
    elif isinstance(tree["is"], bool):
        words = (name, f"not {name}") if tree["is"] else (f"not {name}", name)
    else:
        words = f"{name} is {tree['is']!r}", f"{name} is not {tree['is']!r}"
    if 1 in sides:
        other = sides[sides[0] == 1]
        return words[sides[0] != 1] + (f" or {in_words(other)}" if other else "")
    return " or ".join(
        f"{word} and ({in_words(side)})" for word, side in zip(words, sides, strict=True) if side
    )
