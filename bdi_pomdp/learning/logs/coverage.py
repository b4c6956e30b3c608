"""What logs cover, and what to log next."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from bdi_pomdp.learning.estimation.model import LEAST_TRIES
from bdi_pomdp.policies.base import META_ACTIONS
from bdi_pomdp.policies.rules import state_in_words
from bdi_pomdp.policies.space import StateSpace

_MAX_GAPS = 5


class Gap(NamedTuple):
    """A state that is often met, and the choice that was too seldom tried in it."""

    state: str
    choice: str
    tries: int
    visits: int


class Coverage(NamedTuple):
    """`compared` states had both choices often enough, and `compared_share` of the decisions."""

    decisions: int
    episodes: int
    episodes_cut: int
    states: int
    met: int
    compared: int
    compared_share: float
    one_choice: int
    gaps: tuple[Gap, ...]

    @classmethod
    def of(cls, space: StateSpace, tries: NDArray[np.int64], episodes: int, cut: int) -> Self:
        visits, fewer = tries.sum(axis=1), tries.min(axis=1)
        compared = fewer >= LEAST_TRIES
        lacking = np.flatnonzero((visits > 0) & ~compared)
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
            episodes=episodes,
            episodes_cut=cut,
            states=space.size,
            met=int(np.count_nonzero(visits)),
            compared=int(compared.sum()),
            compared_share=float(visits[compared].sum() / visits.sum()),
            one_choice=int(((visits > 0) & (fewer == 0)).sum()),
            gaps=gaps,
        )

    def describe(self) -> dict[str, Any]:
        return {**self._asdict(), "gaps": [gap._asdict() for gap in self.gaps]}

    def __str__(self) -> str:
        lines = [
            f"The logs hold {self.decisions:,} decisions in {self.episodes:,} episodes, "
            f"of which {self.episodes_cut:,} are taken as cut by a limit.",
            f"They meet {self.met:,} of {self.states:,} states. In {self.compared:,}, with "
            f"{self.compared_share:.1%} of the decisions, each choice was tried {LEAST_TRIES} "
            "times or more.",
        ]
        if self.gaps:
            lines.append(
                f"The other {self.met - self.compared:,} keep the logged behaviour; in "
                f"{self.one_choice:,} of them only one choice was ever tried. Log these next:"
            )
        lines += [
            f"  {gap.choice} when {gap.state} (tried {gap.tries:,} times in {gap.visits:,})"
            for gap in self.gaps
        ]
        return "\n".join(lines)
