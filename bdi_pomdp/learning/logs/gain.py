"""Estimate from logs alone what a table would gain over the logged behaviour.

The table that looks best on some rows is flattered by those rows. So each fifth of the logs is held
out in turn, a table is learned from the rest, and the held-out rows correct the value that the
model gives it: J = Σ start·V + Σ visits(s, a)·mean δ(s, a), the doubly robust estimate. The spread
over stretches of the logs gives the interval.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import lgmres

from bdi_pomdp.learning.estimation.experience import Floats, Steps, Tally
from bdi_pomdp.learning.estimation.model import Choices, EstimatedModel
from bdi_pomdp.learning.verdict import Gain
from bdi_pomdp.trials.statistics import estimate

FOLDS, STRETCHES = 5, 20


def estimate_gain(steps: Steps, learner: Callable[[EstimatedModel, Steps], Choices]) -> Gain:
    """The gain in reward per episode of the tables that the learner makes."""
    total = len(steps.pairs)
    bounds = np.linspace(0, total, STRETCHES + 1).astype(int)
    stretches = [steps.take(slice(*ends)) for ends in pairwise(bounds)]
    tallies = [Tally.from_steps(stretch) for stretch in stretches]
    last = np.flatnonzero(steps.successors < 0)
    starts = steps.pairs[np.append(0, last[:-1] + 1)] >> 1
    length = steps.durations.sum() / len(last)

    gains = []
    for fold in range(FOLDS):
        kept = [each for each in range(STRETCHES) if each % FOLDS != fold]
        model = EstimatedModel(Tally.join([tallies[each] for each in kept]))
        choices = learner(model, Steps.join([stretches[each] for each in kept]))[model.states]
        start = np.bincount(model.number(starts), minlength=len(model.states) + 2) / len(starts)
        tries = model.tries.reshape(-1, 2)
        ours = _Evaluation(model, choices.astype(float), start)
        logged = _Evaluation(model, tries[:, 1] / tries.sum(axis=1), start)
        # From a discounted return to the reward of an episode of the usual length.
        scale = length / (model.pace * logged.visits @ model.durations[:-2])
        gains += [
            scale * (ours.value(held) - logged.value(held)) for held in stretches[fold::FOLDS]
        ]
    gain = estimate(gains)
    return Gain(float(gain.mean), *map(float, gain.interval()))


class _Evaluation:
    """A model's values and discounted visits, when each state deliberates with a given chance."""

    def __init__(self, model: EstimatedModel, chances: Floats, start: Floats) -> None:
        count = len(chances)
        weights = np.append(np.column_stack([1 - chances, chances]), [1, 0])
        states = np.append(np.arange(2 * count) >> 1, [count, count + 1])
        mix = sparse.csr_array((weights, (states, np.arange(2 * count + 2))))
        moves = mix @ sparse.diags_array(model.discounts) @ model.transitions
        system = sparse.eye_array(count + 2) - moves
        self._model, self._start = model, start
        self._values = _solved(system, mix @ model.rewards)
        self._advantages = model.action_values(self._values) - self._values[states]
        self.visits = (mix.T @ _solved(system.T, start))[:-2]

    def value(self, held: Steps) -> float:
        model = self._model
        rows = 2 * model.number(held.pairs >> 1) + (held.pairs & 1)
        known = rows < len(self.visits)
        errors = model.errors(self._values, held.take(known), rows[known])
        # How often the logged agent made each choice is an estimate too.
        errors += self._advantages[rows[known]]
        # Each step stands for its pair's visits, over the tries that a stretch is expected to hold.
        expected = np.maximum(model.tries, 1) * len(rows) / model.tries.sum()
        return float(self._start @ self._values + (self.visits / expected)[rows[known]] @ errors)


def _solved(system: Any, right: NDArray[Any]) -> Floats:
    # What error is left is of second order in a doubly robust estimate.
    return lgmres(system, right, rtol=1e-9, inner_m=50, maxiter=200)[0]
