"""Name an experiment's agents, and load those that live in files or modules, once."""

import numbers
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import cast

from bdi_pomdp.agents.simulation import AnyWorld
from bdi_pomdp.common.arguments import split_names
from bdi_pomdp.common.errors import InputError
from bdi_pomdp.experiments.sweeps.design import NamedAgent
from bdi_pomdp.experiments.sweeps.request import Given, is_file
from bdi_pomdp.policies.base import Policy, unwrapped
from bdi_pomdp.policies.loading import read_policy
from bdi_pomdp.reports.labels import show
from bdi_pomdp.trials.fingerprints import Fingerprint
from bdi_pomdp.trials.strategies import AgentLike, agent_names, team_members
from bdi_pomdp.worlds.registry import import_object


def named_agents(given: Given, world: AnyWorld) -> list[NamedAgent]:
    """The agents of a list, of text with commas, or of a mapping from labels."""
    with given.blame():
        return _named(given.value, given, world)


def tuned_agents(given: Given, world: AnyWorld) -> dict[str, list[NamedAgent]]:
    """Each tuned agent's candidates, from `every:1,2,4` or from {"every:K": [1, 2, 4]}."""
    with given.blame():
        groups = _read_tuning(given.value) if isinstance(given.value, str) else given.value
        if not isinstance(groups, Mapping):
            raise InputError(f"tune should be like 'every:1,2,4' or a mapping, not {groups!r:.80}")
        tuned = {}
        for label, values in groups.items():
            rule = label.partition(":")[0]
            if not isinstance(values, Mapping):
                values = [f"{rule}:{show(v)}" if _is_number(v) else v for v in _listed(values)]
            if not values:
                raise InputError(f"{label} has nothing to tune; list its candidates")
            tuned[label] = _named(values, given, world)
        return tuned


def _read_tuning(text: str) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    rule = ""
    for word in split_names(text):
        name, colon, value = word.rpartition(":")
        if not (rule := name if colon else rule):
            raise InputError(
                f"tune should name a rule and its values, as every:1,2,4, not {text!r}"
            )
        groups.setdefault(f"{rule}:K", []).append(f"{rule}:{value}")
    return groups


def _named(agents: object, given: Given, world: AnyWorld) -> list[NamedAgent]:
    if isinstance(agents, Mapping):
        labelled = {str(label): unwrapped(agent) for label, agent in agents.items()}
    else:
        labelled = {}
        for agent in map(unwrapped, _listed(agents)):
            label = name = _label(agent)
            if label in labelled and isinstance(agent, str | os.PathLike):
                raise InputError(f"the agent {label} is given twice; keep one")
            copies = 1
            while label in labelled:
                label = f"{name} ({(copies := copies + 1)})"
            labelled[label] = agent
    return [_loaded(label, agent, given, world) for label, agent in labelled.items()]


def _loaded(label: str, agent: object, given: Given, world: AnyWorld) -> NamedAgent:
    """A team counts by what its members hold, so that a changed file runs its trials again."""
    members = team_members(given.locate(agent), world)
    loaded = [_load(unwrapped(each), given, world) for each in members or [agent]]
    found = loaded if members else loaded[0]
    return NamedAgent(label, cast(AgentLike, found), Fingerprint(*loaded).digest)


def _listed(agents: object) -> Sequence[object]:
    if isinstance(agents, str):
        return split_names(agents)
    is_one = hasattr(agents, "reconsider") or isinstance(unwrapped(agents), Policy)
    return list(agents) if isinstance(agents, Iterable) and not is_one else [agents]


def _is_number(value: object) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def _label(agent: object) -> str:
    if isinstance(agent, str | os.PathLike):
        return os.fspath(agent)
    if isinstance(agent, Policy):
        return "policy"
    if isinstance(agent, list | tuple):
        return "+".join(_label(unwrapped(each)) for each in agent)
    if name := getattr(agent, "__name__", None):
        return name
    text = repr(agent).rpartition("<locals>.")[2]
    return text if len(text) <= 60 and " at 0x" not in text else type(agent).__name__


def _load(agent: object, given: Given, world: AnyWorld) -> object:
    if isinstance(agent, os.PathLike):
        return read_policy(agent)
    if not isinstance(agent, str):
        return agent
    name, _, rest = agent.strip().partition(":")
    rules = {rule.partition(":")[0].casefold() for rule in agent_names(world)}
    if name.casefold() in rules:
        return agent
    if agent.lower().endswith(".npz") or is_file(given.locate(agent)):
        return read_policy(given.locate(agent))
    return import_object(agent) if rest.isidentifier() else agent
