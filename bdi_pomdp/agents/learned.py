"""Follow a table over a world's features, or explore by a tree of chances."""

import copy
import math
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self, cast

import numpy as np
from numpy.typing import NDArray

from bdi_pomdp.agents.capabilities import Features, FeatureValue, was_truncated
from bdi_pomdp.agents.choices import as_choice
from bdi_pomdp.agents.cycle import Reasoner, reconsider_of, should_look_of
from bdi_pomdp.agents.protocols import Beliefs, Intention, StrategyLike
from bdi_pomdp.agents.simulation import AnyWorld, Simulation, fresh
from bdi_pomdp.common.errors import InputError
from bdi_pomdp.policies.base import BASELINE, HAS_PLAN, MOVES
from bdi_pomdp.policies.table import Table
from bdi_pomdp.policies.tree import Tree, answer

# How a trial ends: see `Trace`.
ENDED, CUT, FINISHED = -1, -2, -3

# Exploration draws on a linear congruential generator, which a compiled engine can repeat.
MULTIPLIER, INCREMENT = 6364136223846793005, 1442695040888963407
_WORD = 2**64 - 1

# As `policies.tree` has it, but a leaf is the chance to deliberate.
ChanceTree = float | dict[str, Any]


class Observer:
    """Gives a world's features, the common ones, and the answer of the baseline if there is one."""

    def __init__(self, features: Features, baseline: StrategyLike | None = None) -> None:
        self.features = features
        self.baseline = None if baseline is None else fresh(baseline)
        self._rule = baseline
        self._ask, self.should_look = reconsider_of(self.baseline), should_look_of(self.baseline)

    def observe(self, beliefs: Beliefs, intention: Intention) -> dict[str, FeatureValue]:
        """Call it once a cycle, since the baseline may keep state."""
        state: dict[str, FeatureValue] = {HAS_PLAN: bool(intention.plan), MOVES: intention.moves}
        state.update(self.features(beliefs, intention))
        if self.baseline is not None:
            state[BASELINE] = as_choice(self._ask(beliefs, intention))
        return state

    def reconsider(self, beliefs: Beliefs, intention: Intention) -> bool:
        return bool(self.observe(beliefs, intention).get(BASELINE))

    def __deepcopy__(self, memo: object) -> Self:
        # `features` is a method of the world, which is not to be copied for every trial.
        twin = copy.copy(self)
        Observer.__init__(twin, self.features, self._rule)
        return twin


class Follower(Observer):
    """The strategy that obeys a learned table. It looks when its baseline would."""

    def __init__(
        self, table: Table, features: Features, baseline: StrategyLike | None = None
    ) -> None:
        super().__init__(features, baseline)
        self.table = table
        self._names = table.space.names

    def state(self, beliefs: Beliefs, intention: Intention) -> dict[str, FeatureValue]:
        observed = self.observe(beliefs, intention)
        try:
            return {name: observed[name] for name in self._names}
        except KeyError as error:
            raise InputError(
                f"the table needs the feature {error}, but the world gives {', '.join(observed)}"
            ) from None

    def reconsider(self, beliefs: Beliefs, intention: Intention) -> bool:
        return self.table.reconsider(**self.state(beliefs, intention))


class Explorer(Observer):
    """The strategy that deliberates with the chance that a tree's leaf gives."""

    def __init__(self, tree: ChanceTree, features: Features, baseline: StrategyLike) -> None:
        super().__init__(features, baseline)
        self.tree = tree


class Trace(NamedTuple):
    """What happened in some trials.

    The first four fields have an entry for each trial, and the others for each decision, if those
    were recorded. A trial ends CUT (by a limit), FINISHED (by itself) or ENDED (the world does not
    say which). One that had to be stopped is CUT, and scores NaN.

    An episode is one agent's decisions in one trial. The reward of each is what the whole team won
    until that agent's next decision, or after its last until the trial's end.
    """

    scores: NDArray[np.float64]
    lengths: NDArray[np.int64]
    firings: NDArray[np.int64]
    """How often the agent deliberated though it had a plan."""
    ends: NDArray[np.int8]
    features: Mapping[str, Sequence[FeatureValue] | NDArray[Any]]
    choices: NDArray[np.bool_]
    chances: NDArray[np.float64]
    rewards: NDArray[np.float64]
    durations: NDArray[np.float64]
    episodes: NDArray[np.int64]
    """The number of decisions in each recorded episode."""


class _Episode(NamedTuple):
    states: list[dict[str, FeatureValue]]
    rows: list[tuple[float, float, float, float]]
    """Each choice and its chance, with the reward and the time so far. A last row is the end."""


def explore(
    world: AnyWorld,
    explorer: Explorer,
    seeds: Iterable[int],
    cap: int,
    record: bool,
    seconds: float = math.inf,
) -> Trace:
    """Run trials of at most `cap` decisions. Once the seconds are up, the rest are left out."""
    deadline = time.monotonic() + seconds
    trials: list[tuple[float, int, int, int]] = []
    recorded: list[_Episode] = []
    for seed in seeds:
        simulation, draw = Simulation(world, explorer, seed), seed * INCREMENT
        episodes: dict[Reasoner, _Episode] = defaultdict(lambda: _Episode([], []))
        firings = 0
        for agent in simulation.decisions(cap):
            if time.monotonic() > deadline:
                return _trace(trials, recorded)
            state = cast(Explorer, agent.strategy).observe(agent.beliefs, agent.intention)
            chance = answer(cast(Tree, explorer.tree), state)
            draw = (draw * MULTIPLIER + INCREMENT) & _WORD
            deliberate = (draw >> 11) * 2.0**-53 < chance
            firings += deliberate and bool(agent.intention.plan)
            states, rows = episodes[agent]
            states.append(state)
            rows.append((deliberate, chance, simulation.reward, world.time))
            agent.proceed(deliberate)
        last = (0, 0, simulation.reward, world.time)
        table = np.array([*(row for each in episodes.values() for row in each.rows), last], float)
        score = float(simulation.measures()["effectiveness"]) if world.done else 0.0
        _require_finite(seed, reward=table[:, 2], time=table[:, 3], effectiveness=np.array([score]))
        truncated = was_truncated(world) if world.done else True
        end = ENDED if truncated is None else CUT if truncated else FINISHED
        trials.append((score if world.done else math.nan, len(table) - 1, firings, end))
        if record:
            recorded += [_Episode(states, [*rows, last]) for states, rows in episodes.values()]
    return _trace(trials, recorded)


def _require_finite(seed: int, **series: NDArray[np.float64]) -> None:
    for name, values in series.items():
        for value in values[~np.isfinite(values)]:
            shown = "NaN" if math.isnan(value) else value
            raise InputError(
                f"the world's {name} became {shown} in the trial with seed {seed}; "
                "it should be a finite number"
            )


def _trace(trials: list[tuple[float, int, int, int]], episodes: list[_Episode]) -> Trace:
    states = [state for episode in episodes for state in episode.states]
    scores, *counts = np.array(trials, float).reshape(-1, 4).T
    lengths, firings, ends = np.array(counts, np.int64)
    names = states[0].keys() if states else {}.keys()
    for state in states:
        if state.keys() != names:
            changed = ", ".join(sorted(state.keys() ^ names))
            raise InputError(
                f"features gave {changed} only at times; give the same names every time"
            )
    features = {name: [state[name] for state in states] for name in names}
    tables = (np.array(episode.rows, float) for episode in episodes)
    steps = [np.hstack([table[:-1, :2], np.diff(table[:, 2:], axis=0)]) for table in tables]
    choices, chances, rewards, durations = np.concatenate([np.empty((0, 4)), *steps]).T
    decided = features, choices > 0, chances, rewards, durations
    sizes = np.array(list(map(len, steps)), np.int64)
    return Trace(scores, lengths, firings, ends.astype(np.int8), *decided, sizes)
