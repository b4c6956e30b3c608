"""The BDI loop, for an agent given in any form that `evaluate` takes."""

from typing import cast

from bdi_pomdp.agents.capabilities import is_shared
from bdi_pomdp.agents.cycle import Reasoner
from bdi_pomdp.agents.protocols import Planner, StrategyLike, World
from bdi_pomdp.agents.simulation import fresh, trial_measures
from bdi_pomdp.common.errors import InputError
from bdi_pomdp.trials.strategies import AgentLike, strategy_for


class Agent(Reasoner):
    """One agent in one trial. Creating it resets the world with the seed.

    `step` is one cycle. To make the choice yourself, call `perceive` and then `proceed`.

    Args:
        world: a built world.
        strategy: a function or an object with `reconsider(beliefs, intention)`, a policy or its
            file, or a name such as "every:4".
        seed: picks the trial.
        planner: replaces the world's own.

    Example:
        >>> import bdi_pomdp as bp
        >>> agent = bp.Agent(bp.Tileworld(dynamism=40), "nearer-hole", seed=1)
        >>> agent.perceive()
        >>> agent.proceed(deliberate=True)
        >>> sorted(agent.run())
        ['actions', 'commitment', 'deliberations', 'effectiveness']
    """

    def __init__(
        self, world: World, strategy: AgentLike, *, seed: int = 0, planner: Planner | None = None
    ) -> None:
        if is_shared(world):
            raise InputError(
                "an Agent has a world to itself, and this one has several members",
                remedies=["run them with evaluate, or step them with as_pettingzoo"],
            )
        found = strategy_for(strategy, world)
        # The caller's own object is not copied, so that its state can be read afterwards.
        own = found is strategy and not isinstance(found, type)
        world.reset(seed)
        self.world = world
        planner = world.planner() if planner is None else planner
        super().__init__(world, cast(StrategyLike, found) if own else fresh(found), planner)

    def step(self) -> None:
        """One cycle: perceive, ask the strategy, and proceed."""
        self.perceive()
        if not self.world.done:
            self.decide()

    def run(self) -> dict[str, float]:
        """Cycle until the trial is over.

        Returns:
            What `measures` gives at the end.
        """
        while not self.world.done:
            self.step()
        return self.measures()

    def measures(self) -> dict[str, float]:
        """The agent's measures so far, and the world's own.

        Returns:
            `effectiveness`, which is the reward unless the world says otherwise; `commitment`, the
            mean of (k − 1)/(n − 1) over ended plans of n > 1 actions, of which k were done; and the
            counts of `actions` and `deliberations`.
        """
        return trial_measures(self.world, [self])
