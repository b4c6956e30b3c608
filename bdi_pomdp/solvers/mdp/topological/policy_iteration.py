"""Policy iteration on a block, with a proof, for when sweeps converge slowly.

Let v be a policy's values and w its expected sum of v over the states visited, so that w − Pw = v.
The bounds v ± ηw then pass the test of `optimistic.verify` with a slack of ηv in every state, which
covers rounding. The policy is improved against the more hopeful of the two, until no other action
breaks it. The relative error is η times the expected number of steps.

Where that number is too large, the bound of `state_elimination` is used, which does not depend on
it. That proves the optimum if every other action is clearly worse, as it is in a Markov chain.
"""

import numpy as np

from bdi_pomdp.common.kernels import kernel
from bdi_pomdp.models.operator import Values
from bdi_pomdp.models.pairs import Indices
from bdi_pomdp.solvers.mdp.topological.blocks import (
    ONE,
    STOP,
    SWEEP_LIMIT,
    SWEEPS,
    TINY,
    Block,
    Estimate,
    Reach,
    better,
    ceiling,
    pair_value,
)
from bdi_pomdp.solvers.mdp.topological.optimistic import guess_and_verify, sweep, verify
from bdi_pomdp.solvers.mdp.topological.qualitative import find_proper_policy
from bdi_pomdp.solvers.mdp.topological.state_elimination import EVALUATED, NEVER_LEAVES, evaluate

_SWEEPS_BETWEEN, _LAST_TRIES = 6, 1000
# The proof has failed after this many evaluations in a row that hardly change the values.
_PATIENCE = 100
# Bounds v ± ηw that are relatively wider than this are of no use.
_WIDEST = 1e-4


@kernel()
def iterate_policies(
    block: Block, reach: Reach, work: Estimate, margin: float, budget: float
) -> bool:
    """Improve `work`, aiming at a relative error of `margin`. Its bounds hold throughout.

    Returns whether nothing more can be done. It is false if a limit is reached, or if one
    evaluation would read over `budget` entries.
    """
    values, size, maximize, signals = work.values, len(work.values), reach.maximize, reach.signals
    trial, idle = work.policy.copy(), 0
    slack, least_slack = max(margin, 4 * block.precision), 4 * block.precision
    _improve(block, maximize, values, trial, 0.0)
    for step in range(signals[SWEEP_LIMIT]):
        signals[SWEEPS] = max(signals[SWEEPS], step + 1)
        outcome, found, error = evaluate(block, trial, values, budget, signals)
        if outcome == NEVER_LEAVES and not step:
            find_proper_policy(block, trial)
            continue
        if outcome != EVALUATED or signals[STOP]:
            return outcome == NEVER_LEAVES
        change, steps = _adopt(work, maximize, trial, found, error)
        if not steps < np.inf:
            return True
        if slack * steps > margin:
            slack = max(margin / steps / 2, least_slack)
        width = slack * steps
        idle = idle + 1 if change < 1e-9 + min(4 * width, _WIDEST) or step > 1000 + size else 0
        usable = width < _WIDEST and idle < _PATIENCE // 2
        if len(block.leak) > size and idle < _PATIENCE:
            shift = (slack if maximize else -slack) * usable
            hopeful = _look_ahead(block, reach, values, found, shift)
            if _improve(
                block, maximize, hopeful, trial, slack / 2 if usable else 4 * min(error, 1e-9)
            ):
                continue
        direct = error < _WIDEST and _others_are_worse(block, reach, work, error)
        if change > 0.1 and not (direct and error <= margin) and idle < _PATIENCE:
            continue  # w was summed from other values than v.
        if usable and not (direct and error <= max(margin, width)):
            guess = np.empty((size, 2))
            for state in range(size):
                spread = slack * found[state, 1]
                guess[state, 0], guess[state, 1] = values[state] - spread, values[state] + spread
            if verify(block, reach, work, guess, _SWEEPS_BETWEEN):
                return True
            if not direct:
                slack = least_slack = 2 * slack if idle else slack
                continue
        for state in range(size if direct else 0):
            work.bounds[state, int(maximize)] = values[state] * (
                1 + error if maximize else 1 - error
            )
        if not direct:
            guess_and_verify(block, reach, work, max(margin, 1e-8), _LAST_TRIES)
        return True
    return False


@kernel(_nrt=False)
def _adopt(
    work: Estimate, maximize: bool, policy: Indices, found: Values, error: float
) -> tuple[float, float]:
    """Take a policy and its values. Returns their largest relative change and the largest w / v."""
    change, steps = 0.0, 1.0
    for state in range(len(policy)):
        value = max(found[state, 0], TINY)
        if not value < np.inf:
            return np.inf, np.inf
        change = max(change, abs(value - work.values[state]) / value)
        steps = max(steps, min(found[state, 1] / value, 1e300))
        work.values[state], work.policy[state] = value, policy[state]
        # A policy's value bounds the optimum on one side.
        if maximize:
            work.bounds[state, 0] = value * (1 - error) if error < _WIDEST else 0.0
        else:
            work.bounds[state, 1] = value * (1 + error)
    return change, steps


@kernel()
def _look_ahead(block: Block, reach: Reach, values: Values, found: Values, shift: float) -> Values:
    """v + `shift` · w, after a few sweeps, which carry an improvement further than one step."""
    hopeful, top = values.copy(), ceiling(reach)
    for state in range(len(values) if shift else 0):
        hopeful[state] = min(values[state] + shift * found[state, 1], top)
    for _ in range(_SWEEPS_BETWEEN):
        sweep(block, reach.maximize, hopeful, 1 + shift)
    return hopeful


@kernel(_nrt=False, fastmath={"contract"})
def _improve(block: Block, maximize: bool, values: Values, policy: Indices, margin: float) -> int:
    """Take each pair that is better than the one held by a relative `margin`. Returns how many."""
    changed, pair = 0, np.uint64(0)
    for state in range(np.uint64(len(values))):
        held = choice = np.uint64(policy[state])
        best = pair_value(block, held, values) * (1 + margin if maximize else 1 - margin)
        while pair < block.first_pair[state + ONE]:
            value = pair_value(block, pair, values)
            if better(value, best, maximize) and max(value, best) > TINY:
                best, choice = value, pair
            pair += ONE
        policy[state], changed = choice, changed + (choice != held)
    return changed


@kernel()
def _others_are_worse(block: Block, reach: Reach, work: Estimate, error: float) -> bool:
    """Whether each pair not taken is worse than its state's value, by more than the errors."""
    doubt = 4 * (error + block.precision)
    for state in range(len(work.policy)):
        for pair in range(block.first_pair[state], block.first_pair[state + 1]):
            value = pair_value(block, pair, work.values) * (
                1 + doubt if reach.maximize else 1 - doubt
            )
            if pair != work.policy[state] and not better(work.values[state], value, reach.maximize):
                return False
    return True
