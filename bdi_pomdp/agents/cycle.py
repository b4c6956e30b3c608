"""The BDI control loop: figure 1 of Schut, Wooldridge and Parsons (2004)."""

import math
from collections import deque
from collections.abc import Callable, Iterator

from bdi_pomdp.agents.choices import as_choice
from bdi_pomdp.agents.protocols import Action, Beliefs, Body, Intention, Planner, StrategyLike
from bdi_pomdp.common.errors import InputError

Question = Callable[[Beliefs, Intention], bool]


def reconsider_of(strategy: object) -> Question:
    """A strategy's method, or the strategy itself if it is a plain function."""
    return getattr(strategy, "reconsider", strategy)  # type: ignore[return-value, arg-type]


def should_look_of(strategy: object) -> Question | None:
    return getattr(strategy, "should_look", None)


class Reasoner:
    """One agent's beliefs, intention and reasoning cycle, in a trial that has been reset."""

    def __init__(self, body: Body, strategy: StrategyLike, planner: Planner) -> None:
        self.body, self.strategy, self.planner = body, strategy, planner
        self._reconsider, self._should_look = reconsider_of(strategy), should_look_of(strategy)
        self.beliefs: Beliefs = None
        # Only a planner that lives in the environment has a plan before the first deliberation.
        self.intention = getattr(planner, "_first_intention", Intention)()
        self.paid: float = 0
        self.actions = self.deliberations = 0
        self.commitment, self.plans = 0.0, 0
        self._last_action: Action = None
        self._began = self.thinks_until = body.time

    @property
    def reward(self) -> float:
        """The world's reward, less what was paid for deliberations."""
        return self.body.reward - self.paid

    def perceive(self) -> None:
        """Update the beliefs, from a look unless the strategy declines one."""
        self._update_beliefs(self._wants_to_look())

    def _wants_to_look(self) -> bool:
        beliefs, should_look = self.beliefs, self._should_look
        return beliefs is None or should_look is None or should_look(beliefs, self.intention)

    def _update_beliefs(self, looks: bool) -> None:
        if looks:
            self.beliefs = self.planner.revise(self.beliefs, self.body.look())
        else:
            self.beliefs = self.planner.predict(self.beliefs, self._last_action)
        self.intention.age = self.body.time - self._began

    def decide(self) -> None:
        """Ask the strategy, and proceed as it says."""
        self.proceed(self._reconsider(self.beliefs, self.intention))

    def proceed(self, deliberate: bool) -> None:
        """Deliberate if told to; then do the plan's next action, or wait one step."""
        if deliberate is not False and as_choice(deliberate):
            for _ in self._deliberate():
                pass
            if self.body.done:
                return
        self._execute()

    def _deliberate(self) -> Iterator[bool]:
        """Yields whenever it has spent time, so that other agents can catch up."""
        planner, body = self.planner, self.body
        self._began = began = body.time
        if getattr(planner, "follows_old_plan", False):
            self.thinks_until = began + planner.planning_cost
            yield from self._follow_old_plan(self.thinks_until)
            if body.done:
                return
        beliefs, old = self.beliefs, self.intention
        self._end_plan()
        options = planner.options(beliefs, old)
        if not len(options):
            self.intention = Intention()
            return
        goal = planner.choose(beliefs, options, old)
        keep = old.plan and planner.sound(beliefs, goal, old.plan)
        self.intention = Intention(goal, old.plan if keep else deque(planner.plan(beliefs, goal)))
        self.deliberations += 1
        if price := getattr(planner, "planning_price", 0):
            if not 0 < price < math.inf:
                raise InputError(f"the planner's planning_price should be 0 or more, not {price}")
            self.paid += price
        duration, overlap = planner.planning_cost, planner.overlap
        if not duration >= 0:
            raise InputError(f"the planner's planning_cost should be 0 or more, not {duration}")
        self.thinks_until = began + duration
        while self.intention.moves < overlap and self.intention.plan and not body.done:
            self._execute()
            yield True
        if (rest := duration - (body.time - began)) > 0 and not body.done:
            body.wait(rest)
            yield True

    def _follow_old_plan(self, until: float) -> Iterator[bool]:
        """Act without looking, so that the planner knows no more than it did when it began."""
        predict, body = self.planner.predict, self.body
        while self.intention.plan and body.time < until and not body.done:
            self._execute()
            yield True
            self.beliefs = predict(self.beliefs, self._last_action)
        for _ in range(math.ceil(until - body.time)):
            self.beliefs = predict(self.beliefs, None)

    def _execute(self) -> None:
        if not self.intention.plan:
            self._last_action = None
            self.body.wait(1)
            return
        self._last_action = self.intention.plan.popleft()
        succeeded = self.body.act(self._last_action)
        self.intention.moves += 1
        self.actions += 1
        if succeeded is False:
            self.give_up()

    def give_up(self) -> None:
        """The last action failed."""
        self._end_plan()
        self.intention, self._last_action = Intention(), None

    def _end_plan(self) -> None:
        moves = self.intention.moves
        length = moves + len(self.intention.plan)
        if length > 1:
            self.commitment += max(moves - 1, 0) / (length - 1)
            self.plans += 1
