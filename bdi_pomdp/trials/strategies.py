"""Turn an agent as it was typed (`bold`, `every:4`, `compiled`, a file) into a strategy."""

import os
import re
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeAlias, cast

from bdi_pomdp.agents.capabilities import (
    fingerprint_of,
    is_learnable,
    is_shared,
    rules_of,
    settings_of,
)
from bdi_pomdp.agents.learned import Follower
from bdi_pomdp.agents.protocols import StrategyLike
from bdi_pomdp.agents.simulation import AnyWorld, Simulation
from bdi_pomdp.agents.teams import Team, check_team_size
from bdi_pomdp.common.blame import blamed
from bdi_pomdp.common.errors import InputError, Note, unknown
from bdi_pomdp.compiler.cache import cached_policy, check_compilable
from bdi_pomdp.policies.base import BASELINE, Policy, PolicyLike, unwrapped
from bdi_pomdp.policies.loading import read_policy
from bdi_pomdp.policies.table import Table
from bdi_pomdp.worlds.meta_model import MetaModel, model_behind, models_of
from bdi_pomdp.worlds.registry import import_object, world_name

# In a shared world, a list or "bold+cautious" gives each member its own.
AgentLike: TypeAlias = "PolicyLike | StrategyLike | type | Sequence[AgentLike]"

# A plus joins a team's members, unless it is a number's sign, as in `every:1e+3`.
_JOINING_PLUS = re.compile(r"(?<!:)(?<!\de)\+|\+(?![\d.])", re.IGNORECASE)


class OtherSettings(Note):
    """A policy is used under settings that it was not made for."""


def agent_names(world: object) -> list[str]:
    """The rules, and the agents that follow a policy compiled for the settings at hand."""
    return [*rules_of(world), *(model.agent for model in models_of(world).values())]


def team_members(agent: object, world: AnyWorld) -> Sequence[object] | None:
    """What is given for each member of a shared world, or None if one agent is given for all."""
    if not is_shared(world):
        return None
    if isinstance(agent, list | tuple):
        return agent
    if not isinstance(agent, str) or os.path.isfile(agent):  # noqa: PTH113 - it never raises
        return None
    names = [name.strip() for name in _JOINING_PLUS.split(agent)]
    if len(names) == 1 or agent.strip().casefold() in map(str.casefold, agent_names(world)):
        return None
    if not all(names):
        raise InputError(f"the team {agent!r} has a gap; name a strategy on both sides of each +")
    return names


def check_agent(agent: AgentLike, world: AnyWorld) -> None:
    """Raise now whatever `strategy_for` or a trial's start would, without compiling anything."""
    members = team_members(agent, world)
    if members is not None and is_shared(world):
        with blamed("the world"):
            world.reset(0)
        check_team_size(len(members), world.members)
    for each in members or [agent]:
        if model := _model_of(each, world):
            check_compilable(model, world)
        else:
            _one_strategy(each, world)


def strategy_for(agent: AgentLike, world: AnyWorld) -> StrategyLike | Team:
    """The strategy for a name, a policy or its path, `module:Strategy`, or a user's own object."""
    if (members := team_members(agent, world)) is not None:
        return Team(tuple(_one_strategy(each, world) for each in members))
    return _one_strategy(agent, world)


def _one_strategy(given: object, world: AnyWorld) -> StrategyLike:
    agent = unwrapped(given)
    if isinstance(agent, Policy):
        return follow_policy(agent, world, "the policy")
    if isinstance(agent, os.PathLike):
        return follow_policy(read_policy(agent), world, str(agent))
    if not isinstance(agent, str):
        if not (callable(agent) or hasattr(agent, "reconsider")):
            raise InputError(f"a strategy needs reconsider(beliefs, intention), not {agent!r}")
        return cast(StrategyLike, agent)
    if model := _model_of(agent, world):
        return model.follow(cached_policy(model, world), world)
    if (rule := _rule(agent, world)) is not None:
        return rule
    if agent.lower().endswith(".npz") or os.path.isfile(agent):  # noqa: PTH113 - it never raises
        return _one_strategy(Path(agent), world)
    if agent.strip().rpartition(":")[0] and agent.strip().rpartition(":")[2].isidentifier():
        return _one_strategy(import_object(agent), world)
    if _JOINING_PLUS.search(agent) and not is_shared(world):
        raise InputError(
            f"{agent!r} is a team, but this world has one agent; part agents by commas"
        )
    raise InputError(unknown("agent", agent, agent_names(world)))


def _model_of(agent: object, world: AnyWorld) -> MetaModel | None:
    name = agent.strip().casefold() if isinstance(agent, str) else None
    return next((each for each in models_of(world).values() if each.agent.casefold() == name), None)


def _rule(agent: str, world: AnyWorld) -> StrategyLike | None:
    name, colon, number = agent.strip().partition(":")
    for key, rule in rules_of(world).items():
        if key.partition(":")[0].casefold() != name.casefold():
            continue
        if ":" in key:
            return _with_number(agent, key, cast(Callable[[float], StrategyLike], rule), number)
        if colon:
            raise InputError(f"agent {agent!r}: {key} takes no number")
        return cast(StrategyLike, rule)
    return None


def _with_number(
    agent: str, key: str, family: Callable[[float], StrategyLike], number: str
) -> StrategyLike:
    try:
        value = float(number)
    except ValueError:
        raise InputError(f"agent {agent!r} needs a number: write it as {key}") from None
    try:
        return family(int(value) if value.is_integer() else value)
    except InputError as error:
        raise error.within(f"agent {agent!r}") from None


def follow_policy(policy: Policy, world: AnyWorld, label: str) -> StrategyLike:
    """The strategy that obeys a policy, with a note if it was made for another setting or map."""
    try:
        model = model_behind(policy, world)
        strategy = model.follow(policy, world) if model else _follow_features(policy, world)
    except InputError as error:
        raise error.within(label) from None
    if strategy is None:
        raise InputError(
            f"{label} is no reconsideration policy for the world {world_name(type(world))}; "
            "make one with `compile` or `learn`"
        )
    made, used = policy.made_by.get("settings", {}), settings_of(world)
    if other := [
        f"{name} {value}" for name, value in made.items() if used.get(name, value) != value
    ]:
        message = f"{label} was made for {', '.join(other)}, and is used here under other settings"
        warnings.warn(message, OtherSettings, stacklevel=2)
    made_from = policy.made_by.get("fingerprint")
    if made_from and made_from != fingerprint_of(world):
        message = f"{label} was made with another {', '.join(made_from)} than is used here"
        warnings.warn(message, OtherSettings, stacklevel=2)
    return strategy


def _follow_features(policy: Policy, world: AnyWorld) -> Follower | None:
    """The strategy for a table over the world's features; None for any other policy."""
    features = world.features if is_learnable(world) else None
    if not (isinstance(policy, Table) and policy.reconsiders and features):
        return None
    # Only a rule's name is taken from the file, never anything to import.
    name = str(policy.made_by.get("baseline"))
    baseline = _rule(name, world)
    if baseline is None and BASELINE in policy.space.names and "baseline" in policy.made_by:
        raise InputError(f"it improves on the rule {name}, which this world lacks")
    follower = Follower(policy, features, baseline)
    # One decision shows whether the table's features are the world's.
    with blamed("the world"):
        Simulation(world, follower).run(cap=1)
    return follower
