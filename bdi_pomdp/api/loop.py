"""The BDI loop, for an agent given in any form that `evaluate` takes."""

from typing import Any

from bdi_pomdp.agents import cycle
from bdi_pomdp.agents.protocols import Planner, World
from bdi_pomdp.trials.running import fresh
from bdi_pomdp.trials.strategies import strategy_for


class Agent(cycle.Agent):
    """One agent in one trial. Creating it resets the world with the seed.

    `strategy` is a function or an object with `reconsider(beliefs, intention)`, a policy or its
    file, or a name such as "every:4". `step` is one cycle. To make the choice yourself, call
    `perceive` and then `proceed`.
    """

    def __init__(
        self, world: World, strategy: Any, *, seed: int = 0, planner: Planner | None = None
    ) -> None:
        found = strategy_for(strategy, world)
        # The caller's own object is not copied, so that its state can be read afterwards.
        own = found is strategy and not isinstance(found, type)
        super().__init__(world, found if own else fresh(found), seed=seed, planner=planner)
