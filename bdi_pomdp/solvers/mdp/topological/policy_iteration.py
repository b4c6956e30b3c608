"""Policy iteration on a block, with a proof, for when sweeps converge slowly.

A policy's values v bound the optimum on one side, to within the error of `state_elimination`. The
other side, the hopeful one, has three proofs, which are tried in turn.

1. Every other action is clearly worse, as in a Markov chain. This holds however long a run takes.
2. Let w be the expected sum of v over the states visited, so that w − Pw = v. Then v ± ηw passes
   `optimistic.verify` with a slack of ηv in every state, which covers rounding. Where a tied action
   breaks it, the policy takes that action and w grows. The error is η times the expected steps.
3. A plain guess, which may need many sweeps to verify.
"""

import numpy as np

from bdi_pomdp.common.kernels import kernel
from bdi_pomdp.models.operator import Values
from bdi_pomdp.models.pairs import Indices
from bdi_pomdp.solvers.mdp.topological.blocks import (
    ONE,
    SWEEP_LIMIT,
    SWEEPS,
    TINY,
    UNDERFLOW,
    Block,
    BlockProgress,
    Reach,
    better,
    ceiling,
    pair_value,
)
from bdi_pomdp.solvers.mdp.topological.optimistic import LOWER, UPPER, sweep, verify, verify_margin
from bdi_pomdp.solvers.mdp.topological.qualitative import find_proper_policy
from bdi_pomdp.solvers.mdp.topological.state_elimination import (
    EVALUATED,
    NEVER_LEAVES,
    TOO_COSTLY,
    evaluate,
)

_SWEEPS_BETWEEN, _LAST_TRIES = np.array([6, 5000])
# Evaluations in a row that may hardly change the values, or fail to give a proof.
_PATIENCE = 30
# Bounds that are relatively wider than this are of no use.
_WIDEST = 1e-3


@kernel()
def iterate_policies(
    block: Block, reach: Reach, work: BlockProgress, margin: float, budget: Values
) -> bool:
    """Improve `work`, aiming at a relative error of `margin`. Its bounds hold throughout.

    Returns whether nothing more can be done. It is false if a limit is reached, or if evaluations
    would read more entries than `budget` allows.
    """
    maximize, signals = reach.maximize, reach.signals
    policy, idle, step = work.policy.copy(), 0, 0
    _improve(block, maximize, work.values, policy, 0.0)
    while True:
        step += 1
        if step > signals[SWEEP_LIMIT]:
            return False
        signals[SWEEPS] = max(signals[SWEEPS], step)
        outcome, found, error = evaluate(block, policy, work.values, budget, signals)
        if outcome == NEVER_LEAVES and step == 1:
            find_proper_policy(block, policy)
            continue
        if outcome != EVALUATED or not _most_steps(found) < np.inf:
            return outcome != TOO_COSTLY
        change = _adopt(work, maximize, policy, found, error)
        idle = idle + 1 if change < 1e-12 else 0
        if len(block.leak) == len(policy) or idle > _PATIENCE:
            break
        # A smaller gain in each step cannot add up to the margin.
        gain = max(margin / _most_steps(found) / 8, 2 * block.precision)
        if not _improve(block, maximize, _look_ahead(block, reach, found, 0.0), policy, gain):
            break

    hopeful = 1 if maximize else 0
    if error < _WIDEST and _others_are_worse(block, reach, work, error):
        for state, value in enumerate(work.values):
            work.bounds[state, hopeful] = value * (1 + error if maximize else 1 - error)
        if error <= margin:
            return True
    outcome = _prove(block, reach, work, hopeful, margin, budget)
    # The policy's own side can often be proven more tightly than by elimination's worst case.
    loose = outcome != TOO_COSTLY and error > max(margin, 2 * block.precision * _most_steps(found))
    if loose and _prove(block, reach, work, 1 - hopeful, margin, budget) == TOO_COSTLY:
        return False
    if outcome == NEVER_LEAVES and len(block.leak) > len(policy):
        margin = max(margin, 1e-10)
        while margin < _WIDEST:
            if verify_margin(block, reach, work, margin, UPPER if maximize else LOWER, _LAST_TRIES):
                break
            margin *= 30
    return outcome != TOO_COSTLY


@kernel()
def _prove(
    block: Block, reach: Reach, work: BlockProgress, side: int, margin: float, budget: Values
) -> int:
    """The second proof, for column `side` of the bounds. `NEVER_LEAVES` means that it failed."""
    policy, least_slack = work.policy.copy(), 2 * block.precision
    slack, sign = max(margin, least_slack), 1.0 if side else -1.0
    spread = np.empty(len(policy))
    for _ in range(_PATIENCE):
        outcome, found, _ = evaluate(block, policy, work.values, budget, reach.signals)
        if outcome != EVALUATED:
            return outcome
        steps = _most_steps(found)
        if not slack * steps <= margin:
            slack = max(margin / steps / 2, least_slack)
        if not slack * steps < _WIDEST:
            break
        for state, value in enumerate(work.values):
            spread[state] = sign * (found[state, 0] - value) + slack * found[state, 1]
        if verify(block, reach, work, spread, UPPER if side else LOWER, _SWEEPS_BETWEEN):
            return EVALUATED
        changed = 0
        if side == reach.maximize:
            hopeful = _look_ahead(block, reach, found, sign * slack)
            changed = _improve(block, reach.maximize, hopeful, policy, slack / 4)
        if not changed:
            slack = least_slack = 2 * slack
    return NEVER_LEAVES


@kernel(_nrt=False)
def _most_steps(found: Values) -> float:
    """The largest w / v, which is like an expected number of steps. Infinite if v overflowed."""
    steps = 1.0
    for state in range(len(found)):
        if not found[state, 0] < np.inf:
            return np.inf
        steps = max(steps, min(found[state, 1] / max(found[state, 0], UNDERFLOW), 1e300))
    return steps


@kernel(_nrt=False)
def _adopt(
    work: BlockProgress, maximize: bool, policy: Indices, found: Values, error: float
) -> float:
    """Take a policy, its values and the bound that they give. Returns the relative change."""
    change = 0.0
    for state in range(len(policy)):
        value = max(found[state, 0], TINY)
        change = max(change, abs(value - work.values[state]) / max(value, UNDERFLOW))
        work.values[state], work.policy[state] = value, policy[state]
        if maximize:
            work.bounds[state, 0] = value * (1 - error) if error < _WIDEST else 0.0
        else:
            work.bounds[state, 1] = value * (1 + error)
    return change


@kernel()
def _look_ahead(block: Block, reach: Reach, found: Values, shift: float) -> Values:
    """v + `shift` · w, after a few sweeps, which carry an improvement further than one step."""
    values = np.empty(len(found))
    for state in range(len(found)):
        value = found[state, 0] + (shift * found[state, 1] if shift else 0.0)
        values[state] = min(max(value, TINY), ceiling(reach))
    for _ in range(_SWEEPS_BETWEEN):
        sweep(block, reach.maximize, values, 1 + shift)
    return values


@kernel(_nrt=False, fastmath={"contract"})
def _improve(block: Block, maximize: bool, values: Values, policy: Indices, margin: float) -> int:
    """Take each pair that is better than the one held by a relative `margin`. Returns how many."""
    changed, pair = 0, np.uint64(0)
    for state in range(np.uint64(len(values))):
        held = choice = np.uint64(policy[state])
        best = pair_value(block, held, values) * (1 + margin if maximize else 1 - margin)
        while pair < block.first_pair[state + ONE]:
            value = pair_value(block, pair, values)
            if better(value, best, maximize) and max(value, best) > 2 * TINY:
                best, choice = value, pair
            pair += ONE
        policy[state], changed = choice, changed + (choice != held)
    return changed


@kernel()
def _others_are_worse(block: Block, reach: Reach, work: BlockProgress, error: float) -> bool:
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
