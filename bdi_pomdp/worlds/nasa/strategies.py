"""The NASA Tileworld's rules for when to look, and the features that `learn` uses."""

import math
from dataclasses import dataclass

from bdi_pomdp.agents.protocols import Intention
from bdi_pomdp.agents.strategies import Rules, whole_interval
from bdi_pomdp.common.errors import InputError
from bdi_pomdp.worlds.grid import manhattan
from bdi_pomdp.worlds.nasa.planner import CARRY, DONE, FETCH, RELEASE, NasaBeliefs, Stage

CHECKPOINTS = ("before grasp", "after grasp", "before release", "after release")
BEFORE_GRASP, AFTER_GRASP, BEFORE_RELEASE, AFTER_RELEASE = CHECKPOINTS


@dataclass(frozen=True)
class Lookout:
    """Looks when any of its conditions holds or it is idle, and drops a plan seen to be bad."""

    checkpoints: tuple[str, ...] = ()
    interval: float = math.inf
    """The most commands between two looks."""
    doubt: float = math.inf
    """The chance of a failure since the last look at which it looks again."""

    def should_look(self, beliefs: NasaBeliefs, intention: Intention) -> bool:
        # The cycle asks before it has carried the beliefs over the last command.
        if is_idle(beliefs, intention) or beliefs.unchecked + 1 >= self.interval:
            return True
        checkpoint, settings = checkpoint_of(intention), beliefs.settings
        risk = settings.grasp_failure if checkpoint == AFTER_GRASP else settings.move_failure
        confidence = beliefs.confidence * (1 - risk if intention.plan else 1)
        return checkpoint in self.checkpoints or 1 - confidence >= self.doubt

    def reconsider(self, beliefs: NasaBeliefs, intention: Intention) -> bool:
        # Only a look brings news.
        return not intention.plan or not (beliefs.unchecked or beliefs.is_good(intention.plan))


def is_idle(beliefs: NasaBeliefs, intention: Intention) -> bool:
    """Whether the agent has no errand, or has just posted the release that completes the goal."""
    return intention.goal is None or not (intention.plan or beliefs.after(RELEASE).gaps())


def checkpoint_of(intention: Intention) -> str | None:
    (leg, left), (tile, cell) = Stage.of(intention.plan), intention.goal
    if not left:
        return {FETCH: BEFORE_GRASP, CARRY: BEFORE_RELEASE, DONE: AFTER_RELEASE}[leg]
    return AFTER_GRASP if leg == CARRY and tile and left == manhattan(tile, cell) else None


def _doubting(chance: float) -> Lookout:
    if not 0 <= chance <= 1:
        raise InputError(f"P should be a chance from 0 to 1, not {chance:g}")
    return Lookout((AFTER_RELEASE,), doubt=chance)


RULES: Rules = {
    "interval:K": lambda commands: Lookout(interval=whole_interval(commands)),
    "sense:K": lambda commands: Lookout((AFTER_RELEASE,), whole_interval(commands)),
    "check-grasp": Lookout((AFTER_GRASP,)),
    "check-results": Lookout((AFTER_GRASP, AFTER_RELEASE)),
    "check-carry": Lookout((AFTER_GRASP, BEFORE_RELEASE)),
    "doubt:P": _doubting,
}
CANDIDATES = {
    "interval:K": (1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 16),
    "sense:K": (1, 2, 3, 4, 5, 6, 8, 12, 32),
    "doubt:P": (0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.6),
}


def features(beliefs: NasaBeliefs, intention: Intention) -> dict[str, float]:
    """What a deliberation could bring. The world's page defines each."""
    plan = intention.plan
    sound = beliefs.fills_gap(plan)
    return {"sound": sound, "saving": beliefs.saving(plan) if sound else 0, "left": len(plan)}
