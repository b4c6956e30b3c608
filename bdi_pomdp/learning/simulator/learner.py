"""Learn a table from a simulator: tune the rules, improve on the best, and judge the result."""

import time
import warnings
from collections.abc import Sequence
from typing import cast

from threadpoolctl import threadpool_limits

from bdi_pomdp.agents.capabilities import Learnable, candidates_of, edges_of, rules_of
from bdi_pomdp.agents.simulation import AnyWorld, Simulation
from bdi_pomdp.agents.strategies import Bold
from bdi_pomdp.common.blame import blamed
from bdi_pomdp.common.errors import Give, InputError, Note
from bdi_pomdp.common.progress import ShowProgress
from bdi_pomdp.learning.estimation import tables, trees
from bdi_pomdp.learning.simulator import baselines, judging, store
from bdi_pomdp.learning.simulator.budget import (
    COMPILED_DECISIONS,
    Budget,
    OutOfTime,
    default_decisions,
    in_words,
)
from bdi_pomdp.learning.simulator.experience import Contender
from bdi_pomdp.learning.simulator.request import Request
from bdi_pomdp.learning.simulator.result import result
from bdi_pomdp.learning.simulator.sampler import Sampler, has_engine
from bdi_pomdp.learning.simulator.search import Search
from bdi_pomdp.learning.simulator.training_data import MAX_EXPLORED, TrainingData
from bdi_pomdp.learning.verdict import Learned
from bdi_pomdp.policies.base import BASELINE
from bdi_pomdp.trials import checking
from bdi_pomdp.trials.workers import Workers, open_workers

# The shares of the budget that are used when the tuning and the search end. Judging has the rest.
TUNED, SEARCHED = 0.13, 0.87
_SECOND_LOOK = 0.04
# Where the best rules differ in when they look, the tuning ends here instead.
_LOOKING_TUNED = 0.5
# The pilot has no plan to follow, so it re-plans at random.
_PILOT = Contender.of("bold", trees.planning(0.2))
_PILOT_DECISIONS = 200
_QUICK_CHECK = 5
_CHECK_SECONDS = 10
# Below this many decisions a second, even the pilot is a long wait.
_SLOW = 20
# Under a time limit, the fits must leave time for the trials.
_EXPLORED_A_SECOND = 4_000
_WORTH_A_NOTE_SECONDS = 30
_SAVE_EVERY_SECONDS = 60


def learn_from_simulator(request: Request, progress: ShowProgress) -> Learned:
    # With one thread the fits' sums, and so the table, do not depend on the number of cores.
    with open_workers(request.jobs, request.scheduler) as workers, threadpool_limits(1):
        return _Run(request, workers, progress).learn()


class _Run:
    def __init__(self, request: Request, workers: Workers, progress: ShowProgress) -> None:
        self._request, self._workers, self._progress = request, workers, progress
        self._world = world = request.worlds[0]
        self._budget = Budget(request.decisions, request.time_limit)
        self._experience = store.open_experience(request.experience, request.made_by, request.seed)
        self._budget.spent = self._experience.spent
        self._sampler = Sampler(request.worlds, workers, self._budget, self._experience)
        self._status, self._saved, self._checked = "checking the world", time.monotonic(), 0
        # Checks do not show a compiled engine's speed.
        self._told = has_engine(world)
        with blamed("the world"):
            self._families = baselines.families(rules_of(world), candidates_of(world))
            edges = {**edges_of(world), **request.edges}
        explored = int(min(MAX_EXPLORED, _EXPLORED_A_SECOND * (self._budget.time_limit + 1)))
        self._data = TrainingData(world, [], edges, self._experience, explored)

    def learn(self) -> Learned:
        budget, experience, stopped = self._budget, self._experience, None
        self._progress(0, self._status)
        self._check()
        try:
            self._pilot()
            self._forecast()
            self._sampler.after_task = self._tick
            if (
                not (experience.rules and experience.tuned_with)
                or budget.room(TUNED) > budget.spent
            ):
                self._announce("tuning the rules")
                baselines.tune(self._sampler, budget, experience.tuning, self._families, TUNED)
                self._take_standings()
                experience.tuned_with = budget.decisions
            if experience.rules:
                Search(self._data, self._sampler, budget).run(SEARCHED, self._announce)
                self._announce("judging on fresh seeds")
                judging.run(self._sampler, budget, experience)
        except OutOfTime:
            stopped = "time_limit"
        except KeyboardInterrupt:
            if not experience.batches:
                raise
            stopped = "interrupt"
        finally:
            self._save()
        if not experience.batches:
            raise InputError(
                f"not one trial ended within the time limit of {budget.time_limit:g} seconds",
                remedies=[Give("time_limit", "SECONDS", "with more")],
            )
        experience.rules = experience.rules or baselines.standings(
            experience.tuning, self._families
        )
        return result(self._data, stopped, self._notes())

    def _check(self) -> None:
        """Check the worlds for as long as the budget and their speed allow.

        A full check is paid for, however long it turns out, so that timing changes nothing else.
        """
        budget, experience, request = self._budget, self._experience, self._request
        worlds = request.worlds[: budget.decisions // 500]
        # The first may include compiling, so it is not timed.
        budget.spent += sum(checking.check_learnable(world, _QUICK_CHECK) for world in worlds)
        self._checked = self._timed_check(worlds, _QUICK_CHECK)
        if self._sampler.speed < _SLOW and request.decisions:
            self._forecast()
        seconds = min(budget.time_limit / 100, _CHECK_SECONDS)
        left = min(self._full_check() - self._checked, seconds * self._sampler.speed)
        if (length := int(left / 3 / len(worlds))) > _QUICK_CHECK and not experience.spent:
            self._checked += self._timed_check(worlds, length)
        paid = self._full_check() if request.decisions else self._checked
        budget.spent += self._checked if experience.spent else paid
        with blamed("the world"):
            if (agent := next(Simulation(self._world, Bold()).decisions(), None)) is None:
                raise InputError("the world's trials end before the first decision")
            features = cast(Learnable, self._world).features(agent.beliefs, agent.intention)
        self._data.own_features = list(features)
        budget.spent += store.require_same_world(experience, request.worlds, request.experience)

    def _full_check(self) -> int:
        return 3 * min(checking.CHECKED_DECISIONS, self._budget.decisions // 150)

    def _timed_check(self, worlds: Sequence[AnyWorld], length: int) -> int:
        began = time.monotonic()
        made = sum(checking.check_beginnings(world, length) for world in worlds)
        seconds = max(time.monotonic() - began, 1e-9)
        self._sampler.speed = max(made, 1) / seconds
        self._budget.note_speed(made, seconds)
        return made

    def _pilot(self) -> None:
        """A few trials show how long trials take, and settle the default budget."""
        budget, experience, request = self._budget, self._experience, self._request
        race = experience.pilot
        while race[_PILOT].decisions < min(_PILOT_DECISIONS, budget.decisions / 50):
            done = len(race[_PILOT].scores)
            self._sampler.run(race, [_PILOT], 1, trials=2 * done or 1, explores=True)
            if len(race[_PILOT].scores) == done:
                break
        if race[_PILOT].decisions >= checking.MAX_DECISIONS and not race.finishes(_PILOT):
            raise InputError(
                f"a trial was not done after {checking.MAX_DECISIONS:,} decisions; "
                "give the world a time limit"
            )
        if experience.batches:
            features = {**experience.batches[0].decisions.features}
            del features[BASELINE]
            self._data.edges = {
                name: each if name in request.edges else trees.Suggested(each)
                for name, each in tables.checked_edges(features, self._data.edges).items()
            }
        if request.decisions is None and request.time_limit is None:
            self._settle_default()
        experience.budget = budget.decisions if request.time_limit is None else 0

    def _settle_default(self) -> None:
        """An unfinished run keeps its budget. Otherwise one is added to what was spent."""
        budget, experience = self._budget, self._experience
        more = default_decisions(self._sampler.speed * self._workers.count())
        more = COMPILED_DECISIONS if has_engine(self._world) else more
        unfinished = experience.spent < 0.95 * experience.budget
        budget.decisions = experience.budget if unfinished else experience.spent + more
        if not experience.spent:
            # As if these decisions had been asked for, so that asking repeats the run.
            budget.spent += max(self._full_check() - self._checked, 0)

    def _take_standings(self) -> None:
        experience, race = self._experience, self._experience.tuning
        rules = baselines.standings(race, self._families)
        stopped = not all(map(race.finishes, race.records))
        if not rules and stopped and self._budget.most_left > experience.longest_trial:
            raise InputError("no rule brings every trial to its end; give the world a time limit")
        if len(rules) > 1 and not any(map(self._data.always_looks, rules[:2])):
            # A table looks when its baseline does, so no search can make up for the wrong one.
            finalists = {name: [name] for name in rules}
            baselines.tune(self._sampler, self._budget, race, finalists, _LOOKING_TUNED)
            rules = baselines.standings(race, self._families)
        plain = next((each for each in rules if self._data.plain_tree(each) is not None), None)
        if plain and plain != rules[0]:
            rules = baselines.preferring(plain, rules, self._sampler, race, TUNED + _SECOND_LOOK)
        if rules:
            experience.take_as_baseline(rules[0])
        experience.rules = rules

    def _announce(self, status: str) -> None:
        self._status = status
        self._tick()

    def _tick(self) -> None:
        budget = self._budget
        left = min(budget.seconds_left, (budget.decisions - budget.spent) / budget.speed)
        self._progress(min(budget.used, 1), f"{self._status}; about {in_words(left)} left")
        if time.monotonic() - self._saved > _SAVE_EVERY_SECONDS:
            self._save()

    def _forecast(self) -> None:
        """Say once how long the run will take, if that is long."""
        budget = self._budget
        seconds = (budget.decisions - budget.spent) / self._sampler.speed / self._workers.count()
        if _WORTH_A_NOTE_SECONDS < seconds < budget.seconds_left and not self._told:
            self._told = True
            message = (
                f"{budget.decisions:,} decisions will take about {in_words(seconds)}; "
                "Ctrl-C gives the best policy so far"
            )
            warnings.warn(message, Note, stacklevel=1)

    def _save(self) -> None:
        self._experience.spent = self._budget.spent
        if self._request.experience is not None and self._experience.batches:
            store.save_experience(self._experience, self._request.experience)
        self._saved = time.monotonic()

    def _notes(self) -> tuple[str, ...]:
        given = candidates_of(self._world)
        notes = tuple(baselines.warnings(self._experience, self._families, given))
        for note in notes:
            warnings.warn(note, Note, stacklevel=1)
        return notes
