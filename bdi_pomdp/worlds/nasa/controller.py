"""Follow a compiled controller, and say in words what it does.

After each of its actions the controller is told the plan's stage and a sight, as `carry:2:good`.
Policy files hold these names, so their meaning must not change.
"""

import copy

from bdi_pomdp.agents.protocols import Intention
from bdi_pomdp.policies.controller import Controller
from bdi_pomdp.worlds.nasa.planner import CARRY, DONE, FETCH, NasaBeliefs, Stage
from bdi_pomdp.worlds.nasa.strategies import is_idle

# To deliberate is to make a plan and post its first command. Where looks are free, there is no
# such action as `look`: one follows every command.
ACT, DELIBERATE, LOOK = ACTIONS = "act", "deliberate", "look"
# No look was taken, or it showed a plan that `NasaBeliefs.is_good` does or does not accept.
BLIND, GOOD, BAD = SIGHTS = "blind", "good", "bad"
# A longer leg is reported as this long, so one controller runs on any grid.
LONGEST_LEG = 8
STAGES = tuple(Stage(leg, left) for leg in (FETCH, CARRY) for left in range(LONGEST_LEG + 1))

# The moves to the tile and with it, in the errands that `describe` plays.
_EXAMPLES = (1, 1), (3, 2), (3, 6), (7, 3)


def observation(stage: Stage, sight: str) -> str:
    return f"{stage.leg}:{min(stage.left, LONGEST_LEG)}:{sight}"


class ControllerFollower:
    """An idle agent looks, since it has nothing else to do, and then starts the controller anew."""

    def __init__(self, controller: Controller) -> None:
        self.controller, self._node = controller, controller.start
        self._idle = True

    def should_look(self, beliefs: NasaBeliefs, intention: Intention) -> bool:
        self._idle = is_idle(beliefs, intention)
        return self._idle or self.looks_at(Stage.of(intention.plan))

    def reconsider(self, beliefs: NasaBeliefs, intention: Intention) -> bool:
        plan = intention.plan
        if self._idle:
            self._node = self.controller.start
        elif not beliefs.unchecked:
            self.observe(Stage.of(plan), GOOD if beliefs.is_good(plan) else BAD)
        return not plan or self.controller.action(self._node) == DELIBERATE

    def looks_at(self, stage: Stage) -> bool:
        """Whether to look, now that a command has brought the plan to this stage."""
        return LOOK not in self.controller.actions or self.observe(stage, BLIND) == LOOK

    def observe(self, stage: Stage, sight: str) -> str:
        """Move the controller on, and return its next action."""
        self._node = self.controller.step(self._node, observation(stage, sight))
        return str(self.controller.action(self._node))


def describe(controller: Controller) -> list[str]:
    """Play some errands to the controller, each from a fresh look."""
    if LOOK in controller.actions:
        lines = [
            "While its looks show nothing wrong, an errand that begins with one goes like this:"
        ]
    else:
        lines = ["Looks are free, so it takes one after every command."]
    answers: list[str] = []
    for fetch, carry in _EXAMPLES:
        words, on_bad_news = _play(controller, fetch, carry)
        answers += on_bad_news
        if LOOK in controller.actions:
            lines.append(f"  {fetch} to the tile, {carry} with it: {', '.join(words)}")
    if answers:
        count = answers.count(DELIBERATE)
        lines.append(
            "When a look shows that the plan has gone wrong, it plans again at once"
            + ("." if count == len(answers) else f" at {count} of {len(answers)} places tried.")
        )
    return [*lines, "When it believes the goal complete, it keeps looking."]


def _play(controller: Controller, fetch: int, carry: int) -> tuple[list[str], list[str]]:
    """What the agent does, and what it would have done had each look on the way been bad."""
    stages = [Stage(FETCH, left) for left in range(fetch, -1, -1)]
    stages += [Stage(CARRY, left) for left in range(carry, -1, -1)]
    follower, words, on_bad_news, moves = ControllerFollower(controller), ["plan"], [], 0
    for stage, following in zip(stages, [*stages[1:], Stage(DONE)], strict=True):
        looks = follower.looks_at(following)
        moves += stage.left > 0
        if moves and (looks or not following.left):
            words.append(f"move {moves}")
            moves = 0
        if not stage.left:
            words.append("grasp" if stage.leg == FETCH else "release")
        if looks:
            words.append("LOOK")
        if looks and following.leg != DONE:
            on_bad_news.append(copy.copy(follower).observe(following, BAD))
            follower.observe(following, GOOD)
    return words, on_bad_news
