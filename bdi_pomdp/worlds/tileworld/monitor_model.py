"""The monitor's POMDP, derived from the world's settings.

The agent knows how many moves of its plan are left. Hidden from it are whether the intended hole
is there, whether another hole is near, far or nowhere, and whether the closest report of its last
look was true. That report is part of the state, because a deliberation adopts it.

Actions last different times, but a POMDP has one discount, that of one step. The rest of a longer
action's discount is the chance of an absorbing end.
"""

import math
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import sparse

from bdi_pomdp.models.pomdp import POMDP
from bdi_pomdp.worlds.tileworld import monitor
from bdi_pomdp.worlds.tileworld.cost_aware_dynamics import regret_table
from bdi_pomdp.worlds.tileworld.hole_rates import HoleRates
from bdi_pomdp.worlds.tileworld.settings import TileworldSettings

NOWHERE, FAR, NEAR = range(3)
# The chance of a sight that the model rules out. The model is coarse, so such sights do occur,
# and the controller must have a successor for each.
UNMODELLED = 1e-3


class HiddenState(NamedTuple):
    left: int
    """The moves left in the plan."""
    there: bool
    """Whether the intended hole is there."""
    other: int
    """Where the closest other hole is: NOWHERE, FAR or NEAR."""
    familiar: bool = False
    """Whether the closest other hole was already there at the look before."""


class Look(NamedTuple):
    goal_seen: bool
    report: int
    true: bool


class MonitorState(NamedTuple):
    hidden: HiddenState
    look: Look | None


def monitor_model(settings: TileworldSettings, discount: float) -> POMDP:
    """Explore the states that can be reached from an empty world."""
    events = _Events(settings)
    actions = monitor.ACTIONS if settings.sensing_cost else monitor.ACTIONS[:2]
    states = [MonitorState(HiddenState(0, False, NOWHERE), Look(False, NOWHERE, False))]
    # State 0 is the absorbing end.
    numbers = {states[0]: 1}
    entries = [[(1.0, 0, 0)] for _ in actions]
    rewards = [[0.0] * len(actions)]
    for state in states:
        rewards.append([])
        for action, listed in enumerate(entries):
            blind, deliberate = divmod(action, 2)
            outcomes, filled, steps = events.outcomes(state, bool(deliberate), bool(blind))
            going_on = discount ** (steps - 1)
            rewards[-1].append(filled * going_on)
            listed.append((1 - going_on, numbers[state], 0))
            for chance, following in outcomes:
                if following not in numbers:
                    states.append(following)
                    numbers[following] = len(states)
                listed.append((chance * going_on, numbers[state], numbers[following]))

    size, names = len(states) + 1, monitor.observation_names(settings.grid)
    seen = [(1.0, 0, len(names) - 1)]
    for state, number in numbers.items():
        first = state.hidden.left * monitor.SIGHT_COUNT
        seen += [(chance, number, first + sight) for chance, sight in events.sights(state)]
    transitions = [_matrix(listed, size, size) for listed in entries]
    arrays = transitions, [_matrix(seen, size, len(names))] * len(actions), np.array(rewards)
    start = np.arange(size) == 1
    return POMDP(
        *arrays, discount=discount, start=start, action_names=actions, observation_names=names
    )


def _matrix(entries: list[tuple[float, int, int]], rows: int, columns: int) -> sparse.csr_array:
    chances, *places = zip(*entries, strict=True)
    return sparse.csr_array((chances, tuple(places)), shape=(rows, columns))


def _either(chance: float) -> tuple[tuple[float, bool], ...]:
    return (chance, True), (1 - chance, False)


class _Events:
    """Each method gives the possible outcomes of one event, with their probabilities."""

    def __init__(self, settings: TileworldSettings) -> None:
        self.settings, self.rates = settings, HoleRates(settings)
        self.reach = max(1, min(settings.sight, settings.grid - 1))
        in_view = self.rates.covered[self.reach]
        # [r]: the share of the cells in view that are within r.
        self.within = np.minimum(self.rates.covered / in_view, 1)
        self.regret = regret_table(self.rates, settings)
        self.appearing = self.rates.appearing * in_view
        waiting = self.rates.waiting * in_view
        # The mean number of other holes if there are any, and the chance that there is just one.
        self.others = waiting / -math.expm1(-waiting)
        self.alone = self.others * math.exp(-waiting)

    def outcomes(
        self, state: MonitorState, deliberate: bool, blind: bool
    ) -> tuple[list[tuple[float, MonitorState]], float, float]:
        """The next states, the holes filled less any regret, and the steps taken."""
        hidden, look = state
        starts, steps = [(1.0, hidden)], 1.0
        if look is not None:
            # A look shows the world as it was when the look began, so its time passes now.
            steps += self.settings.sensing_cost
            starts = [(1.0, hidden._replace(familiar=bool(hidden.other)))]
            if deliberate and look.report != NOWHERE:
                starts = list(self._adopt(hidden, look))
            elif deliberate and not look.goal_seen:
                other = FAR if hidden.there or hidden.other else NOWHERE
                starts, deliberate = [(1.0, HiddenState(0, False, other, bool(other)))], False
        steps += self.settings.planning_cost * deliberate

        survival = math.exp(-self.rates.vanishing * steps)
        filled = survival * sum(chance for chance, at in starts if at.there and at.left == 1)
        if deliberate and hidden.there:
            away = hidden.left
            switches = (each for each in starts if each[1].left < away)
            filled -= sum(chance * self.regret[away, at.left, away] for chance, at in switches)
        outcomes: list[tuple[float, MonitorState]] = []
        for first, start in starts:
            for second, moved in self._move(start, steps, survival):
                for third, seen in [(1.0, None)] if blind and moved.left else self._look(moved):
                    if chance := first * second * third:
                        outcomes.append((chance, MonitorState(moved, seen)))
        return outcomes, filled, steps

    def sights(self, state: MonitorState) -> Iterator[tuple[float, int]]:
        hidden, look = state
        if look is None:
            yield 1.0, monitor.NO_LOOK
            return
        # A true report comes again unless its hole is new or was misreported the last time.
        repeats = look.true * hidden.familiar * (1 - self.settings.noise)
        for chance, again in _either(repeats):
            near, other = look.report == NEAR, look.report != NOWHERE
            yield chance * (1 - UNMODELLED), monitor.sight_of(look.goal_seen, other, near, again)
        for sight in range(1, monitor.SIGHT_COUNT):
            yield UNMODELLED / (monitor.SIGHT_COUNT - 1), sight

    def _near_radius(self, left: int) -> int:
        return min(max(left - self.settings.planning_cost - 1, 0), self.reach)

    def _near_share(self, left: int) -> float:
        radius = self._near_radius(left)
        return self.within[radius] if radius else 0.0

    def _adopt(self, old: HiddenState, look: Look) -> Iterator[tuple[float, HiddenState]]:
        """The plan to the closest report, at a distance that fits what is known of it."""
        radius = self._near_radius(old.left)
        first, last = (1, radius) if look.report == NEAR else (radius + 1, len(self.within) - 1)
        distances = range(first, last + 1)
        # A false report may be anywhere, even out of sight.
        anywhere = UNMODELLED * np.diff(self.rates.covered)
        closest = -np.diff(np.exp(-(self.others - 1) * self.within)) + anywhere
        total = sum(closest[distance - 1] for distance in distances)
        another = (1 - self.alone if look.true else 1.0) if old.other else 0.0
        for distance in distances:
            chance = closest[distance - 1] / total
            if old.there:
                other = NEAR if old.left <= self._near_radius(distance) else FAR
                yield chance, HiddenState(distance, look.true, other, True)
            else:
                yield chance * another, HiddenState(distance, look.true, FAR, True)
                yield chance * (1 - another), HiddenState(distance, look.true, NOWHERE)

    def _move(
        self, old: HiddenState, steps: float, survival: float
    ) -> Iterator[tuple[float, HiddenState]]:
        """One move or wait, while holes vanish and appear."""
        left = max(old.left - 1, 0)
        near = self._near_share(left)
        stays_near = survival * near / self._near_share(old.left) if old.other == NEAR else 0.0
        not_near = (1 - stays_near) * math.exp(-self.appearing * steps * near)
        all_gone = (1 - survival) * self.alone if old.other else 1.0
        nowhere = all_gone * math.exp(-self.appearing * steps)
        others = (nowhere, NOWHERE), (max(not_near - nowhere, 0), FAR), (1 - not_near, NEAR)
        lasts = _either(survival if old.there and left else 0.0)
        same = old.familiar * survival * math.exp(-self.appearing * steps / (self.others + 1))
        for (first, there), (second, other) in product(lasts, others):
            for third, familiar in _either(same if NOWHERE < other <= old.other else 0.0):
                yield first * second * third, HiddenState(left, there, other, familiar)

    def _look(self, now: HiddenState) -> Iterator[tuple[float, Look]]:
        """Whether the goal is reported, and the closest other report, true or false."""
        noise, share = self.settings.noise, self._near_share(now.left)
        others = self.others if now.other else 0.0
        true_near = 1 - noise if now.other == NEAR else 0.0
        beyond = (others - (now.other == NEAR)) * (share < 1)
        true_far = min(beyond, 1) * (1 - noise ** max(beyond, 1))
        for chance, seen in _either(1 - noise if now.there else 0.0):
            strayed = now.there and not seen
            false_near = 1 - (1 - share * strayed) * (1 - noise * share) ** others
            yield chance * true_near * (1 - false_near / 2), Look(seen, NEAR, True)
            yield chance * false_near * (1 - true_near / 2), Look(seen, NEAR, False)
            chance *= (1 - true_near) * (1 - false_near)
            if seen or share == 1:
                yield chance, Look(seen, NOWHERE, False)
                continue
            false_far = 1.0 if strayed else 1 - (1 - noise) ** others
            # Where both kinds of report are there, either may be the closer.
            both, false_share = true_far * false_far, 1 / (1 + max(beyond * (1 - noise), 1))
            yield chance * (true_far - both * false_share), Look(False, FAR, True)
            yield chance * (false_far - both * (1 - false_share)), Look(False, FAR, False)
            yield chance * (1 - true_far) * (1 - false_far), Look(False, NOWHERE, False)
