"""Features that hold for a whole episode, such as the weather, and make it richer or poorer.

Up to a limit, every policy spends the same time under them, so what they add to the rate of reward
is no choice's doing. But values look many episodes ahead, and it would dwarf what a choice changes.
"""

from dataclasses import replace

import numpy as np

from bdi_pomdp.learning.estimation.decisions import CUT, GOES_ON, Decisions
from bdi_pomdp.learning.estimation.trees import Splitter

_LEAST_CUT, _MOST_CONDITIONS = 0.9, 12
# A split must remove so many times the variance of an episode's rate.
_EVIDENCE = 4


def levelled(decisions: Decisions) -> Decisions:
    """The decisions with the same rate of reward under all conditions, if a limit cuts them."""
    goes_on = decisions.ends == GOES_ON
    lasting = [
        name
        for name, (values, _) in decisions.features.items()
        if np.array_equal(values[goes_on], np.roll(values, -1)[goes_on])
    ]
    episode = decisions.episode_numbers()
    times = np.bincount(episode, decisions.durations).astype(float)
    are_cut = np.mean(decisions.ends[~goes_on] == CUT) >= _LEAST_CUT
    if not (are_cut and lasting and goes_on.any() and times.all()):
        return decisions
    rewards = np.bincount(episode, decisions.rewards)
    excess = rewards / times - rewards.sum() / times.sum()
    least = _EVIDENCE * float(np.mean(times * excess**2))
    last_rows = decisions.take(~goes_on)
    tree = Splitter(last_rows, {}, lasting).regress(excess, times, _MOST_CONDITIONS, least)
    unearned = decisions.answers(tree) * decisions.durations
    return replace(decisions, rewards=decisions.rewards - unearned)
