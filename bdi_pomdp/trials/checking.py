"""Tell the author of a world what is wrong with it."""

import copy
import math
import numbers
import random
from collections.abc import Mapping

import numpy as np

from bdi_pomdp.agents.capabilities import (
    Features,
    FeatureValue,
    is_learnable,
    is_shared,
    why_unrepeatable,
)
from bdi_pomdp.agents.cycle import Reasoner
from bdi_pomdp.agents.protocols import Beliefs, Intention
from bdi_pomdp.agents.simulation import AnyWorld, Simulation
from bdi_pomdp.agents.strategies import Bold
from bdi_pomdp.common.blame import blamed
from bdi_pomdp.common.errors import InputError
from bdi_pomdp.policies.base import BASELINE

MAX_DECISIONS = 1_000_000
CHECKED_DECISIONS = 400
_METHODS = ("reset", "look", "act", "wait", "planner")
_SHARED_METHODS = ("reset", "look", "begin", "advance", "planner")
_PLANNER_MEMBERS = ("revise", "predict", "options", "choose", "sound", "plan", "planning_cost")

Mind = tuple[Beliefs, Intention]
Observed = Mapping[str, FeatureValue]


def check_world(world: AnyWorld) -> None:
    """Run a few trials, and raise an `InputError` about the first thing that is wrong."""
    check_beginnings(world)
    with blamed("the world"):
        _check_end(world)


def check_beginnings(world: AnyWorld, decisions: int = CHECKED_DECISIONS) -> int:
    """All checks but that trials end, on three of so many decisions. Returns the number made."""
    with blamed("the world"):
        _check_members(world)
        first, other, again = (_trial(world, seed, decisions) for seed in (0, 1, 0))
        _compare(world, first, again)
        _check_waiting(world)
    return len(first) + len(other) + len(again) - 3


def check_learnable(world: AnyWorld, decisions: int = CHECKED_DECISIONS) -> int:
    """As `check_beginnings`, and the world must have features."""
    made = check_beginnings(world, decisions)
    if not is_learnable(world):
        raise InputError("the world needs a method features(beliefs, intention) that gives a dict")
    return made


def kind_of(name: object, value: object) -> str:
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


def _check_members(world: AnyWorld) -> None:
    is_meant_shared = is_shared(world) or (hasattr(world, "members") and not hasattr(world, "act"))
    methods = _SHARED_METHODS if is_meant_shared else _METHODS
    for name in methods:
        if not callable(getattr(world, name, None)):
            raise InputError(f"the world has no method {name}; it needs {', '.join(methods)}")
    world.reset(0)
    for name in ("time", "reward", "done", *["members"] * is_meant_shared):
        if not hasattr(world, name) or callable(getattr(world, name)):
            raise InputError(f"after reset, the world needs {name} as an attribute or a property")
    if world.done:
        raise InputError("the world is done right after reset; set done to False there")
    agents = Simulation(world, Bold()).agents
    for name in _PLANNER_MEMBERS:
        if not all(hasattr(agent.planner, name) for agent in agents):
            raise InputError(f"the world's planner has no {name}; derive it from bdi_pomdp.Planner")


def _trial(world: AnyWorld, seed: int, decisions: int) -> list[Observed]:
    """What can be seen of the start of a trial, in which the agents reconsider at random."""
    simulation, dice = Simulation(world, Bold(), seed), random.Random(f"check {seed}")
    features_of = world.features if is_learnable(world) else lambda beliefs, intention: {}
    seen: list[Observed] = []
    kinds: dict[str, str] = {}
    kept, last_decided = None, -math.inf
    for agent in simulation.decisions(decisions):
        moment = _totals(world)
        _check_clock(simulation, last_decided)
        last_decided = world.time
        features = _checked_features(features_of(agent.beliefs, agent.intention), kinds)
        seen.append({**moment, **{f"the feature {name!r}": v for name, v in features.items()}})
        # At ever longer intervals, since beliefs may be large.
        if features and len(seen).bit_count() == 1:
            kept = _snapshot(features_of, agent)
        agent.proceed(not agent.intention.plan or dice.random() < 0.2)
    seen.append(_totals(world))
    if kept:
        world.reset(seed + 1)
        _check_honesty(features_of, *kept)
    return seen


def _check_clock(simulation: Simulation, last_decided: float) -> None:
    time, schedule = simulation.world.time, simulation.schedule
    if schedule is None and time <= last_decided:
        raise InputError(
            f"the world's time went from {last_decided} to {time} over a cycle; "
            "every act and wait must add to it"
        )
    if schedule is not None and not math.isclose(time, schedule.now):
        raise InputError(
            f"the world's time is {time} after advance({schedule.now:g}); set it to the time given"
        )


def _totals(world: AnyWorld) -> dict[str, float]:
    totals = {"time": world.time, "reward": world.reward}
    for name, value in totals.items():
        if not isinstance(value, numbers.Real) or not math.isfinite(value):
            raise InputError(f"the world's {name} should be a finite number, not {value!r}")
    return totals


def _checked_features(features: Observed, kinds: dict[str, str]) -> Observed:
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


def _snapshot(features_of: Features, agent: Reasoner) -> tuple[Mind, Observed] | None:
    """A copy of the agent's mind and its features; None if it does not survive copying."""
    try:
        mind = copy.deepcopy((agent.beliefs, agent.intention))
        return mind, dict(features_of(*mind))
    except Exception:
        return None


def _check_honesty(features_of: Features, mind: Mind, features: Observed) -> None:
    """The world has been reset since the snapshot, which the features should not notice."""
    for name, value in features_of(*mind).items():
        if features.get(name) != value:
            raise InputError(
                f"the feature {name!r} changed from {features.get(name)!r} to {value!r} for the "
                "same beliefs and intention; features must not read the world's state, so put "
                "what they need into the percept"
            )


def _compare(world: AnyWorld, first: list[Observed], again: list[Observed]) -> None:
    for decision, (one, other) in enumerate(zip(first, again, strict=False)):
        for name, value in one.items():
            if other.get(name) != value:
                advice = why_unrepeatable(world) or (
                    "let reset(seed) set all state, and draw all chance from a generator that it "
                    "seeds"
                )
                raise InputError(
                    f"seed 0 does not repeat: at decision {decision}, {name} was {value!r} and "
                    f"then {other.get(name)!r}; {advice}"
                )


def _check_waiting(world: AnyWorld) -> None:
    body = Simulation(world, Bold()).agents[0].body
    began = body.time
    body.wait(1)
    if not body.done and body.time <= began:
        raise InputError("wait(1) did not add to the world's time; thinking and idling take time")


def _check_end(world: AnyWorld) -> None:
    simulation = Simulation(world, Bold())
    if not simulation.run(MAX_DECISIONS):
        raise InputError(
            f"a trial of a bold agent was not done after {MAX_DECISIONS:,} decisions; "
            "give the world a time limit"
        )
    effectiveness = simulation.measures()["effectiveness"]
    if not isinstance(effectiveness, numbers.Real) or not math.isfinite(effectiveness):
        raise InputError(f"effectiveness should be a finite number, not {effectiveness!r}")
