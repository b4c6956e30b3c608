"""Worlds and tables for other libraries: Gymnasium and python-agentspeak."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from bdi_pomdp.agents.capabilities import edges_of
from bdi_pomdp.agents.strategies import Bold
from bdi_pomdp.formats.policies.suffixes import as_policy
from bdi_pomdp.interop.agentspeak_guard import add_predicate
from bdi_pomdp.policies.base import PolicyLike
from bdi_pomdp.policies.space import StateSpace

if TYPE_CHECKING:
    from agentspeak import Actions

    from bdi_pomdp.interop.gymnasium_environment import ReconsiderationEnv
    from bdi_pomdp.worlds.registry import WorldLike


def as_gymnasium(
    world: "WorldLike" = "tileworld",
    /,
    *,
    settings: Mapping[str, object] | None = None,
    **keywords: object,
) -> "ReconsiderationEnv":
    """A world with `features` as a Gymnasium environment: action 0 acts and 1 deliberates.

    Args:
        world: a world's name, `module:Class`, a class, or a world itself.
        settings: the world's, by name. They may also be given as keywords.

    Returns:
        An environment whose observations are the features, with numbers put into bins.

    Example:
        >>> import bdi_pomdp as bp
        >>> environment = bp.as_gymnasium("tileworld", grid=6, ticks=1000)
        >>> observation, info = environment.reset(seed=0)
        >>> info["features"]["has_plan"]
        False
    """
    from bdi_pomdp.interop.gymnasium_environment import ReconsiderationEnv
    from bdi_pomdp.learning.simulator.pilot import feature_space
    from bdi_pomdp.trials.checking import check_learnable
    from bdi_pomdp.worlds.registry import build_world

    check_learnable(world := build_world(world, keywords, settings).world)
    space = feature_space(world, Bold(), edges_of(world), seed=0)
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
