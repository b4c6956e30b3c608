"""The POMDP of running errands, derived from the world's settings. It counts tiles placed.

The agent knows the stage of its plan. Hidden from it are whether a move went astray, and whether
the tile is where the plan has it. Actions last different times, but a POMDP has one discount, that
of one step. The rest of a longer action's discount is the chance of an absorbing end.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bdi_pomdp.models.pomdp import POMDP
from bdi_pomdp.worlds.nasa import controller
from bdi_pomdp.worlds.nasa.controller import ACT, BAD, BLIND, DELIBERATE, GOOD, LONGEST_LEG, LOOK
from bdi_pomdp.worlds.nasa.planner import CARRY, DONE, FETCH, Stage
from bdi_pomdp.worlds.nasa.settings import NasaSettings

# A move that goes astray ends this many moves from the cell that was meant, whichever way it went.
# A tile that is blown away is taken to lie as far off.
DETOUR = 2
# The model is coarse, and the controller must be ready for whatever it leaves out. So this share
# of legs is of any length at all, and this share of looks finds a plan spoilt.
ANY_LENGTH, ANY_FAULT = 0.05, 0.001
# One look serves at most so many errands, which bounds the beliefs that a solver must search.
MOST_ERRANDS = 3
END = "end"


class ErrandState(NamedTuple):
    stage: Stage
    astray: bool = False
    """Whether the agent is off the cell that it believes itself on."""
    missed: int | None = None
    """How far the tile is from the cell or the hand where the plan has it. None if it is there."""
    carry: int | None = None
    """The tile's distance from its cell, once a failed try has shown it."""
    stale: bool = False
    """Whether the tile of the next errand has been blown since the last look."""
    errand: int = 1
    """The number of this errand, counted from the last look."""
    seen: bool = False
    """Whether the agent has looked since its last command."""

    @property
    def on_course(self) -> bool:
        return self.stage.leg != DONE and not self.astray and self.missed is None

    @property
    def observation(self) -> str:
        sight = BLIND if not self.seen else GOOD if self.on_course else BAD
        return controller.observation(self.stage, sight)


Outcomes = Iterator[tuple[float, ErrandState]]
# A probability, the next state, the observation and the reward.
Transition = tuple[float, ErrandState | str, str, float]


def errand_model(settings: NasaSettings, discount: float) -> POMDP:
    """`discount` is for an errand of the usual length, with one look and no failure."""
    events = ErrandEvents(settings)
    for_a_step = discount ** (1 / events.usual_steps)
    durations = {ACT: 1, DELIBERATE: 1 + settings.planning_cost, LOOK: settings.look_steps}

    def transitions(state: ErrandState, action: str) -> list[Transition]:
        going_on = for_a_step ** (durations[action] - 1)
        return [(1 - going_on, END, END, 0)] + [
            (chance * going_on, following, following.observation, placed)
            for (following, placed), chance in events.outcomes(state, action).items()
        ]

    def successors(state: ErrandState | str) -> dict[str, list[Transition]]:
        if isinstance(state, str):
            return {}
        return {action: transitions(state, action) for action in durations if durations[action]}

    return POMDP.from_function(successors, [ErrandState(Stage(DONE), seen=True)], for_a_step)


class ErrandEvents:
    """Each method gives the possible outcomes of one event, with their probabilities."""

    def __init__(self, settings: NasaSettings) -> None:
        self.settings = settings
        self.move_failure = _uncertain(settings.move_failure)
        beyond = chances_beyond(settings)
        lengths = -np.diff([1, *beyond[:-1], 0])
        self.lengths = (lengths * (1 - ANY_LENGTH) + ANY_LENGTH / len(lengths)).tolist()
        # The chance that a leg which is reported as the longest is still so after a move.
        self.still_far = max(beyond[-1] / beyond[-2] if beyond[-2] else 0, ANY_LENGTH)
        commands = 2 * (float(beyond[:-1].sum()) + 1)
        self.usual_steps = settings.look_steps + settings.planning_cost + commands
        self._post = cache(self._posted)

    def outcomes(self, state: ErrandState, action: str) -> dict[tuple[ErrandState, bool], float]:
        """The chance of each next state, with whether a tile is placed on the way to it."""
        settings = self.settings
        found: dict[tuple[ErrandState, bool], float] = defaultdict(float)
        if action == LOOK:
            for chance, seen in self._look(state):
                found[seen, False] += chance
            return found
        # A look empties the queue, so the command after it is late by the whole latency.
        steps = settings.latency * state.seen + settings.planning_cost * (action == DELIBERATE) + 1
        for first, planned in self._plan(state) if action == DELIBERATE else [(1.0, state)]:
            placed = planned.stage == (CARRY, 0) and planned.on_course
            for second, after in self._post(planned, steps):
                found[after, placed] += first * second
        return found

    def _posted(self, state: ErrandState, steps: int) -> list[tuple[float, ErrandState]]:
        """The next command runs after so many steps. If looks are free, one follows."""
        return [
            (first * second * third, last)
            for first, blown in self._wind(state._replace(seen=False), steps)
            for second, after in self._command(blown)
            for third, last in ([(1.0, after)] if self.settings.look_steps else self._look(after))
        ]

    def _look(self, state: ErrandState) -> Outcomes:
        for chance, blown in self._wind(state, self.settings.sensing_cost):
            seen = blown._replace(seen=True, stale=False, errand=1)
            yield chance * (1 - ANY_FAULT), seen
            yield chance * ANY_FAULT, seen._replace(astray=True)

    def _wind(self, state: ErrandState, steps: int) -> Outcomes:
        """Gusts may strike the tile to be fetched, and that of the errand after."""
        struck = _uncertain(-math.expm1(-self.settings.wind_rate * steps))
        for first, blown in _either(struck if state.stage.leg == FETCH else 0):
            for second, stale in _either(1 if state.stale else struck):
                missed = DETOUR if blown else state.missed
                yield first * second, state._replace(missed=missed, stale=stale)

    def _command(self, state: ErrandState) -> Outcomes:
        (leg, left), astray, missed = state[:3]
        if leg == DONE:
            yield 1, state
        elif left:
            if leg == CARRY and missed is not None:
                state = state._replace(missed=min(missed + 1, LONGEST_LEG))
            for first, far in _either(self.still_far if left == LONGEST_LEG else 0):
                for second, strays in _either(1 if astray else self.move_failure):
                    stage = Stage(leg, left if far else left - 1)
                    yield first * second, state._replace(stage=stage, astray=strays)
        elif leg == FETCH:
            yield from self._grasp(state)
        elif astray and missed is None:
            yield 1, state._replace(stage=Stage(DONE), missed=0, carry=DETOUR)
        else:
            yield 1, state._replace(stage=Stage(DONE))

    def _grasp(self, state: ErrandState) -> Outcomes:
        carries = enumerate(self.lengths) if state.carry is None else [(state.carry, 1.0)]
        risk, missed = (self.settings.grasp_failure, 0) if state.on_course else (1, DETOUR)
        for carry, first in carries:
            held = state._replace(stage=Stage(CARRY, carry), missed=None, carry=None)
            for second, fails in _either(risk):
                yield first * second, held._replace(missed=missed, carry=carry) if fails else held

    def _plan(self, state: ErrandState) -> Outcomes:
        if state.seen:
            yield from ((chance * (1 - ANY_LENGTH), new) for chance, new in self._repair(state))
            start = ErrandState(state.stage)
        elif state.stage.leg == DONE and state.errand < MOST_ERRANDS:
            # The new plan starts from a believed cell, and goes to a believed tile.
            missed = DETOUR if state.stale else None
            start = state._replace(missed=missed, carry=None, errand=state.errand + 1)
            for fetch, chance in enumerate(self.lengths):
                yield chance * (1 - ANY_LENGTH), start._replace(stage=Stage(FETCH, fetch))
        else:
            # With no news a plan comes out the same, and after the last errand there is none.
            yield 1, state
            return
        for stage in controller.STAGES:
            yield ANY_LENGTH / len(controller.STAGES), start._replace(stage=stage, missed=None)

    def _repair(self, state: ErrandState) -> Outcomes:
        """The plan that is made from a look."""
        (leg, left), _, missed, carry = state[:4]
        if leg == FETCH or (leg == CARRY and missed is None):
            left = left if state.on_course else min(left + DETOUR, LONGEST_LEG)
            yield 1, ErrandState(Stage(leg, left), carry=carry)
            return
        # It goes back for a tile that it left behind, unless another is nearer.
        for fetch, chance in enumerate(self.lengths):
            left = fetch if missed is None else min(fetch, missed)
            yield chance, ErrandState(Stage(FETCH, left), carry=carry)


def chances_beyond(settings: NasaSettings) -> NDArray[np.float64]:
    """For each number of moves up to the longest leg, the chance that a leg has more.

    A leg joins the goal to the nearest loose tile. With one gap in the goal, those are the spare
    tiles and one more, and winds leave them anywhere.
    """
    cells = np.indices((settings.grid, settings.grid)).reshape(2, -1).T
    moves = np.abs(cells - np.median(settings.pattern, axis=0).round()).sum(axis=1)
    loose = settings.tiles - len(settings.pattern) + 1
    return np.asarray((moves[moves > 0, None] > np.arange(LONGEST_LEG + 1)).mean(axis=0) ** loose)


def _uncertain(mishap: float) -> float:
    """Were a mishap certain, the controller would have no answer to a look that shows none."""
    return min(mishap, 1 - ANY_FAULT)


def _either(chance: float) -> list[tuple[float, bool]]:
    return [(each, happens) for each, happens in ((chance, True), (1 - chance, False)) if each]
