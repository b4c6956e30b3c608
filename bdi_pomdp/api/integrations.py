"""Worlds and tables for other libraries: Gymnasium and python-agentspeak."""

from typing import TYPE_CHECKING, Any

from bdi_pomdp.agents.strategies import Bold
from bdi_pomdp.formats.policies.suffixes import as_policy
from bdi_pomdp.interop.agentspeak_guard import add_predicate
from bdi_pomdp.policies.base import PolicyLike
from bdi_pomdp.policies.space import StateSpace

if TYPE_CHECKING:
    from agentspeak import Actions


def as_gymnasium(world: Any = "tileworld", /, **settings: Any) -> Any:
    """A world with `features` as a Gymnasium environment: action 0 acts and 1 deliberates.

    Numbers are binned as `learn` bins them. The world is given as to `learn`.
    """
    from bdi_pomdp.api.learning import checked_world
    from bdi_pomdp.interop.gymnasium_environment import ReconsiderationEnv
    from bdi_pomdp.learning.simulator.pilot import feature_space

    world = checked_world(world, settings)
    space = feature_space(world, Bold(), getattr(world, "edges", {}), seed=0)
    # The last feature is the baseline's answer, and here there is no baseline.
    return ReconsiderationEnv(world, StateSpace(space.features[:-1]))


def add_reconsider(actions: "Actions", policy: PolicyLike, name: str = ".reconsider") -> None:
    """Give python-agentspeak a predicate that holds when the policy would deliberate.

    A guard names the features in a list: `.reconsider([has_plan(true), distance(D)])`.

    Args:
        actions: the `agentspeak.Actions` that the agents are built with.
        policy: an act/deliberate table, its file, or what `learn` returned.
        name: the predicate's name.

    Example:
        >>> import agentspeak.stdlib
        >>> import bdi_pomdp as bp
        >>> actions = agentspeak.Actions(agentspeak.stdlib.actions)
        >>> bp.add_reconsider(actions, bp.compile(grid=3))
        >>> (".reconsider", 1) in actions.actions
        True
    """
    add_predicate(actions, as_policy(policy), name)
