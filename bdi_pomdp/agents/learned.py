"""Follow a table over a world's features, or explore around one."""

import copy
from array import array
from collections.abc import Iterable
from typing import NamedTuple, Self, cast

import numpy as np
from numpy.typing import NDArray

from bdi_pomdp.agents.capabilities import Features, FeatureValue, was_truncated
from bdi_pomdp.agents.cycle import reconsider_of, should_look_of
from bdi_pomdp.agents.protocols import Beliefs, Intention, StrategyLike, World
from bdi_pomdp.agents.simulation import Simulation, fresh
from bdi_pomdp.common.errors import InputError
from bdi_pomdp.policies.table import Table

# The features that every world has. `BASELINE` is what the baseline rule would do now.
HAS_PLAN, MOVES, BASELINE = "has_plan", "moves", "baseline"

# In a trace, a trial's last row holds one of these in place of a decision.
ENDED, CUT, FINISHED = -1, -2, -3

# Exploration draws on a linear congruential generator, which a compiled engine can repeat.
MULTIPLIER, INCREMENT = 6364136223846793005, 1442695040888963407
_WORD = 2**64 - 1


class Observer:
    """Gives a world's features, the common ones, and the answer of the baseline if there is one."""

    def __init__(self, features: Features, baseline: StrategyLike | None = None) -> None:
        self.features = features
        self.baseline = None if baseline is None else fresh(baseline)
        self._rule = baseline
        self._ask, self.should_look = reconsider_of(self.baseline), should_look_of(self.baseline)

    def observe(self, beliefs: Beliefs, intention: Intention) -> dict[str, FeatureValue]:
        """Call it once a cycle, since the baseline may keep state."""
        state: dict[str, FeatureValue] = {HAS_PLAN: bool(intention.plan), MOVES: intention.moves}
        state.update(self.features(beliefs, intention))
        if self.baseline is not None:
            state[BASELINE] = bool(self._ask(beliefs, intention))
        return state

    def reconsider(self, beliefs: Beliefs, intention: Intention) -> bool:
        return bool(self.observe(beliefs, intention).get(BASELINE))

    def __deepcopy__(self, memo: object) -> Self:
        # `features` is a method of the world, which is not to be copied for every trial.
        twin = copy.copy(self)
        Observer.__init__(twin, self.features, self._rule)
        return twin


class Follower(Observer):
    """The strategy that obeys a learned table. It looks when its baseline would."""

    def __init__(
        self, table: Table, features: Features, baseline: StrategyLike | None = None
    ) -> None:
        super().__init__(features, baseline)
        self.table = table
        self._names = table.space.names

    def state(self, beliefs: Beliefs, intention: Intention) -> dict[str, FeatureValue]:
        observed = self.observe(beliefs, intention)
        try:
            return {name: observed[name] for name in self._names}
        except KeyError as error:
            raise InputError(
                f"the table needs the feature {error}, but the world gives {', '.join(observed)}"
            ) from None

    def reconsider(self, beliefs: Beliefs, intention: Intention) -> bool:
        return self.table.reconsider(**self.state(beliefs, intention))


class Trace(NamedTuple):
    """One row for each decision, and one for each trial's end.

    `pairs` holds 2·state + choice, where the space's size stands for any state outside it. A trial
    ends with CUT (by a limit), FINISHED (by itself) or ENDED (the world does not say which).
    `rewards` and `times` are the world's totals at that moment.
    """

    pairs: NDArray[np.int32]
    rewards: NDArray[np.float64]
    times: NDArray[np.float64]


def explore(
    world: World, follower: Follower, chances: NDArray[np.float64], seeds: Iterable[int], most: int
) -> Trace:
    """Run trials of at most `most` decisions, deliberating in each state with its given chance."""
    pairs, rewards, times = array("i"), array("d"), array("d")
    space = follower.table.space
    for seed in seeds:
        draw = seed * INCREMENT
        for agent in Simulation(world, follower, seed).decisions(most):
            state = cast(Follower, agent.strategy).state(agent.beliefs, agent.intention)
            draw = (draw * MULTIPLIER + INCREMENT) & _WORD
            try:
                number = space.index(state)
                deliberate = (draw >> 11) * 2.0**-53 < chances.item(number)
            except InputError:
                number, deliberate = space.size, follower.table.reconsider(**state)
            pairs.append(2 * number + deliberate)
            rewards.append(world.reward)
            times.append(world.time)
            agent.proceed(deliberate)
        truncated = was_truncated(world) if world.done else True
        pairs.append(ENDED if truncated is None else CUT if truncated else FINISHED)
        rewards.append(world.reward)
        times.append(world.time)
    return Trace(np.array(pairs, np.int32), np.array(rewards), np.array(times))
