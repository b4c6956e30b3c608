"""Turn a query into a model for the solvers that only maximise. Pairs keep their numbers."""

import copy

import numpy as np

from bdi_pomdp.models.mdp import MDP
from bdi_pomdp.models.operator import Values
from bdi_pomdp.models.pairs import Mask, Pairs


def facing(model: MDP, minimize: bool) -> MDP:
    """The same numbers as costs if they are to be minimised, or else as rewards."""
    if minimize == model.costs:
        return model
    turned = copy.copy(model)
    turned.costs, turned.pairs = minimize, model.pairs._replace(reward=0.0 - model.pairs.reward)
    return turned


def stopping_at(model: MDP, ends: Mask) -> MDP:
    """The model in which these states are terminal too."""
    stopped = copy.copy(model)
    stopped.terminal = model.terminal | ends[: model.n_states]
    chosen = np.flatnonzero(np.repeat(ends, np.diff(model.pairs.first_pair)))
    stopped.pairs = redirected(model.pairs, chosen, model.pairs.owners()[chosen])
    stopped.pairs = stopped.pairs._replace(reward=model.pairs.reward.copy())
    stopped.pairs.reward[chosen] = 0.0
    return stopped


def redirected(pairs: Pairs, chosen: np.ndarray, targets: np.ndarray) -> Pairs:
    """Each of the chosen pairs moves for certain to its target, by a new row."""
    row, added = pairs.row.copy(), np.arange(1, len(chosen) + 1, dtype=np.uint32)
    row[chosen] = len(pairs.first_entry) - 2 + added
    return pairs._replace(
        row=row,
        first_entry=np.r_[pairs.first_entry, pairs.first_entry[-1] + added],
        successor=np.r_[pairs.successor, targets.astype(np.uint32)],
        probability=np.r_[pairs.probability, np.ones(len(chosen))],
    )


def in_own_sense(model: MDP, values: Values) -> Values:
    """Maximised values as the user reads them: costs as costs."""
    return 0.0 - values if model.costs else values


def stopping_chances(model: MDP) -> Values:
    """1 − γ for each pair, or for all. It keeps its digits where discount ** duration does not."""
    if model.pair_durations is None or not model.discount:
        return 1 - model.pairs.discount
    return -np.expm1(model.pair_durations * np.log(model.discount))
