"""The statistics of a comparison.

Repeats of one model are not independent, so every test here takes the model as its unit. `times`
is [model][solver]: the median over the repeats, where an unsolved run counts as infinite.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import stats

from bdi_pomdp.experiments.comparison.design import FAILED, OUTCOMES, SOLVED, TIMED_OUT
from bdi_pomdp.trials.statistics import Estimate, paired_difference

SUBSETS = 1000
SHUFFLES = 1999

Times = NDArray[np.float64]


class ChiSquare(NamedTuple):
    statistic: float
    freedom: int
    p_value: float
    least_expected: float


def chi_square(counts: ArrayLike) -> ChiSquare:
    """Pearson's test that counts[solver][outcome] do not depend on the solver."""
    table = np.asarray(counts, float)
    table = table[table.any(axis=1)][:, table.any(axis=0)]
    test = stats.chi2_contingency(table, correction=False)
    return ChiSquare(test.statistic, test.dof, test.pvalue, test.expected_freq.min())


def count_outcomes(outcomes: NDArray[np.int64]) -> NDArray[np.int64]:
    """[solver][outcome], from outcomes[model][solver] that are places in `OUTCOMES`."""
    return (outcomes[..., None] == np.arange(len(OUTCOMES))).sum(axis=0)


def paired_p_value(outcomes: NDArray[np.int64], seed: int) -> float:
    """How often χ² is as large when each model's outcomes are dealt to the solvers at random.

    Unlike the χ² distribution, this allows for small counts, and for solvers sharing the models.
    """
    random = np.random.default_rng(seed)
    expected = count_outcomes(outcomes).mean(axis=0)

    def statistic(dealt: NDArray[np.int64]) -> float:
        return float(((count_outcomes(dealt) - expected) ** 2 / np.maximum(expected, 1e-9)).sum())

    seen = statistic(outcomes) - 1e-9
    as_large = sum(statistic(random.permuted(outcomes, axis=1)) >= seen for _ in range(SHUFFLES))
    return (as_large + 1) / (SHUFFLES + 1)


def typical_seconds(times: Times, cutoff: float) -> Times:
    """Each solver's geometric mean time, with the cut-off for what it had not solved by then."""
    return np.exp(np.log(np.minimum(times, cutoff)).mean(axis=0))


def ranks(times: Times, cutoff: float, by_time: bool = True) -> NDArray[np.int64]:
    """1 is best: most models solved by the cut-off, and then the least typical time."""
    score = -1.0 * (times <= cutoff).sum(axis=0)
    if by_time:
        score += typical_seconds(times, cutoff) / (2 * cutoff)
    return 1 + (score < score[:, None]).sum(axis=1)


def rank_dominance(
    times: Times, cutoff: float, size: int, seed: int, by_time: bool = True
) -> NDArray[np.float64]:
    """[x][y]: the share of random subsets of `size` models on which x ranks above y.

    A tie counts for neither.
    """
    random = np.random.default_rng(seed)
    subsets = (random.choice(len(times), size, replace=False) for _ in range(SUBSETS))
    ranked = np.array([ranks(times[subset], cutoff, by_time) for subset in subsets])
    return (ranked[:, :, None] < ranked[:, None, :]).mean(axis=0)


def log_ratio(times: Times, solver: int, other: int) -> Estimate:
    """The mean logarithm of one solver's time over another's, on the models that both solved."""
    logs = np.log(np.where(np.isfinite(times), times, np.nan))
    return paired_difference(logs[:, solver], logs[:, other])


def median_runs(runs: pd.DataFrame) -> pd.DataFrame:
    """For each model and solver, the run in the middle, or the worse of the two there.

    Runs are in order of outcome and time, so it is solved only if most of the repeats are.
    """
    keys = ["model", "solver"]
    worse = runs["outcome"].map({SOLVED: 0, TIMED_OUT: 1, FAILED: 2})
    ordered = runs.assign(worse=worse).sort_values(["worse", "seconds"], kind="stable")
    groups = ordered.groupby(keys)
    middle = ordered[groups.cumcount() == groups["worse"].transform("size") // 2]
    middle = middle.assign(first=runs.groupby(keys, sort=False).ngroup())
    return middle.sort_values("first").drop(columns=["worse", "first"])


class Contest:
    """The runs on one kind of model, all of which every solver here has faced."""

    def __init__(self, runs: pd.DataFrame, cutoff: float) -> None:
        self.runs, self.cutoff, self.kind = runs, cutoff, runs["kind"].iloc[0]
        self.models, self.solvers = list(runs["model"].unique()), list(runs["solver"].unique())
        self.medians = median_runs(runs)
        self.outcomes = self._table(self.medians["outcome"].map(OUTCOMES.index))
        solved = self.medians["outcome"] == SOLVED
        self.times: Times = self._table(self.medians["seconds"].where(solved, np.inf))
        self.ranks = ranks(self.times, cutoff)
        self.order = [int(place) for place in np.argsort(self.ranks, kind="stable")]

    def _table(self, column: pd.Series) -> NDArray[Any]:
        cells = self.medians.assign(cell=column).pivot(
            index="model", columns="solver", values="cell"
        )
        return cells.loc[self.models, self.solvers].to_numpy()


def contests(runs: pd.DataFrame, cutoff: float) -> list[Contest]:
    return [Contest(group, cutoff) for _, group in runs.groupby("kind", sort=False)]
