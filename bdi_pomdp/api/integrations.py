"""Worlds and tables for other libraries: Gymnasium, PettingZoo and python-agentspeak."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, cast

from bdi_pomdp.agents.capabilities import is_shared
from bdi_pomdp.agents.protocols import World
from bdi_pomdp.common.errors import InputError
from bdi_pomdp.formats.policies.suffixes import as_policy
from bdi_pomdp.interop.agentspeak_guard import add_predicate
from bdi_pomdp.policies.base import PolicyLike

if TYPE_CHECKING:
    from agentspeak import Actions

    from bdi_pomdp.interop.gymnasium_driving import DrivingEnv
    from bdi_pomdp.interop.gymnasium_environment import ReconsiderationEnv
    from bdi_pomdp.interop.pettingzoo_environments import TeamAECEnv, TeamParallelEnv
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
        world: a world's name, `module:Class`, a class, or a world itself. A world that
            another environment already steps is copied.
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
    from bdi_pomdp.interop.gymnasium_observations import unshared
    from bdi_pomdp.trials.checking import check_learnable
    from bdi_pomdp.worlds.registry import build_world

    built = unshared(cast(World, build_world(world, keywords, settings).world))
    if is_shared(built):
        raise InputError("this world has several agents; give it to as_pettingzoo")
    check_learnable(built)
    return ReconsiderationEnv(built)


def as_pettingzoo(
    world: "WorldLike",
    /,
    *,
    parallel: bool = False,
    settings: Mapping[str, object] | None = None,
    **keywords: object,
) -> "TeamAECEnv | TeamParallelEnv":
    """A shared world with `features` as a PettingZoo environment: 0 acts and 1 deliberates.

    Args:
        world: a world's name, `module:Class`, a class, or a world itself. A world that
            another environment already steps is copied.
        parallel: give the parallel API, in which all members are asked in every step, though
            only those who are free have a choice. The AEC API selects only those.
        settings: the world's, by name. They may also be given as keywords.

    Returns:
        An environment whose agents are the members. Each observes its own features, with numbers
        put into bins, and gets the whole team's reward.

    Example:
        >>> import bdi_pomdp as bp
        >>> environment = bp.as_pettingzoo("mice", steps=20)
        >>> environment.reset(seed=0)
        >>> observation, reward, terminated, truncated, info = environment.last()
        >>> info["features"]["has_plan"]
        False
    """
    from bdi_pomdp.interop.gymnasium_observations import unshared
    from bdi_pomdp.interop.pettingzoo_environments import TeamAECEnv, TeamParallelEnv
    from bdi_pomdp.trials.checking import check_learnable
    from bdi_pomdp.worlds.registry import build_world

    built = unshared(build_world(world, keywords, settings, parallel=parallel or None).world)
    check_learnable(built)
    if not is_shared(built):
        raise InputError("this world has one agent; give it to as_gymnasium")
    return TeamParallelEnv(built) if parallel else TeamAECEnv(built)


def driving_environment(**settings: object) -> "DrivingEnv":
    """The pedals and the wheel of the `driving` world, as a Gymnasium environment.

    Args:
        settings: the world's, by name.

    Returns:
        An environment in which a step is half a second. An action is (pedal, wheel), each from −1
        to 1: full brake to full gas, and full lock from right to left. `observation_names` names
        the parts of an observation, and `world` is the `Driving` that it steps.

    Example:
        >>> import bdi_pomdp as bp
        >>> environment = bp.driving_environment(mission="joy-ride")
        >>> observation, info = environment.reset(seed=0)
        >>> observation, reward, terminated, truncated, info = environment.step([0.5, 0])
        >>> environment.observation_names[0], round(float(observation[0]), 2)
        ('speed', 1.74)
    """
    from bdi_pomdp.interop.gymnasium_driving import DrivingEnv
    from bdi_pomdp.worlds.driving.world import Driving

    return DrivingEnv(Driving(**settings))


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
