"""Exact value iteration by incremental pruning (Cassandra, Littman and Zhang, 1997).

    V'  =  prune ∪_a ( r_a + prune(… prune(V_a1 ⊕ V_a2) … ⊕ V_ak) ),   V_ao = prune { γ T_a O_ao α }

where ⊕ is the set of all pairwise sums. The result holds at every belief, not just the start.
"""

import math
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from bdi_pomdp.models.pomdp import POMDP
from bdi_pomdp.solvers.clock import Stopped
from bdi_pomdp.solvers.pomdp.arrays import Array, Floats, offsets
from bdi_pomdp.solvers.pomdp.controllers import MooreMachine, VectorSet
from bdi_pomdp.solvers.pomdp.exact.envelope import greatest_rise, undominated
from bdi_pomdp.solvers.pomdp.flat_model import discounted_steps, flatten
from bdi_pomdp.solvers.pomdp.progress import MEMORY, STALLED, POMDPClock, memory_limit
from bdi_pomdp.solvers.pomdp.raw_solution import POMDPRequest, RawSolution
from bdi_pomdp.solvers.pomdp.relaxations import blind_values, informed_values, value_at_start
from bdi_pomdp.solvers.pomdp.search.anytime import solve_search

_RELATIVE_MARGIN = 1e-11
_CALL_WORK = 20_000


class Stage(NamedTuple):
    """Vectors, their actions, and `successors[vector][observation]` in the stage before."""

    vectors: Floats
    actions: Array
    successors: Array


class Pruner:
    """Makes one stage from another, within the clock's limits and a budget of work."""

    def __init__(self, model: POMDP, clock: POMDPClock, budget: float = math.inf) -> None:
        self._model, self._clock, self._budget, self._memory = model, clock, budget, memory_limit()
        self._observations = []
        for matrix in model.observations:
            clock.spend(4 * matrix.nnz)
            self._observations.append(matrix.tocsc())
        # No vector passes through more prunings than this in one step.
        self.prunings = 2 * int(
            max(np.count_nonzero(np.diff(m.indptr)) for m in self._observations)
        )

    def spend(self, work: int) -> None:
        """Count work, and raise `Stopped` if it is time to."""
        self._budget -= work + _CALL_WORK
        self._clock.check()
        if self._budget < 0:
            raise Stopped("its budget is spent")

    def step(self, vectors: Floats, margin: float) -> Stage:
        """One exact backup. Each pruning may lower the envelope by `margin`."""
        parts = [self._for_action(each, vectors, margin) for each in range(self._model.n_actions)]
        union = Stage(*map(np.concatenate, zip(*parts, strict=True)))
        kept = np.sort(undominated(union.vectors, margin, self.spend))
        self._memory -= sum(field[kept].nbytes for field in union)
        return Stage(*(field[kept] for field in union))

    def _for_action(self, action: int, vectors: Floats, margin: float) -> Stage:
        model, emissions = self._model, self._observations[action]
        sums = model.rewards[None, :, action]
        successors = np.zeros((1, model.n_observations), np.int32)
        for observation in np.flatnonzero(np.diff(emissions.indptr)):
            entries = slice(*emissions.indptr[observation : observation + 2])
            states, weighted = emissions.indices[entries], np.zeros(vectors.shape[::-1])
            weighted[states] = model.discount * emissions.data[entries, None] * vectors.T[states]
            projected = (model.transitions[action] @ weighted).T
            useful = undominated(projected, margin, self.spend)
            pairs = len(sums) * len(useful)
            self.spend(4 * (pairs + len(vectors)) * model.n_states)
            if pairs * (16 * model.n_states + 4 * model.n_observations) > self._memory:
                raise Stopped(MEMORY)
            sums = (sums[:, None] + projected[useful]).reshape(pairs, -1)
            # Adding one vector to a pruned set leaves it pruned.
            pruned = pairs in (len(useful), len(successors))
            kept = np.arange(pairs) if pruned else undominated(sums, margin, self.spend)
            sums, successors = sums[kept], successors[kept // len(useful)]
            successors[:, observation] = useful[kept % len(useful)]
        return Stage(sums, np.full(len(sums), action), successors)


def solve_exact(request: POMDPRequest, clock: POMDPClock) -> RawSolution:
    if request.horizon is None:
        return _solve_discounted(request.model, request.tolerance, clock)
    try:
        return solve_finite(request.model, request.horizon, request.tolerance, clock)
    except Stopped as stop:
        # Its stages are for fewer steps than were asked, so only the search's first bounds stand.
        with suppress(Stopped):
            return solve_search(request, POMDPClock(0))._replace(stopped=str(stop))
        raise


def solve_finite(
    model: POMDP, horizon: int, tolerance: float, clock: POMDPClock, budget: float = math.inf
) -> RawSolution:
    """The optimal vectors for each number of steps left. Raises `Stopped` if it cannot finish."""
    pruner, error = Pruner(model, clock, budget), 0.0
    stages = [_first_stage(model, np.zeros((1, model.n_states)))]
    least, most = float(model.rewards.min()), float(model.rewards.max())
    allowed = tolerance / 2 / pruner.prunings / discounted_steps(model.discount, horizon)
    for step in range(1, horizon + 1):
        scale = np.abs(stages[-1].vectors).max() + max(-least, most)
        margin = min(_RELATIVE_MARGIN * scale, allowed)
        stages.append(pruner.step(stages[-1].vectors, margin))
        value, count = _at_start(model, stages[-1]), len(stages[-1].vectors)
        error = model.discount * error + pruner.prunings * margin
        rest = model.discount**step * discounted_steps(model.discount, horizon - step)
        clock.report(value + rest * least, value + error + rest * most, step, count)
    vectors, actions, _ = map(np.concatenate, zip(*stages[:0:-1], strict=True))
    counts = [len(stage.actions) for stage in stages[:0:-1]]
    policy = VectorSet(vectors, actions, np.repeat(np.arange(horizon, 0, -1), counts))
    return RawSolution(value, value + error, horizon, None, policy, _machine(model, stages))


def _solve_discounted(model: POMDP, tolerance: float, clock: POMDPClock) -> RawSolution:
    """Iterate up from the blind policies until the residual proves the tolerance."""
    flat = flatten(model, None, clock)
    stages = [_first_stage(model, blind_values(flat, tolerance / 10, clock))]
    lower = _at_start(model, stages[0])
    upper = value_at_start(flat, informed_values(flat, tolerance / 10, clock))
    stopped, error_bound = None, math.inf
    try:
        pruner, before = Pruner(model, clock), stages[0].vectors
        # The blind policy of a heavily penalised action must not set the scale of rounding.
        scale = np.abs(before[undominated(before, 0.0, pruner.spend)]).max()
        while error_bound > tolerance:
            before = stages[-1].vectors
            margin = max(
                tolerance / 20 / pruner.prunings / flat.effective_horizon,
                1e-14 * scale,
            )
            stage = pruner.step(before, margin)
            rise = max(0.0, greatest_rise(stage.vectors, before, pruner.spend))
            # Pruning can leave the envelope a little lower, and acting greedily pays for that.
            fall = max(0.0, greatest_rise(before, stage.vectors, pruner.spend))
            stages.append(stage)
            scale = np.abs(stage.vectors).max()
            above = (model.discount * rise + pruner.prunings * margin) * flat.effective_horizon
            below = model.discount * fall * flat.effective_horizon
            lower = _at_start(model, stage) - below
            upper = min(upper, _at_start(model, stage) + above)
            clock.report(lower, upper, len(stages) - 1, len(stage.vectors))
            error_bound = above + below
            if error_bound > tolerance and rise <= pruner.prunings * margin:
                raise Stopped(STALLED)
    except Stopped as stop:
        stopped = str(stop)
    policy, machine = VectorSet(*stages[-1][:2]), _machine(model, stages)
    return RawSolution(lower, upper, len(stages) - 1, stopped, policy, machine)


def _first_stage(model: POMDP, vectors: Floats) -> Stage:
    """A first stage, in which vector a repeats action a."""
    actions = np.arange(len(vectors))
    return Stage(vectors, actions, np.repeat(actions[:, None], model.n_observations, axis=1))


def _at_start(model: POMDP, stage: Stage) -> float:
    return float((stage.vectors * model.start).sum(axis=1).max())


def _machine(model: POMDP, stages: list[Stage]) -> MooreMachine:
    """All the stages as one machine, from the best vector at the start."""
    first = offsets(np.array([len(stage.actions) for stage in stages]))
    successors = [stage.successors + first[max(index - 1, 0)] for index, stage in enumerate(stages)]
    start = int(first[-2] + (stages[-1].vectors * model.start).sum(axis=1).argmax())
    actions = np.concatenate([stage.actions for stage in stages])
    return MooreMachine(actions, np.concatenate(successors), start)
