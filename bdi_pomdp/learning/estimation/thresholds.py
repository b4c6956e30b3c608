"""What each threshold on a feature would gain, counting only the decisions that it would reach.

A stale plan stays stale, so a state that calls for a new plan is met many times by an agent that
carries on, and once by one that re-plans. A threshold is therefore credited only with its first
crossing in each plan.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bdi_pomdp.learning.estimation.decisions import Decisions, Flags, Floats, Tree
from bdi_pomdp.learning.estimation.trees import Splitter

Ranks = NDArray[np.signedinteger[Any]]


def earlier_peaks(decisions: Decisions, ranks: Ranks) -> Ranks:
    """For each row, the highest rank at which the agent has acted in this plan, or −1."""
    anew = np.append(True, (decisions.choices | (decisions.ends != 0))[:-1])
    # Lifting each plan above the last makes one running maximum serve them all.
    lifts = np.cumsum(anew) * (int(ranks.max()) + 2)
    return np.maximum.accumulate(lifts + np.where(anew, -1, np.roll(ranks, 1))) - lifts


def reached(decisions: Decisions, policy: Flags) -> Flags:
    """Whether the policy would have kept the plan until each row."""
    return earlier_peaks(decisions, policy.astype(np.intp)) < 1


class Thresholds:
    """The rules that deliberate on one side of one test of a feature."""

    def __init__(self, decisions: Decisions, splitter: Splitter, name: str, planned: Flags) -> None:
        self._splitter, self._name, self._planned = splitter, name, planned
        self._count, codes = len(splitter.passing_codes(name)), splitter.codes[name]
        # A rule fires at ranks above its place. A category's values each have a ranking.
        if name in splitter.cuts:
            self._places, rankings = self._count, [self._count - codes, codes]
        else:
            self._places, common = 1, range(self._count)
            rankings = [(codes == code) == passes for passes in (True, False) for code in common]
        self._first = reached(decisions, planned)
        ranks = [np.where(planned, each, 0).astype(np.int16) for each in rankings]
        self._rankings = [(each, earlier_peaks(decisions, each).astype(np.int16)) for each in ranks]

    def gains(self, policy: Floats, advantage: Floats) -> Floats:
        """Each rule's gain over a policy with these advantages, and that of never and always."""

        def up_to(ranks: Ranks, amounts: Floats) -> Floats:
            return np.bincount(np.maximum(ranks, 0), amounts, self._places).cumsum()[: self._places]

        advantage, found = advantage * self._planned, []
        for ranks, peaks in self._rankings:
            kept = up_to(peaks, advantage * (1 - policy))
            found.append(kept - up_to(np.maximum(ranks, peaks), advantage))
        if self._name in self._splitter.cuts:
            found[0] = found[0][::-1]
        return np.concatenate(
            [*found, [-advantage @ policy, advantage @ ((1 - policy) * self._first)]]
        )

    def best(self, gains: Floats) -> Tree:
        """The rule with the highest of these gains, or the middle one of equals."""
        ties = np.flatnonzero(gains == gains.max())
        if ties[-1] >= 2 * self._count:
            return int(ties[-1]) - 2 * self._count
        return self._splitter.branch(self._name, int(ties[len(ties) // 2]), 1, 0)
