"""Find a simulator's states from its starts, and sample every action in each equally often."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np

from bdi_pomdp.common.arguments import whole_number
from bdi_pomdp.common.errors import InputError
from bdi_pomdp.models.simulator.calls import Simulator, borrowed_randomness, reseed
from bdi_pomdp.models.simulator.values import copied, require_no_generator

# Unless told otherwise, this many steps are shared among the pairs, within these limits for each.
BUDGET, FEWEST_SAMPLES, MOST_SAMPLES = 1_000_000, 100, 10_000
START_SAMPLES = 10_000
# Of the states that `key` merges into one, this many are kept to step from.
_MEMBERS = 32
# The share of steps whose observation came once, which estimates the chance of a new one (Good).
_MOST_UNREPEATED = 0.1
_NEARLY_ALL = 0.9
# Trials draw on another stream, so that a policy is never judged on the samples that made it.
_STREAM = 0


@dataclass(slots=True)
class Tally:
    count: int = 0
    reward: float = 0.0
    """The mean."""


@dataclass(slots=True)
class Visited:
    """One state of the estimate. With no members it was only ever an end, and is terminal."""

    name: Hashable
    members: list[object] = field(default_factory=list)
    arrivals: int = 0
    samples: int = 0
    outcomes: dict[Hashable, dict[tuple[int, int, bool], Tally]] = field(default_factory=dict)
    """By action, and then by next state, observation and whether the episode ended."""


class Exploration:
    """Sweeps the known states again and again, doubling the samples of each action.

    The first sweeps are cheap, so that a simulator with too many states is refused early.
    """

    def __init__(self, simulator: Simulator, samples: int | None, max_states: int, seed: int):
        self.simulator, self._max_states = simulator, whole_number("max_states", max_states)
        self.states: list[Visited] = []
        self.observations: dict[Hashable, int] = {}
        self.start: dict[int, float] = {}
        self.steps = self.samples = self._met = 0
        self.rewards_vary = False
        self._numbers: dict[Hashable, int] = {}
        wanted = None if samples is None else whole_number("samples", samples)
        with borrowed_randomness():
            self._generator = reseed(whole_number("seed", seed, 0), _STREAM)
            self._draw_starts()
            while self.samples < (goal := wanted or self._affordable()):
                self.samples = min(max(1, 2 * self.samples), goal)
                self._sweep()
        self._require_repeating_states()
        self._require_repeating_observations()
        if not self.steps:
            raise InputError("no start has an action to take; check actions and terminal")

    def _affordable(self) -> int:
        pairs = sum(len(state.outcomes) for state in self.states)
        return min(max(BUDGET // max(pairs, 1), FEWEST_SAMPLES), MOST_SAMPLES)

    def _draw_starts(self) -> None:
        simulator = self.simulator
        if simulator.reset is None:
            weighted = zip(simulator.starts, simulator.chances.tolist(), strict=True)
            for state, chance in weighted:
                number = self._meet(state, simulator.is_terminal(state))
                self.start[number] = self.start.get(number, 0.0) + chance
        else:
            drawn = (simulator.start(self._generator) for _ in range(START_SAMPLES))
            counts = Counter(self._meet(state, simulator.is_terminal(state)) for state in drawn)
            self.start = {number: count / START_SAMPLES for number, count in counts.items()}
            once = [number for number, count in counts.items() if count == 1]
            self._refuse_if_most(once, START_SAMPLES, "starts")
        for member in self.states[0].members[:1]:
            require_no_generator(member)

    def _sweep(self) -> None:
        # A state that was only an end when its turn came may be arrived in later.
        while due := [each for each in self.states if each.members and each.samples < self.samples]:
            known = len(self.states)
            for state in due:
                self._sample(state)
            while known < len(self.states):
                if self.states[known].members:
                    self._sample(self.states[known])
                known += 1

    def _sample(self, state: Visited) -> None:
        simulator, generator, members = self.simulator, self._generator, state.members
        actions = simulator.actions(members[0])
        if state.samples and actions.keys() != state.outcomes.keys():
            raise InputError(
                f"the actions of state {state.name!r:.80} differ from one time to the next; "
                "keep what they depend on in the state, and in its key"
            )
        for name, action in actions.items():
            outcomes = state.outcomes.setdefault(name, {})
            for turn in range(state.samples, self.samples):
                step = simulator.step(
                    simulator.copy(members[turn % len(members)]), action, generator
                )
                self.steps += 1
                ended = step.terminated or simulator.is_terminal(step.state)
                if (seen := self.observations.get(step.observation)) is None:
                    seen = self.observations[copied(step.observation)] = len(self.observations)
                outcome = self._meet(step.state, ended), seen, ended
                if (tally := outcomes.get(outcome)) is None:
                    tally = outcomes[outcome] = Tally(0, step.reward)
                tally.count += 1
                if step.reward != tally.reward:
                    self.rewards_vary = True
                    tally.reward += (step.reward - tally.reward) / tally.count
        state.samples = self.samples

    def _meet(self, state: object, ended: bool) -> int:
        """The state's number. Unless the episode ends there, it will be stepped from."""
        simulator = self.simulator
        name = None if ended and state is None else simulator.name(state)
        self._met += 1
        if (number := self._numbers.get(name)) is None:
            if len(self.states) == self._max_states:
                raise self._too_many(name)
            name = simulator.copy(name)
            number = self._numbers[name] = len(self.states)
            self.states.append(Visited(name))
        visited = self.states[number]
        if not ended and (simulator.key is not None or not visited.members):
            # An even sample of the arrivals (Vitter's reservoir). Steps from the first alone might
            # all be too short to leave the states that share its key.
            visited.arrivals += 1
            if visited.arrivals <= _MEMBERS:
                visited.members.append(simulator.copy(state))
            elif (place := int(self._generator.random() * visited.arrivals)) < _MEMBERS:
                visited.members[place] = simulator.copy(state)
        return number

    def _too_many(self, last: Hashable) -> InputError:
        found = len(self.states) + 1
        verdict = "never repeat" if found > _NEARLY_ALL * self._met else "are too many"
        return InputError(
            f"the simulator's states {verdict}: {found:,} of the {self._met:,} that it gave "
            f"differ, the last being {last!r:.80}",
            setting="max_states",
            remedies=[
                self.simulator.merge_states,
                "raise max_states if they are finite",
            ],
        )

    def _require_repeating_states(self) -> None:
        """Short episodes stay under `max_states` even if no state ever comes twice."""
        if self.samples < FEWEST_SAMPLES / 2:
            return
        arrivals = Counter(self.start.keys())
        for number, state in enumerate(self.states):
            for outcomes in state.outcomes.values():
                for (following, _, _), tally in outcomes.items():
                    arrivals[following] += tally.count * (following != number)
        for state in self.states:
            for action, outcomes in state.outcomes.items():
                reached = {each for each, _, ended in outcomes if not ended}
                once = sorted(each for each in reached if arrivals[each] == 1)
                if len(once) > 1:
                    source = f"steps by action {action!r:.40} from {state.name!r:.80}"
                    self._refuse_if_most(once, self.samples, source)

    def _refuse_if_most(self, once: list[int], draws: int, source: str) -> None:
        if len(once) > _NEARLY_ALL * draws:
            raise InputError(
                f"the simulator's states never repeat: {len(once):,} of {draws:,} {source} gave "
                f"a state that came only once, such as {self.states[once[-1]].name!r:.80}",
                remedies=[self.simulator.merge_states],
            )

    def _require_repeating_observations(self) -> None:
        """An observation that is seen once would seem to reveal the state that it came with."""
        if self.samples == 1 or len(self.observations) < 100:
            return
        counts = np.zeros(len(self.observations), int)
        for state in self.states:
            for outcomes in state.outcomes.values():
                for (_, seen, _), tally in outcomes.items():
                    counts[seen] += tally.count
        if (once := np.count_nonzero(counts == 1)) > self.steps * _MOST_UNREPEATED:
            raise InputError(
                f"the simulator's observations seldom repeat: {once:,} of {self.steps:,} came "
                f"only once, such as {list(self.observations)[counts.argmin()]!r:.80}",
                remedies=["round them in step", "raise samples if they are finite"],
            )
