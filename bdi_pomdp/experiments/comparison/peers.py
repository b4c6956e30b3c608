"""Other libraries' MDP solvers. Their own form of a model is built before the clock starts."""

from collections.abc import Callable
from importlib import import_module
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from bdi_pomdp.experiments.comparison import storm_peer
from bdi_pomdp.models.mdp import MDP

# A peer's cap on iterations is lifted, so that it meets the same limits as the others.
_NO_CAP = 10**9
# But their policy iteration can cycle among tied actions, long after it has the answer.
_POLICY_CAP = 1000

# Values, a policy if it gives one, and the iterations.
Solve = Callable[[], tuple[ArrayLike, ArrayLike | None, float]]


def _quantecon(model: MDP, method: str, tolerance: float) -> Solve:
    pairs = model.pairs
    rows = sparse.csr_matrix(pairs.rows()[pairs.row])
    problem = import_module("quantecon.markov").DiscreteDP(
        pairs.reward, rows, model.discount, pairs.owners(), model.pair_actions.astype(np.intp)
    )

    cap = _POLICY_CAP if method == "policy-iteration" else _NO_CAP

    def solve() -> tuple[ArrayLike, ArrayLike, int]:
        # Its values are promised to within half of epsilon.
        result = problem.solve(method.replace("-", "_"), epsilon=2 * tolerance, max_iter=cap)
        return result.v, result.sigma, result.num_iter

    return solve


def _pymdptoolbox(model: MDP, method: str, tolerance: float) -> Solve:
    toolbox = import_module("mdptoolbox.mdp")
    rewards = model.reward_table()
    # It has no unavailable actions: they stay in place, at a loss that nothing can make up for.
    missing = np.isinf(rewards)
    rewards[missing] = (
        model.pairs.reward.min() - 1 - np.ptp(model.pairs.reward) / (1 - model.discount)
    )
    transitions = [
        sparse.csr_matrix(model.transition_matrix(action) + sparse.diags_array(1.0 * stays))
        for action, stays in zip(model.action_names, missing.T, strict=True)
    ]
    if method == "value-iteration":
        solver = toolbox.ValueIteration(transitions, rewards, model.discount, tolerance, _NO_CAP)
    else:
        solver = toolbox.PolicyIteration(transitions, rewards, model.discount, max_iter=_POLICY_CAP)

    def solve() -> tuple[ArrayLike, ArrayLike, int]:
        solver.run()
        return solver.V, solver.policy, solver.iter

    return solve


class Peer(NamedTuple):
    module: str
    methods: tuple[str, ...]
    prepare: Callable[[MDP, str, float], Solve]
    extra: str = "peers"
    distribution: str = ""
    """Where it is not the peer's name."""


# The last method is the default.
PEERS = {
    "quantecon": Peer(
        "quantecon",
        ("value-iteration", "policy-iteration", "modified-policy-iteration"),
        _quantecon,
    ),
    "pymdptoolbox": Peer("mdptoolbox", ("value-iteration", "policy-iteration"), _pymdptoolbox),
    "storm": Peer("stormpy", storm_peer.METHODS, storm_peer.prepare_storm, "storm", "stormpy"),
}
PEER_SOLVERS = tuple(f"{name}:{method}" for name, peer in PEERS.items() for method in peer.methods)
STORM_SOLVERS = tuple(name for name in PEER_SOLVERS if name.startswith("storm:"))
