"""Turn an agent as it was typed (`bold`, `every:4`, `compiled`, a file) into a strategy."""

import copy
import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bdi_pomdp.agents.cycle import Agent
from bdi_pomdp.agents.learned import BASELINE, Follower
from bdi_pomdp.agents.strategies import GENERAL_RULES
from bdi_pomdp.common.errors import InputError, Note, unknown
from bdi_pomdp.policies.base import META_ACTIONS, Policy, unwrapped
from bdi_pomdp.policies.loading import read_policy
from bdi_pomdp.trials.blame import blamed
from bdi_pomdp.worlds.registry import import_object, world_name
from bdi_pomdp.worlds.tileworld.world import Tileworld

# The agents that follow a policy compiled for the settings at hand, and their models.
COMPILED_AGENTS = {"compiled": "cost-aware", "paper": "paper", "monitor": "monitor"}


def rules_of(world: Any) -> dict[str, Any]:
    """The general rules and the world's own. A name with a colon takes a number after it."""
    return {**GENERAL_RULES, **getattr(world, "rules", dict)()}


def check_agent(agent: Any, world: Any) -> None:
    """Raise now whatever `strategy_for` would, without compiling anything."""
    if model := _model_of(agent, world):
        from bdi_pomdp.api.compiling import check_compilable

        check_compilable(world.settings, model)
    else:
        strategy_for(agent, world)


def strategy_for(agent: Any, world: Any) -> Any:
    """The strategy for a name, a policy or its path, `module:Strategy`, or a user's own object."""
    agent = unwrapped(agent)
    if isinstance(agent, Policy):
        return follow_policy(agent, world, "the policy")
    if isinstance(agent, os.PathLike):
        return follow_policy(read_policy(agent), world, str(agent))
    if not isinstance(agent, str):
        if not (callable(agent) or hasattr(agent, "reconsider")):
            raise InputError(f"a strategy needs reconsider(beliefs, intention), not {agent!r}")
        return agent
    if model := _model_of(agent, world):
        from bdi_pomdp.api.compiling import cached_policy

        return world.follow(cached_policy(world.settings, model))

    if (rule := _rule(agent, world)) is not None:
        return rule
    if agent.lower().endswith(".npz") or Path(agent).is_file():
        return strategy_for(Path(agent), world)
    if agent.strip().partition(":")[2].isidentifier():
        return strategy_for(import_object(agent), world)
    compiled = COMPILED_AGENTS if isinstance(world, Tileworld) else {}
    raise InputError(unknown("agent", agent, [*rules_of(world), *compiled]))


def _model_of(agent: Any, world: Any) -> str | None:
    if isinstance(agent, str) and isinstance(world, Tileworld):
        return COMPILED_AGENTS.get(agent.strip().casefold())
    return None


def _rule(agent: str, world: Any) -> Any:
    name, colon, number = agent.strip().partition(":")
    for key, rule in rules_of(world).items():
        if key.partition(":")[0].casefold() == name.casefold():
            return _apply(agent, key, rule, number) if colon or ":" in key else rule
    return None


def _apply(agent: str, key: str, factory: Any, number: str) -> Any:
    if ":" not in key:
        raise InputError(f"agent {agent!r}: {key} takes no number")
    try:
        value = float(number)
    except ValueError:
        raise InputError(f"agent {agent!r} needs a number: write it as {key}") from None
    try:
        return factory(int(value) if value.is_integer() else value)
    except InputError as error:
        raise InputError(f"agent {agent!r}: {error}") from None


def follow_policy(policy: Policy, world: Any, label: str) -> Any:
    try:
        strategy = world.follow(policy) if hasattr(world, "follow") else None
        if strategy is None:
            strategy = _follow_features(policy, world)
    except InputError as error:
        raise InputError(f"{label}: {error}") from None
    if strategy is None:
        raise InputError(
            f"{label} is no reconsideration policy for the world {world_name(type(world))}; "
            "make one with `compile` or `learn`"
        )
    if hasattr(getattr(world, "settings", None), "model_dump"):
        _note_other_settings(policy.made_by.get("settings", {}), world.settings.model_dump(), label)
    made_from = policy.made_by.get("fingerprint")
    if made_from and made_from != getattr(world, "fingerprint", dict)():
        message = f"{label} was made with another {', '.join(made_from)} than is used here"
        warnings.warn(message, Note, stacklevel=2)
    return strategy


def _follow_features(policy: Any, world: Any) -> Follower | None:
    """The strategy for a table over the world's features; None for any other policy."""
    if policy.kind != "table" or policy.actions != META_ACTIONS or not hasattr(world, "features"):
        return None
    # Only a rule's name is taken from the file, never anything to import.
    name = str(policy.made_by.get("baseline"))
    baseline = _rule(name, world)
    if baseline is None and BASELINE in policy.space.names and "baseline" in policy.made_by:
        raise InputError(f"it improves on the rule {name}, which this world lacks")
    follower = Follower(policy, world.features, baseline)
    with blamed("the world"):
        agent = Agent(world, follower)
        agent.perceive()
        follower.reconsider(agent.beliefs, agent.intention)
    return copy.deepcopy(follower)


def _note_other_settings(made: Mapping[str, Any], used: Mapping[str, Any], label: str) -> None:
    other = [f"{name} {value}" for name, value in made.items() if used.get(name, value) != value]
    if other:
        message = f"{label} was made for {', '.join(other)}, and is used here under other settings"
        warnings.warn(message, Note, stacklevel=2)
