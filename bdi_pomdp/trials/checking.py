"""Tell the author of a world what is wrong with it."""

import copy
import math
import numbers
import random
from collections.abc import Mapping
from typing import Any

import numpy as np

from bdi_pomdp.agents.cycle import Agent
from bdi_pomdp.agents.learned import BASELINE
from bdi_pomdp.agents.protocols import World
from bdi_pomdp.agents.strategies import Bold
from bdi_pomdp.common.errors import InputError
from bdi_pomdp.trials.blame import blamed

MAX_DECISIONS = 1_000_000
_CHECKED_DECISIONS = 400
_METHODS = ("reset", "look", "act", "wait", "planner")
_PLANNER_METHODS = ("revise", "predict", "options", "choose", "sound", "plan")


def check_world(world: Any) -> None:
    """Run a few trials, and raise an `InputError` about the first thing that is wrong."""
    with blamed("the world"):
        _check_members(world)
        first = _trial(world, 0)
        _trial(world, 1)
        _compare(first, _trial(world, 0))
        _check_waiting(world)
        _check_end(world)


def kind_of(name: Any, value: Any) -> str:
    """Whether a feature's value is a "category" or a "number"."""
    if not isinstance(name, str):
        raise InputError(f"a feature's name should be a string, not {name!r}")
    if value is None or isinstance(value, bool | np.bool_ | str):
        return "category"
    if isinstance(value, numbers.Real) and not math.isnan(value):
        return "number"
    raise InputError(
        f"the feature {name!r} is {value!r}; it should be a boolean, a string or a number"
    )


def _check_members(world: Any) -> None:
    for name in _METHODS:
        if not callable(getattr(world, name, None)):
            raise InputError(f"the world has no method {name}; it needs {', '.join(_METHODS)}")
    world.reset(0)
    for name in ("time", "reward", "done"):
        if not hasattr(world, name) or callable(getattr(world, name)):
            raise InputError(f"after reset, the world needs {name} as an attribute or a property")
    if world.done:
        raise InputError("the world is done right after reset; set done to False there")
    planner = world.planner()
    for name in (*_PLANNER_METHODS, "planning_cost"):
        if not hasattr(planner, name):
            raise InputError(f"the world's planner has no {name}; derive it from bdi_pomdp.Planner")


def _trial(world: Any, seed: int) -> list[dict[str, Any]]:
    """What can be seen of the start of a trial, in which the agent reconsiders at random."""
    agent, dice = Agent(world, Bold(), seed=seed), random.Random(f"check {seed}")
    seen: list[dict[str, Any]] = []
    kinds: dict[str, str] = {}
    kept = None
    while not world.done and len(seen) < _CHECKED_DECISIONS:
        began = _finite(world, "time")
        agent.perceive()
        if world.done:
            break
        moment = {"time": world.time, "reward": _finite(world, "reward")}
        if hasattr(world, "features"):
            features = _features(world, agent, kinds)
            moment |= {f"the feature {name!r}": value for name, value in features.items()}
            # At ever longer intervals, since beliefs may be large.
            if len(seen).bit_count() == 1:
                kept = _snapshot(world, agent)
        seen.append(moment)
        agent.proceed(not agent.intention.plan or dice.random() < 0.2)
        if not world.done and _finite(world, "time") <= began:
            raise InputError(
                f"the world's time went from {began} to {world.time} over a cycle; "
                "every act and wait must add to it"
            )
    seen.append({"time": world.time, "reward": _finite(world, "reward")})
    if kept:
        _check_honesty(world, seed + 1, *kept)
    return seen


def _finite(world: World, name: str) -> Any:
    value = getattr(world, name)
    if not isinstance(value, numbers.Real) or not math.isfinite(value):
        raise InputError(f"the world's {name} should be a finite number, not {value!r}")
    return value


def _features(world: Any, agent: Agent, kinds: dict[str, str]) -> Mapping[str, Any]:
    features = world.features(agent.beliefs, agent.intention)
    if not isinstance(features, Mapping):
        raise InputError(f"features should return a dict of names and values, not {features!r}")
    if BASELINE in features:
        raise InputError(f"the feature name {BASELINE!r} is reserved; choose another")
    if kinds and features.keys() != kinds.keys():
        raise InputError(
            f"features gave {', '.join(kinds)} at first and {', '.join(features)} later; "
            "give the same names every time, also when there is no plan"
        )
    for name, value in features.items():
        if kinds.setdefault(name, kind := kind_of(name, value)) != kind:
            raise InputError(
                f"the feature {name!r} was a {kinds[name]} at first and is {value!r} later; "
                "keep to one kind (among numbers, write 0 or math.inf for none)"
            )
    return features


def _snapshot(world: Any, agent: Agent) -> tuple[Any, Any] | None:
    """A copy of the agent's mind and its features; None if it does not survive copying."""
    try:
        mind = copy.deepcopy((agent.beliefs, agent.intention))
        return mind, dict(world.features(*mind))
    except Exception:
        return None


def _check_honesty(world: Any, seed: int, mind: Any, features: Mapping[str, Any]) -> None:
    world.reset(seed)
    for name, value in world.features(*mind).items():
        if features.get(name) != value:
            raise InputError(
                f"the feature {name!r} changed from {features.get(name)!r} to {value!r} for the "
                "same beliefs and intention; features must not read the world's state, so put "
                "what they need into the percept"
            )


def _compare(first: list[dict[str, Any]], again: list[dict[str, Any]]) -> None:
    for decision, (one, other) in enumerate(zip(first, again, strict=False)):
        for name, value in one.items():
            if other.get(name) != value:
                raise InputError(
                    f"seed 0 does not repeat: at decision {decision}, {name} was {value!r} and "
                    f"then {other.get(name)!r}; let reset(seed) set all state, and draw all chance "
                    "from a generator that it seeds"
                )


def _check_waiting(world: World) -> None:
    world.reset(0)
    began = world.time
    world.wait(1)
    if not world.done and world.time <= began:
        raise InputError("wait(1) did not add to the world's time; thinking and idling take time")


def _check_end(world: World) -> None:
    agent = Agent(world, Bold(), seed=0)
    for _ in range(MAX_DECISIONS):
        if world.done:
            break
        agent.step()
    else:
        raise InputError(
            f"a trial of a bold agent was not done after {MAX_DECISIONS:,} decisions; "
            "give the world a time limit"
        )
    effectiveness = agent.measures()["effectiveness"]
    if not isinstance(effectiveness, numbers.Real) or not math.isfinite(effectiveness):
        raise InputError(f"effectiveness should be a finite number, not {effectiveness!r}")
