"""What logs cover, and what to log next."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from bdi_pomdp.learning.estimation import tables
from bdi_pomdp.learning.estimation.decisions import CUT, Decisions, Tree
from bdi_pomdp.learning.estimation.trees import Edges
from bdi_pomdp.policies.base import HAS_PLAN, META_ACTIONS
from bdi_pomdp.policies.rules import state_in_words

# With fewer tries of either choice than this, the logged one stays.
LEAST_TRIES = 10
_MAX_GAPS = 5


class Gap(NamedTuple):
    """A state that is often met, and the choice that was too seldom tried in it."""

    state: str
    choice: str
    tries: int
    visits: int


class Coverage(NamedTuple):
    """The states are those that the table or the logged behaviour tells apart.

    `compared` of them had both choices often enough, and `compared_share` of the decisions.
    `learned_from` is fewer than `decisions` where a long log was sampled.
    """

    decisions: int
    episodes: int
    episodes_cut: int
    states: int
    met: int
    compared: int
    compared_share: float
    one_choice: int
    gaps: tuple[Gap, ...]
    learned_from: int

    @classmethod
    def of(
        cls, decisions: Decisions, forest: Sequence[Tree], edges: Edges, learned_from: int
    ) -> Self:
        space, states = tables.states(forest, decisions, edges)
        tries = np.bincount(2 * states + decisions.choices, minlength=2 * space.size).reshape(-1, 2)
        visits, fewer = tries.sum(axis=1), tries.min(axis=1)
        compared = fewer >= LEAST_TRIES
        # Nobody need log an agent that goes on without a plan.
        has_plan = decisions.features.get(HAS_PLAN)
        planned = states[has_plan.values > 0] if has_plan else states
        lacking = np.flatnonzero((np.bincount(planned, minlength=space.size) > 0) & ~compared)
        gaps = tuple(
            Gap(
                state_in_words(space, state),
                META_ACTIONS[tries[state].argmin()],
                int(fewer[state]),
                int(visits[state]),
            )
            for state in lacking[np.argsort(-visits[lacking], kind="stable")[:_MAX_GAPS]]
        )
        return cls(
            decisions=int(visits.sum()),
            episodes=int(np.count_nonzero(decisions.ends)),
            episodes_cut=int(np.count_nonzero(decisions.ends == CUT)),
            states=space.size,
            met=int(np.count_nonzero(visits)),
            compared=int(compared.sum()),
            compared_share=float(visits[compared].sum() / visits.sum()),
            one_choice=int(((visits > 0) & (fewer == 0)).sum()),
            gaps=gaps,
            learned_from=learned_from,
        )

    def describe(self) -> dict[str, object]:
        return {**self._asdict(), "gaps": [gap._asdict() for gap in self.gaps]}

    def sentences(self) -> list[str]:
        lines = [
            f"The logs hold {self.decisions:,} decisions in {self.episodes:,} episodes, "
            f"of which {self.episodes_cut:,} are taken as cut by a limit.",
            f"They meet {self.met:,} of {self.states:,} states. In {self.compared:,}, with "
            f"{self.compared_share:.1%} of the decisions, each choice was tried {LEAST_TRIES} "
            "times or more.",
        ]
        if self.learned_from < self.decisions:
            lines.append(f"The table was learned from {self.learned_from:,}, spread over the logs.")
        if self.gaps:
            lines.append(
                f"The other {self.met - self.compared:,} had fewer tries, and {self.one_choice:,} "
                "had none, of one choice. Log these next:"
            )
        return lines

    def __str__(self) -> str:
        gaps = [
            f"  {gap.choice} when {gap.state} (tried {gap.tries:,} times in {gap.visits:,})"
            for gap in self.gaps
        ]
        return "\n".join([*self.sentences(), *gaps])
