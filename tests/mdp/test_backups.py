"""A backup that skips pairs, or reads a copy of the policy's rows, equals a full one."""

import numpy as np
import pytest

import bdi_pomdp as bp
from bdi_pomdp.models.families import garnet
from bdi_pomdp.solvers.mdp.context import SolveContext
from bdi_pomdp.solvers.mdp.explicit import ExplicitOperator


def model_with_ties(seed, size):
    """Two actions differ only in one row, and some actions are unavailable."""
    transitions, rewards, _ = garnet(size, seed, actions=5)[:3]
    transitions[4], rewards[:, 4] = transitions[3].copy(), rewards[:, 3]
    transitions[4].data[:2] = transitions[4].data[1::-1].copy()
    rewards[:, 1:][np.random.default_rng(seed).random((size, 4)) < 0.2] = -np.inf
    return bp.MDP(transitions, rewards, discount=0.97)


@pytest.mark.parametrize(("seed", "size", "threads"), [(0, 40, 1), (1, 1025, 1), (2, 9000, 2)])
def test_each_backup_of_a_policy_iteration(seed, size, threads):
    pairs = model_with_ties(seed, size).pairs
    operator, values = ExplicitOperator(pairs, SolveContext(threads=threads)), np.zeros(size)
    out, copies_read = np.empty(size), 0
    for step in range(8):
        if step == 4:
            # The copy is now of another policy's rows.
            operator.policy[::3] = pairs.first_pair[:-1:3]
        before = operator.policy.copy()
        copies_read += operator.evaluator.futures(before, values) is not None
        changed = operator.backup(values, out).changed
        scores = pairs.reward + pairs.discount * pairs.expect(values)
        rounding = operator.rounding(values)
        assert np.abs(out - pairs.best(scores)).max() <= rounding
        assert np.abs(out - scores[operator.policy]).max() <= rounding
        assert changed == np.count_nonzero(operator.policy != before)
        operator.evaluator.correct(values, operator.policy, operator.residual, 0.0, sweeps=5)
    assert copies_read == 6
