"""Learn a table from a simulator: tune the rules, improve on the best, and judge the result."""

import math
import time
import warnings
from typing import cast

from threadpoolctl import threadpool_limits

from bdi_pomdp.agents.capabilities import Learnable, candidates_of, edges_of, rules_of
from bdi_pomdp.agents.learned import BASELINE
from bdi_pomdp.agents.simulation import Simulation
from bdi_pomdp.agents.strategies import Bold
from bdi_pomdp.common.blame import blamed
from bdi_pomdp.common.errors import Give, InputError, Note
from bdi_pomdp.common.progress import ShowProgress
from bdi_pomdp.common.version import VERSION
from bdi_pomdp.learning.estimation import tables, trees
from bdi_pomdp.learning.estimation.decisions import Floats
from bdi_pomdp.learning.simulator import baselines, findings, judging, store
from bdi_pomdp.learning.simulator.budget import (
    COMPILED_DECISIONS,
    Budget,
    OutOfTime,
    default_decisions,
    in_words,
)
from bdi_pomdp.learning.simulator.experience import Contender
from bdi_pomdp.learning.simulator.findings import UNKNOWN, Evidence, Finding
from bdi_pomdp.learning.simulator.request import Request
from bdi_pomdp.learning.simulator.sampler import Sampler, has_engine
from bdi_pomdp.learning.simulator.search import Search, is_threshold
from bdi_pomdp.learning.simulator.training_data import MAX_EXPLORED, TrainingData
from bdi_pomdp.learning.verdict import Learned
from bdi_pomdp.trials import checking
from bdi_pomdp.trials.workers import Workers, open_workers

# The shares of the budget that are used when the tuning and the search end. Judging has the rest.
TUNED, SEARCHED = 0.13, 0.87
_SECOND_LOOK = 0.04
# The pilot has no plan to follow, so it re-plans at random.
_PILOT = Contender.of("bold", trees.planning(0.2))
_PILOT_DECISIONS = 200
_QUICK_CHECK = 5
# A budget of fewer trials than this leaves none to learn from.
_LEAST_TRIALS = 30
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
        self._status, self._saved, self._forecast = "checking the world", time.monotonic(), False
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
            self._sampler.after_task = self._tick
            if not experience.rules or experience.tuned_with * 1.5 < budget.decisions:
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
        return self._result(stopped)

    def _check(self) -> None:
        """Check each world for as long as the budget and its speed allow."""
        budget, worlds = self._budget, self._request.worlds
        began = time.monotonic()
        made = sum(checking.check_learnable(world, _QUICK_CHECK) for world in worlds)
        speed = made / (time.monotonic() - began)
        length = min(checking.CHECKED_DECISIONS, budget.decisions // 150 // len(worlds))
        # A full check is paid for, however long it turns out, so that timing changes nothing else.
        budget.spent += made + 3 * len(worlds) * length * (not self._experience.spent)
        if self._request.decisions is None or self._request.time_limit is not None:
            length = int(min(length, speed * min(budget.time_limit / 100, 2) / len(worlds)))
        if self._request.decisions is None:
            budget.spent = self._experience.spent + made + 3 * len(worlds) * length
        if length > _QUICK_CHECK and not self._experience.spent:
            began = time.monotonic()
            made = sum(checking.check_beginnings(world, length) for world in worlds)
            speed = made / (time.monotonic() - began)
        budget.note_speed(1, 1 / speed)
        self._sampler.speed = speed
        with blamed("the world"):
            agent = next(Simulation(self._world, Bold()).decisions(), None)
            if agent is None:
                raise InputError("the world's trials end before the first decision")
            self._data.own_features = list(
                cast(Learnable, self._world).features(agent.beliefs, agent.intention)
            )
        budget.spent += store.require_same_behaviour(
            self._experience, worlds, self._request.experience
        )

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
            edges = tables.checked_edges(self._pilot_features(), self._data.edges)
            self._data.edges = {
                name: each if name in request.edges else trees.Suggested(each)
                for name, each in edges.items()
            }
        speed = self._sampler.speed * self._workers.count()
        if request.decisions is None and request.time_limit is None:
            more = COMPILED_DECISIONS if has_engine(self._world) else default_decisions(speed)
            unfinished = experience.budget if experience.spent < 0.95 * experience.budget else 0
            budget.decisions = unfinished or experience.spent + more
        experience.budget = budget.decisions if request.time_limit is None else 0

    def _pilot_features(self) -> dict:
        features = self._experience.batches[0].decisions.features
        return {name: each for name, each in features.items() if name != BASELINE}

    def _take_standings(self) -> None:
        experience, race = self._experience, self._experience.tuning
        rules = baselines.standings(race, self._families)
        stopped = not all(map(race.finishes, race.records))
        if not rules and stopped and self._budget.most_left > experience.longest_trial:
            raise InputError("no rule brings every trial to its end; give the world a time limit")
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
        if not self._forecast and not has_engine(self._world):
            self._forecast = True
            seconds = (
                (budget.decisions - budget.spent) / self._sampler.speed / self._workers.count()
            )
            if _WORTH_A_NOTE_SECONDS < seconds < budget.seconds_left:
                message = (
                    f"{budget.decisions:,} decisions will take about {in_words(seconds)}; "
                    "Ctrl-C gives the best policy so far"
                )
                warnings.warn(message, Note, stacklevel=1)
        if time.monotonic() - self._saved > _SAVE_EVERY_SECONDS:
            self._save()

    def _save(self) -> None:
        self._experience.spent = self._budget.spent
        if self._request.experience is not None and self._experience.batches:
            store.save_experience(self._experience, self._request.experience)
        self._saved = time.monotonic()

    def _result(self, stopped: str | None) -> Learned:
        budget, experience = self._budget, self._experience
        if not experience.batches:
            raise InputError(
                f"not one trial ended within the time limit of {budget.time_limit:g} seconds",
                remedies=[Give("time_limit", "SECONDS", "with more")],
            )
        if not experience.rules:
            experience.rules = baselines.standings(experience.tuning, self._families)
        rules = experience.rules or [_PILOT.rule]
        judged = judging.outcome(experience) if experience.rules else None
        policy = judged.policy if judged else Contender.of(rules[0])
        finding = self._finding(judged, stopped)
        with blamed("the world"):
            given = candidates_of(self._world)
        notes = tuple(
            baselines.warnings(experience.tuning, self._families, experience.rules, given)
        )
        for note in notes:
            warnings.warn(note, Note, stacklevel=1)
        table, sample = self._data.table(policy)
        decisions = budget.spent if stopped or self._request.time_limit else budget.decisions
        table.made_by |= {"method": "simulator", **self._request.made_by}
        table.made_by |= {"decisions": decisions, "seed": experience.seed, "baseline": policy.rule}
        table.made_by |= {"verdict": finding.verdict, "release": VERSION}
        return Learned(
            table,
            policy.rule,
            finding.verdict,
            finding.gain,
            findings.with_unjudged(finding.scores, self._tuning_scores(), policy.rule),
            decisions=budget.spent,
            stopped=stopped,
            notes=notes,
            _threshold=finding.threshold,
            _curve=tuple(experience.curve),
            _sample=sample,
            _experience=experience,
        )

    def _finding(self, judged: judging.Judged | None, stopped: str | None) -> Finding:
        budget, experience = self._budget, self._experience
        scores = judged.scores if judged else {}
        policy = judged.policy if judged else Contender.of(_PILOT.rule)
        opening = f"Stopped after {budget.spent:,} decisions. " if stopped == "interrupt" else ""
        rivals = [each.rule for each in judged.finalists if each.is_rule] if judged else []
        if judged is None or len(scores.get(policy, ())) < 2 or not rivals:
            what = f"repeats {policy.rule}" if policy.is_rule else "is the best so far"
            verdict = (
                f"There is too little data for a verdict. The table {what}, and was not judged."
            )
            return Finding(opening + verdict + self._too_small(stopped), UNKNOWN, {})
        learned = [each for each in judged.finalists if not each.is_rule and each != policy]
        if not policy.is_rule:
            learned = (
                [] if is_threshold(policy.tree) else [e for e in learned if is_threshold(e.tree)]
            )
        threshold = [each for each in [policy, *learned] if is_threshold(each.tree)]
        evidence = Evidence(
            scores[policy],
            {each.rule: row for each, row in scores.items() if each.is_rule},
            rivals,
            policy.rule if policy.is_rule else None,
            scores[learned[0]] if learned else None,
            trees.in_words(threshold[0].tree) if threshold else None,
            experience.promising,
        )
        finding = findings.find(evidence, budget.spent)
        return finding._replace(verdict=opening + finding.verdict + self._too_small(stopped))

    def _tuning_scores(self) -> dict[str, Floats]:
        return {
            name: self._experience.tuning[Contender.of(name)].scores
            for name in self._experience.rules
        }

    def _too_small(self, stopped: str | None) -> str:
        length = max(self._experience.longest_trial or math.inf, 1)
        if (
            stopped == "interrupt"
            or self._budget.spent >= _LEAST_TRIALS * self._experience.mean_trial
        ):
            return ""
        if math.isinf(length):
            return " The budget is too small: not one trial ended within it."
        least = float(f"{3 * _LEAST_TRIALS * self._experience.mean_trial:.1g}")
        return (
            f" The budget is too small for trials of {self._experience.mean_trial:,.0f} decisions; "
            f"give {least:,.0f} or more, or shorten the trials."
        )
