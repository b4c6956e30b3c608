"""Learn a table from a simulator: tune the rules, improve on the best, and judge the result.

Tuning, exploring, selecting and judging each have seeds of their own. Features are rarely Markov,
so the model only proposes tables. Paired trials choose among them, and none may be chosen.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bdi_pomdp.agents.capabilities import candidates_of
from bdi_pomdp.agents.learned import BASELINE, HAS_PLAN, Follower
from bdi_pomdp.common.blame import blamed
from bdi_pomdp.common.errors import InputError
from bdi_pomdp.common.progress import ShowProgress
from bdi_pomdp.common.version import VERSION
from bdi_pomdp.learning.estimation import spaces
from bdi_pomdp.learning.estimation.experience import Floats, Steps, Tally
from bdi_pomdp.learning.estimation.model import Choices, EstimatedModel
from bdi_pomdp.learning.simulator import baselines, pilot
from bdi_pomdp.learning.simulator.sampler import Simulator
from bdi_pomdp.learning.verdict import LEARNED, Learned, judge
from bdi_pomdp.policies import tree as trees
from bdi_pomdp.policies.base import META_ACTIONS
from bdi_pomdp.policies.space import StateSpace
from bdi_pomdp.policies.table import Table
from bdi_pomdp.trials.statistics import paired_difference

# The shares of the budget.
TUNING, EXPLORING, SELECTING, CONFIRMING, JUDGING = 0.15, 0.35, 0.25, 0.1, 0.15
ROUNDS = 5
_LEAST_TRIALS = 8
# The share of decisions on which exploration takes the other choice.
_EXPLORATION = 0.1
# No more steps than this are held in memory; older ones live on in the counts.
_MAX_STEPS = 4_000_000


def learn_from_simulator(
    world: Any,
    rules: Mapping[str, Any],
    edges: Mapping[str, Any],
    *,
    decisions: int,
    seed: int,
    jobs: int,
    made_by: Mapping[str, Any],
    progress: ShowProgress,
) -> Learned:
    """`rules` are as a world's `rules` gives them; about `decisions` decisions are simulated."""
    progress(0, "tuning the rules")
    with blamed("the world"):
        rivals = baselines.candidates(rules, candidates_of(world))
    length = pilot.trial_length(world, seed)
    simulator = Simulator(world, seed, jobs, length, int(100 * length) + 10_000)
    rivals = {name: rivals[name] for name in baselines.tune(simulator, rivals, TUNING * decisions)}
    baseline = next(iter(rivals))

    pilot_decisions = min(pilot.DECISIONS, max(decisions // 20, 1_000))
    space = pilot.feature_space(world, rivals[baseline], edges, seed, pilot_decisions)
    search = _Search(simulator, space, rivals[baseline], decisions)
    for number in range(ROUNDS):
        share = TUNING + (EXPLORING + SELECTING) * number / ROUNDS
        progress(share, f"improving on {baseline}, round {number + 1} of {ROUNDS}")
        search.explore()
        search.select()
    progress(1 - JUDGING - CONFIRMING, "confirming the gain")
    choices = search.confirm()
    table = _finished(space, choices[:-1], search.visits())

    progress(1 - JUDGING, "judging on fresh seeds")
    agents = {LEARNED: Follower(table, world.features, rivals[baseline]), **rivals}
    seeds = search.seeds(JUDGING / len(agents))
    results = dict(zip(agents, simulator.scores(list(agents.values()), seeds), strict=True))
    if np.isnan(results[LEARNED]).any() or np.isnan(results[baseline]).any():
        raise InputError("some trials do not come to an end; give the world a time limit")
    results = {name: row for name, row in results.items() if not np.isnan(row).any()}
    verdict, gain, scores = judge(results, baseline, choices is not search.baseline)
    table.made_by |= {"method": "simulator", **made_by, "decisions": decisions, "seed": seed}
    table.made_by |= {"baseline": baseline, "verdict": verdict, "release": VERSION}
    return Learned(table, baseline, verdict, gain, scores)


class _Search:
    """Policy iteration by simulation. A policy is a choice for each state, and one for outside."""

    def __init__(self, simulator: Simulator, space: StateSpace, rule: Any, decisions: int) -> None:
        self._simulator, self._space, self._rule = simulator, space, rule
        self._decisions = decisions
        # The baseline's answer is the last feature.
        self.baseline: Choices = (np.arange(space.size + 1) & 1).astype(np.uint8)
        self._winners = [self.baseline]
        self._tally: Tally | None = None
        self._steps: list[Steps] = []

    def seeds(self, share: float) -> range:
        """Fresh seeds for trials that take this share of the budget."""
        trials = share * self._decisions / self._simulator.length
        return self._simulator.seeds(max(_LEAST_TRIALS, int(trials)))

    def visits(self) -> Any:
        if self._tally is None:
            return np.zeros(self._space.size, np.int64)
        return self._tally.tries(self._space.size).sum(axis=1)

    def explore(self) -> None:
        policy = self._winners[-1]
        departures = _departures(self.visits())
        chances = np.where(policy[:-1], 1 - departures, departures)
        seeds = self.seeds(EXPLORING / ROUNDS)
        size = max(1, int(_MAX_STEPS / 2 / self._simulator.length))
        for start in range(0, len(seeds), size):
            batch = seeds[start : start + size]
            steps = self._simulator.explore(self._follower(policy), chances, batch)
            tally = Tally.from_steps(steps)
            self._tally = tally if self._tally is None else Tally.join([self._tally, tally])
            self._steps.append(steps)
            while sum(len(each.pairs) for each in self._steps[1:]) > _MAX_STEPS / 2:
                del self._steps[0]

    def select(self) -> None:
        """Race the best policy so far against what the model proposes."""
        assert self._tally is not None
        model, best = EstimatedModel(self._tally), self._winners[-1]
        observed = model.observed_advantage(best, Steps.join(self._steps))
        refuted = observed.against(1 - self.baseline[model.states], 1)
        stepped = best.copy()
        stepped[model.states[observed.against(best[model.states], 2)]] ^= 1
        proposals = [
            model.improve(self.baseline, 1),
            model.improve(self.baseline, 2.5, refuted),
            stepped,
        ]
        policies = _distinct([best, *proposals])
        if len(policies) > 1:
            scores = self._race(policies, SELECTING / ROUNDS)
            self._winners.append(policies[_leader(scores)])

    def confirm(self) -> Choices:
        """The best of the last winners, if it beats the baseline by a standard error."""
        policies = _distinct([self.baseline, *self._winners[::-1]])[:4]
        if len(policies) == 1:
            return self.baseline
        scores = self._race(policies, CONFIRMING)
        gain = paired_difference(scores[leader := _leader(scores)], scores[0])
        return policies[leader] if gain.mean > gain.error else self.baseline

    def _race(self, policies: Sequence[Choices], share: float) -> Floats:
        followers = [self._follower(policy) for policy in policies]
        return self._simulator.scores(followers, self.seeds(share / len(policies)))

    def _follower(self, policy: Choices) -> Follower:
        table = Table.from_choices(self._space, META_ACTIONS, policy[:-1], fallback=_ASK_BASELINE)
        return Follower(table, self._simulator.world.features, self._rule)


_ASK_BASELINE = {"feature": BASELINE, "is": False, "then": 0, "else": 1}


def _distinct(policies: Sequence[Choices]) -> list[Choices]:
    found: dict[bytes, Choices] = {}
    for policy in policies:
        found.setdefault(policy[:-1].tobytes(), policy)
    return list(found.values())


def _leader(scores: Floats) -> int:
    return int(np.nan_to_num(scores.mean(axis=1), nan=-np.inf).argmax())


def _departures(visits: Any) -> Floats:
    """Each state's chance of the other choice: at most a half, and less where it is often met."""
    if not visits.any():
        return np.full(len(visits), _EXPLORATION)
    roots = np.sqrt(visits)
    return np.minimum(_EXPLORATION * visits.sum() / roots.sum() / np.maximum(roots, 1), 0.5)


def _finished(space: StateSpace, choices: Choices, visits: Any) -> Table:
    """The table. It does without the baseline's answer if the other features always told it."""
    answers = np.arange(space.size) & 1
    assert space.names[0] == HAS_PLAN
    tree, exact = spaces.imitate(space, answers, visits, space.names[:-1])
    if not exact:
        tree = _ASK_BASELINE
    else:
        space = StateSpace(space.features[:-1])
        choices = choices[2 * np.arange(space.size) + trees.answers(tree, space).reshape(-1)]
        visits = visits.reshape(-1, 2).sum(axis=1)
    return Table.from_choices(space, META_ACTIONS, choices, fallback=tree, visits=visits)
