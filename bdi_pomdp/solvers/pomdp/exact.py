"""Exact value iteration by incremental pruning (Cassandra, Littman and Zhang, 1997).

    V'  =  prune ∪_a ( r_a + prune(… prune(V_a1 ⊕ V_a2) … ⊕ V_ak) ),   V_ao = prune { γ T_a O_ao α }

where ⊕ is the set of all pairwise sums. The result holds at every belief, not just the start.
"""

import math
from typing import NamedTuple

import numpy as np

from bdi_pomdp.models.pomdp import POMDP
from bdi_pomdp.solvers.pomdp.clock import MEMORY, STALLED, Clock
from bdi_pomdp.solvers.pomdp.controllers import Machine, placed
from bdi_pomdp.solvers.pomdp.envelope import greatest_rise, undominated
from bdi_pomdp.solvers.pomdp.evaluation import evaluate
from bdi_pomdp.solvers.pomdp.layout import Layout, split
from bdi_pomdp.solvers.pomdp.outcome import Outcome
from bdi_pomdp.solvers.pomdp.plans import Plans
from bdi_pomdp.solvers.pomdp.problem import (
    Array,
    Floats,
    Problem,
    discounted_steps,
    flatten,
    offsets,
)
from bdi_pomdp.solvers.pomdp.relaxations import blind_values, informed_values, value_at_start
from bdi_pomdp.solvers.pomdp.search import memory_limit

_RELATIVE_MARGIN = 1e-11
_CALL_WORK = 20_000


class Stopped(Exception):
    """The work must end now. The argument says why."""


class Stage(NamedTuple):
    """Vectors, their actions, and `successors[vector][observation]` in the stage before."""

    vectors: Floats
    actions: Array
    successors: Array


class Pruner:
    """Makes one stage from another, within the clock's limits and a budget of work."""

    def __init__(self, model: POMDP, clock: Clock, budget: float = math.inf) -> None:
        self._model, self._clock, self._budget, self._memory = model, clock, budget, memory_limit()
        self._observations = [matrix.tocsc() for matrix in model.observations]
        # No vector passes through more prunings than this in one step.
        self.prunings = 2 * max(
            int(np.count_nonzero(np.diff(each.indptr))) for each in self._observations
        )

    def spend(self, work: int) -> None:
        """Count work, and raise `Stopped` if it is time to."""
        self._budget -= work + _CALL_WORK
        if reason := self._clock.stopped or ("its budget is spent" if self._budget < 0 else None):
            raise Stopped(reason)

    def step(self, vectors: Floats, margin: float) -> Stage:
        """One exact backup. Each pruning may lower the envelope by `margin`."""
        parts = [
            self._for_action(action, vectors, margin) for action in range(self._model.n_actions)
        ]
        union = Stage(*map(np.concatenate, zip(*parts, strict=True)))
        kept = np.sort(undominated(union.vectors, margin, self.spend))
        self._memory -= sum(field[kept].nbytes for field in union)
        return Stage(*(field[kept] for field in union))

    def _for_action(self, action: int, vectors: Floats, margin: float) -> Stage:
        model, sights = self._model, self._observations[action]
        sums, successors = (
            model.rewards[None, :, action],
            np.zeros((1, model.n_observations), np.int32),
        )
        for observation in np.flatnonzero(np.diff(sights.indptr)):
            entries = slice(*sights.indptr[observation : observation + 2])
            states, weighted = sights.indices[entries], np.zeros(vectors.shape[::-1])
            weighted[states] = model.discount * sights.data[entries, None] * vectors.T[states]
            projected = (model.transitions[action] @ weighted).T
            useful = undominated(projected, margin, self.spend)
            pairs = len(sums) * len(useful)
            self.spend(4 * (pairs + len(vectors)) * model.n_states)
            if pairs * (16 * model.n_states + 4 * model.n_observations) > self._memory:
                raise Stopped(MEMORY)
            sums = (sums[:, None] + projected[useful]).reshape(pairs, -1)
            # Adding one vector to a pruned set leaves it pruned.
            kept = (
                np.arange(pairs)
                if pairs in (len(useful), len(successors))
                else undominated(sums, margin, self.spend)
            )
            sums, successors = sums[kept], successors[kept // len(useful)]
            successors[:, observation] = useful[kept % len(useful)]
        return Stage(sums, np.full(len(sums), action), successors)


def solve_finite(
    model: POMDP, horizon: int, tolerance: float, clock: Clock, budget: float = math.inf
) -> Outcome:
    """The optimal vectors for each number of steps left. Raises `Stopped` if it cannot finish."""
    pruner, stages, error = (
        Pruner(model, clock, budget),
        [_idle(model, np.zeros((1, model.n_states)))],
        0.0,
    )
    least, most = float(model.rewards.min()), float(model.rewards.max())
    allowed = tolerance / 2 / pruner.prunings / discounted_steps(model.discount, horizon)
    for step in range(1, horizon + 1):
        scale = np.abs(stages[-1].vectors).max() + max(-least, most)
        margin = min(_RELATIVE_MARGIN * scale, allowed)
        stages.append(pruner.step(stages[-1].vectors, margin))
        value, error = (
            _at_start(model, stages[-1]),
            model.discount * error + pruner.prunings * margin,
        )
        rest = model.discount**step * discounted_steps(model.discount, horizon - step)
        clock.report(
            value + rest * least, value + error + rest * most, step, len(stages[-1].vectors)
        )
    vectors, actions, _ = map(np.concatenate, zip(*stages[:0:-1], strict=True))
    steps_left = np.repeat(
        np.arange(horizon, 0, -1), [len(stage.actions) for stage in stages[:0:-1]]
    )
    return Outcome(
        value,
        value + error,
        horizon,
        None,
        vectors,
        actions,
        steps_left,
        lambda: _plans(model, horizon, stages),
    )


def solve_discounted(model: POMDP, tolerance: float, clock: Clock) -> Outcome:
    """Iterate up from the blind policies until the residual proves the tolerance."""
    problem, pruner = flatten(model), Pruner(model, clock)
    stages = [_idle(model, blind_values(problem, tolerance / 10, clock))]
    lower = _at_start(model, stages[0])
    upper = value_at_start(problem, informed_values(problem, tolerance / 10, clock))
    stopped, error_bound = None, math.inf
    try:
        while error_bound > tolerance:
            before = stages[-1].vectors
            margin = max(
                tolerance / 20 / pruner.prunings / problem.reach, 1e-14 * np.abs(before).max()
            )
            stage = pruner.step(before, margin)
            rise = max(0.0, greatest_rise(stage.vectors, before, pruner.spend))
            # Pruning can leave the envelope a little lower, and acting greedily pays for that.
            fall = max(0.0, greatest_rise(before, stage.vectors, pruner.spend))
            stages.append(stage)
            above = (model.discount * rise + pruner.prunings * margin) * problem.reach
            below = model.discount * fall * problem.reach
            lower, upper = (
                _at_start(model, stage) - below,
                min(upper, _at_start(model, stage) + above),
            )
            clock.report(lower, upper, len(stages) - 1, len(stage.vectors))
            error_bound = above + below
            if error_bound > tolerance and rise <= pruner.prunings * margin:
                raise Stopped(STALLED)
    except Stopped as stop:
        stopped = str(stop)
    vectors, actions, _ = stages[-1]
    return Outcome(
        lower,
        upper,
        len(stages) - 1,
        stopped,
        vectors,
        actions,
        np.ones_like(actions),
        lambda: _plans(model, None, stages),
    )


def _idle(model: POMDP, vectors: Floats) -> Stage:
    """A first stage, in which vector a repeats action a."""
    actions = np.arange(len(vectors))
    return Stage(vectors, actions, np.repeat(actions[:, None], model.n_observations, axis=1))


def _at_start(model: POMDP, stage: Stage) -> float:
    return float((stage.vectors * model.start).sum(axis=1).max())


def _plans(model: POMDP, horizon: int | None, stages: list[Stage]) -> tuple[Problem, Layout, Plans]:
    """All the stages as one set of plans, from the best vector at the start."""
    first = offsets(np.array([len(stage.actions) for stage in stages]))
    successors = [stage.successors + first[max(index - 1, 0)] for index, stage in enumerate(stages)]
    start = int(first[-2] + (stages[-1].vectors * model.start).sum(axis=1).argmax())
    machine = Machine(
        np.concatenate([stage.actions for stage in stages]), np.concatenate(successors), start
    )
    problem = flatten(model, horizon)
    layout = split(problem)
    return problem, layout, evaluate(problem, layout, placed(layout, machine))
