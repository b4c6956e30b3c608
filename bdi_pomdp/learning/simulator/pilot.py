"""Short runs that show how long a world's trials are, and what values its features take."""

import random
from collections.abc import Mapping
from typing import Any, cast

import numpy as np

from bdi_pomdp.agents.learned import BASELINE, MOVES, Observer
from bdi_pomdp.agents.simulation import Simulation
from bdi_pomdp.agents.strategies import Bold, Every
from bdi_pomdp.common.blame import blamed
from bdi_pomdp.common.errors import InputError
from bdi_pomdp.learning.estimation import spaces
from bdi_pomdp.learning.simulator.sampler import FIRST_TRIAL
from bdi_pomdp.policies.features import Binned
from bdi_pomdp.policies.space import StateSpace
from bdi_pomdp.trials.checking import MAX_DECISIONS, kind_of
from bdi_pomdp.trials.running import trial_seeds

DECISIONS = 20_000
_DEPARTURES = 0.05


def _seeds(seed: int, trials: int) -> range:
    """Seeds just below those that a `Simulator` hands out."""
    return trial_seeds(seed, FIRST_TRIAL - trials, FIRST_TRIAL)


def trial_length(world: Any, seed: int) -> float:
    """The mean number of decisions in a few trials of a bold agent."""
    decisions = trials = 0
    with blamed("the world"):
        for trial_seed in _seeds(seed, 50):
            for agent in Simulation(world, Bold(), trial_seed).decisions(MAX_DECISIONS):
                agent.decide()
                decisions += 1
            trials += 1
            if decisions > 2_000:
                break
    return max(decisions / trials, 1)


def feature_space(
    world: Any, rule: Any, edges: Mapping[str, Any], seed: int, decisions: int = DECISIONS
) -> StateSpace:
    """The space of the values met near a rule: `has_plan` first, and the rule's answer last."""
    with blamed("the world"):
        columns, own = _observe(world, rule, seed, decisions)
    wants_moves = MOVES in own or MOVES in edges
    if not (wants_moves or isinstance(rule, Every)):
        del columns[MOVES]
    features = spaces.features({name: _column(name, each) for name, each in columns.items()}, edges)
    if isinstance(rule, Every) and isinstance(moves := features[1], Binned):
        others = moves.edges if wants_moves else [rule.moves // 2]
        features[1] = Binned(MOVES, sorted({*others, rule.moves} - {0}))
    return spaces.state_space(features)


def _observe(world: Any, rule: Any, seed: int, decisions: int) -> tuple[dict[str, Any], Any]:
    """Each feature's values, and the names of the world's own features."""
    columns: dict[str, list[Any]] = {}
    own, dice, seen = None, random.Random(seed), 0
    observer = Observer(world.features, rule)
    for trial_seed in _seeds(seed, decisions):
        for agent in Simulation(world, observer, trial_seed).decisions(decisions - seen):
            state = cast(Observer, agent.strategy).observe(agent.beliefs, agent.intention)
            own = own or world.features(agent.beliefs, agent.intention)
            for name, value in state.items():
                columns.setdefault(name, []).append(value)
            agent.proceed(state[BASELINE] != (dice.random() < _DEPARTURES))
            seen += 1
        if seen == decisions:
            break
    if not columns:
        raise InputError("the world's trials end before the first decision")
    return columns, own


def _column(name: str, values: list[Any]) -> Any:
    """Numbers as an array, and categories as a list."""
    kinds = {kind_of(name, value) for value in values}
    if len(kinds) > 1:
        raise InputError(f"the feature {name!r} is now a number and now not; keep to one kind")
    if kinds == {"number"}:
        return np.array(values, float)
    return [each.item() if isinstance(each, np.generic) else each for each in set(values)]
