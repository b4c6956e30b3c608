"""Turn a request into an experiment, and refuse whatever is wrong before any work starts."""

import hashlib
import itertools
import json
import os
import typing
import warnings
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
from pydantic.fields import FieldInfo

from bdi_pomdp.agents.protocols import StrategyLike
from bdi_pomdp.agents.simulation import AnyWorld
from bdi_pomdp.agents.teams import Team
from bdi_pomdp.common.arguments import whole_number
from bdi_pomdp.common.blame import blamed
from bdi_pomdp.common.errors import InputError, Note, unknown
from bdi_pomdp.common.files import PathLike
from bdi_pomdp.experiments.folder import later_defaults
from bdi_pomdp.experiments.sweeps.agents import named_agents, tuned_agents
from bdi_pomdp.experiments.sweeps.design import Condition, Experiment, NamedAgent, Sweep, check_size
from bdi_pomdp.experiments.sweeps.request import Given, WorldRequest, gather, is_file
from bdi_pomdp.policies.base import Policy
from bdi_pomdp.reports.labels import show
from bdi_pomdp.trials.fingerprints import Fingerprint
from bdi_pomdp.trials.running import MAX_DECISIONS, MAX_SEED
from bdi_pomdp.trials.strategies import (
    AgentLike,
    OtherSettings,
    check_agent,
    follow_policy,
    strategy_for,
)
from bdi_pomdp.worlds.registry import import_object, make_world, settings_class, world_name

DEFAULT_AGENTS = ("bold", "cautious")
DEFAULT_TRIALS = 50


def plan_experiment(
    file: PathLike | None,
    world: object,
    arguments: Mapping[str, object],
    settings: Mapping[str, object] | None,
    keywords: Mapping[str, object] | None = None,
) -> Experiment:
    """The experiment that a file and `evaluate`'s own `arguments` ask for.

    `keywords` are Python's bare ones. The command line has merged its flags into `settings`.
    """
    if not isinstance(file, str | os.PathLike | None):
        raise InputError(
            f"experiment should be a TOML file, not {file!r:.80}; try agents= or world="
        )
    options, requests = gather(file, world, arguments, settings, keywords)
    trials = _whole(options, "trials", DEFAULT_TRIALS)
    tuning_trials = _whole(options, "tuning_trials", trials)
    seed = _whole(options, "seed", 0, 0, MAX_SEED)

    # Checking an agent runs the world's own code, such as its `rules`.
    with blamed("setting up the experiment"):
        planners = [_SweepPlanner(request) for request in requests]
        check_size(part for each in planners for part in each.sizes(trials, tuning_trials))
        sweeps = [planner.sweep() for planner in planners]

    if baseline := options.get("baseline"):
        with baseline.blame():
            for sweep in sweeps:
                if baseline.value not in sweep.labels:
                    raise InputError(unknown("baseline", baseline.value, sweep.labels))
    values = {name: given.value for name, given in options.items()}
    return Experiment(
        sweeps,
        trials,
        seed,
        values.get("title") or _title(sweeps),
        values.get("measure", "effectiveness"),
        values.get("minimize", False),
        values.get("baseline"),
        tuning_trials if any(sweep.tuned for sweep in sweeps) else 0,
        _whole(options, "max_decisions", MAX_DECISIONS),
    )


def _whole(options: Mapping[str, Given], name: str, default: int, *span: int) -> int:
    given = options.get(name, Given(default))
    with given.blame():
        return whole_number(name, given.value, *span)


def _title(sweeps: Sequence[Sweep]) -> str:
    labels = list(dict.fromkeys(label for sweep in sweeps for label in sweep.labels))
    agents = " and ".join(labels) if len(labels) <= 2 else f"{len(labels)} agents"
    return f"{agents} in {', '.join(sweep.world for sweep in sweeps)}"


class _SweepPlanner:
    """A world's request with its lists read, so that its size is known before it is expanded."""

    def __init__(self, request: WorldRequest) -> None:
        self._request, self._model = request, settings_class(request.world)
        self._given: dict[str, Sequence[object]] = {}
        for name, given in request.settings.items():
            with given.blame():
                self._given[name] = _levels(name, given, self._model.model_fields[name])
        # Conditions follow the order of the world's settings, however they were given.
        self._given = {n: self._given[n] for n in self._model.model_fields if n in self._given}
        world = self._world({name: levels[0] for name, levels in self._given.items()})
        options = request.agent_options
        self._tuned = tuned_agents(options.get("tune", Given({})), world)
        self._agents = named_agents(options.get("agents", Given(DEFAULT_AGENTS)), world)
        self._agents = [each for each in self._agents if each.label not in self._tuned]
        if not (self._agents or self._tuned):
            with options["agents"].blame():
                raise InputError("agents is empty; name at least one, such as bold")

    def sizes(self, trials: int, tuning_trials: int) -> list[tuple[Iterable[int], int, int]]:
        lengths = [len(levels) for levels in self._given.values()]
        return [
            (lengths, len(self._agents) + len(self._tuned), trials),
            (lengths, sum(map(len, self._tuned.values())), tuning_trials),
        ]

    def sweep(self) -> Sweep:
        for values in itertools.product(*self._given.values()):
            self._check(dict(zip(self._given, values, strict=True)))
        first = {name: levels[0] for name, levels in self._given.items()}
        settings = {name: [value] for name, value in self._recorded(first).items()}
        self._originals: dict[str, dict[str, object]] = {}
        for name, levels in self._given.items():
            settings[name] = [self._recorded(first | {name: level})[name] for level in levels]
            shown = [show(value) for value in settings[name]]
            if twice := [text for text, count in Counter(shown).items() if count > 1]:
                with self._request.settings[name].blame():
                    raise InputError(f"{name} lists {twice[0]} twice; keep one")
            self._originals[name] = dict(zip(shown, levels, strict=True))
        fields, given = self._model.model_fields, self._given.items()
        contents = [_content(level, fields[name]) for name, levels in given for level in levels]
        fingerprint = Fingerprint(self._request.world, *filter(None, contents)).digest
        name = world_name(self._request.world)
        later = later_defaults(self._model)
        return Sweep(name, fingerprint, settings, self._agents, self._build, self._tuned, later)

    def _world(self, settings: Mapping[str, object]) -> AnyWorld:
        with self._request.blame_setting(), blamed(f"making {world_name(self._request.world)}"):
            return make_world(self._request.world, settings)

    def _check(self, settings: Mapping[str, object]) -> None:
        world = self._world(settings)
        candidates = [each for group in self._tuned.values() for each in group]
        for key, group in (("agents", self._agents), ("tune", candidates)):
            with self._request.agent_options.get(key, Given(None)).blame():
                for each in group:
                    if isinstance(each.given, Policy):
                        follow_policy(each.given, world, each.label)
                    else:
                        _check_agent(each, world)

    def _recorded(self, settings: Mapping[str, object]) -> Condition:
        values = self._model.read(settings).model_dump(warnings=False)
        return json.loads(json.dumps(values, default=_as_json))

    def _build(
        self, condition: Condition, agent: AgentLike
    ) -> tuple[AnyWorld, StrategyLike | Team]:
        originals = self._originals.items()
        world = self._world({name: levels[show(condition[name])] for name, levels in originals})
        # `_check` has given that note already.
        with warnings.catch_warnings(action="ignore", category=OtherSettings):
            return world, strategy_for(agent, world)


def _check_agent(agent: NamedAgent, world: AnyWorld) -> None:
    try:
        check_agent(agent.given, world)
    except InputError as error:
        if isinstance(agent.given, list):
            raise error.within(agent.label) from None
        raise


def _levels(name: str, given: Given, field: FieldInfo) -> Sequence[object]:
    """The values that a setting sweeps. A list that is itself one value is not a sweep."""
    value = given.value
    value = value.tolist() if hasattr(value, "tolist") else value
    if not isinstance(value, list | tuple | range):
        return [given.locate(value)]
    if not value:
        raise InputError(f"{name} is an empty list; give at least one value")
    if isinstance(value, range):
        return value
    levels = [each.item() if isinstance(each, np.generic) else given.locate(each) for each in value]
    if field.json_schema_extra == {"holds_cells": True}:
        return _cell_levels(levels)
    all_numbers = all(isinstance(each, int | float) for each in levels)
    if field.annotation == tuple[int, int]:
        if len(levels) == 2 and not all_numbers and all(str(each).isdigit() for each in levels):
            low, high = levels
            message = f"{name} sweeps the fixed values {low} and {high}; a range is {low}-{high}"
            warnings.warn(message, Note, stacklevel=2)
        return [tuple(levels)] if len(levels) == 2 and all_numbers else levels
    kind = typing.get_origin(field.annotation) or field.annotation
    holds_many = kind in (list, tuple, Sequence) or isinstance(field.default, list | tuple)
    nested = any(isinstance(each, list | tuple) for each in levels)
    return [value] if holds_many and not nested else levels


def _cell_levels(levels: list[object]) -> list[object]:
    """A list of (x, y) is one value. So is a flag's "2,3 2,4", which was cut at its commas."""
    if all(isinstance(each, list | tuple) and all(map(np.isscalar, each)) for each in levels):
        return [levels]
    words = [each for each in levels if isinstance(each, str) and "," not in each]
    is_cut = len(words) == len(levels) and any(map(str.isdigit, "".join(words)))
    return [",".join(words)] if is_cut else levels


def _as_json(value: object) -> object:
    if hasattr(value, "tolist"):
        return value.tolist()
    text = str(getattr(value, "__name__", value))
    return type(value).__name__ if " at 0x" in text else text


def _content(value: object, field: FieldInfo) -> object:
    """What a setting stands for beyond its recorded value: a file's bytes, or an object.

    A setting that takes `module:Name` is marked by `json_schema_extra={"names_code": True}`.
    """
    if field.json_schema_extra == {"names_code": True} and isinstance(value, str) and ":" in value:
        return [import_object(value)]
    if isinstance(value, str | Path) and is_file(value):
        with Path(value).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    try:
        json.dumps(value)
    except (TypeError, ValueError):
        return [value]
    return None
