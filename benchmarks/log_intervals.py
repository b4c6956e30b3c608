"""How often the interval from logs covers the table's true gain, and how often a gain is claimed.

Each run logs an agent anew, learns from the log, and then simulates the table to find the truth.
"""

import argparse
import functools
import json
import time
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd

import bdi_pomdp as bp

EXPLORATION, TRUE_EPISODES = 0.1, 4000


class Machine:
    """Many episodes at once of a plan that wears out and earns less. A new one takes two steps.

    Five more sensors say nothing. Episodes end at a time limit or, with `goal`, once the work is
    done, and then the reward is minus the time. With `idle`, the choice changes nothing.
    With `moves`, the plan's age is logged too, and `blur` is the noise in the reading of its wear.
    """

    def __init__(self, episodes, seed, goal=False, idle=False, moves=False, blur=0):
        self.dice, self.goal, self.idle = np.random.default_rng(seed), goal, idle
        self.counts_moves, self.blur = moves, blur
        self.wear, self.time, self.work, self.moves = np.zeros((4, episodes))
        self.others = self.dice.normal(size=(5, episodes))

    def features(self):
        sensors = {"wear": self.wear, **{f"sensor{n}": x for n, x in enumerate(self.others, 1)}}
        if self.counts_moves:
            noise = self.dice.normal(0, self.blur, len(self.wear))
            sensors |= {"moves": self.moves, "wear": self.wear + noise}
        return sensors | ({"left": 50 - self.work} if self.goal else {})

    def running(self):
        return self.work < 50 if self.goal else self.time < 120

    def step(self, deliberates):
        deliberates, size = deliberates & (not self.idle), len(self.wear)
        wear, durations = self.wear * ~deliberates, 1.0 + 2 * deliberates
        earned = 1 - 0.9 * wear + self.dice.normal(0, 0.2, size)
        jolts = self.dice.random(size) < 0.1
        self.wear = np.minimum(wear + np.where(jolts, 0.4, 0.02) * self.dice.random(size), 1)
        self.others = 0.8 * self.others + 0.6 * self.dice.normal(size=self.others.shape)
        self.moves = self.moves * ~deliberates + 1
        self.time, self.work = self.time + durations, self.work + earned
        return -durations if self.goal else earned, durations


def wear_from(level):
    return {"feature": "wear", "below": level, "then": 0, "else": 1}


def every(moves):
    return {"feature": "moves", "below": moves, "then": 0, "else": 1}


class Case(NamedTuple):
    rule: object
    rows: int
    world: dict
    clocks: bool = False


# The threshold 0.3 is within 0.4% of the best.
CASES = {
    "late rule": Case(wear_from(0.9), 2400, {}),
    "late rule, clocks": Case(wear_from(0.9), 2400, {}, clocks=True),
    "late rule, long log": Case(wear_from(0.9), 24_000, {}),
    "no rule": Case(0, 2400, {}),
    "no rule, goal": Case(0, 2400, {"goal": True}),
    "short interval": Case(every(5), 12_000, {"moves": True}),
    "short interval, blurred wear": Case(every(5), 12_000, {"moves": True, "blur": 0.3}),
    "best rule": Case(wear_from(0.3), 2400, {}),
    "choice changes nothing": Case(0, 2400, {"idle": True}),
}


def answers(tree, features):
    if not isinstance(tree, dict):
        return np.full(len(features["wear"]), bool(tree))
    passed = features[tree["feature"]] < tree["below"]
    return np.where(passed, answers(tree["then"], features), answers(tree["else"], features))


def run(case, tree, exploration, episodes, seed, first_row=0):
    """Each step of all the episodes, with the mask of those that are still running."""
    machine, dice = Machine(episodes, seed, **case.world), np.random.default_rng([seed, 1])
    while (running := machine.running()).any():
        seen = machine.features() | {"clock": machine.time, "row": np.full(episodes, first_row)}
        choices = answers(tree, seen) != (dice.random(episodes) < exploration)
        rewards, durations = machine.step(choices)
        yield running, seen | {"choice": choices, "reward": rewards, "duration": durations}


def log(case, seed):
    steps = list(run(case, case.rule, EXPLORATION, case.rows // 40, seed))
    kept = np.array([running for running, _ in steps]).T
    frame = pd.DataFrame({n: np.array([s[n] for _, s in steps]).T[kept] for n in steps[0][1]})
    frame = frame.assign(episode=np.nonzero(kept)[0], row=frame.index)
    frame = frame[frame.episode <= frame.episode[case.rows - 1]]
    return frame if case.clocks else frame.drop(columns=["clock", "row"])


@functools.cache
def true_score(name, tree, exploration=0):
    """The mean reward of an episode, on rows that are numbered on from the log's."""
    case = CASES[name]
    steps = run(case, json.loads(tree), exploration, TRUE_EPISODES, 10**6, 2 * case.rows)
    return sum(running @ step["reward"] for running, step in steps) / TRUE_EPISODES


def row(name, runs):
    case, found = CASES[name], []
    rule = json.dumps(case.rule)
    for seed in range(runs):
        frame, began = log(case, seed), time.process_time()
        learned = bp.learn(logs=frame)
        spent = time.process_time() - began
        score = true_score(name, json.dumps(learned.policy.fallback))
        gain = learned.gain
        truth = score - true_score(name, rule, EXPLORATION)
        found.append(
            [
                gain.low <= truth <= gain.high,
                "Try it" in learned.verdict,
                set(learned.policy.space.names) <= {"wear", "left", "moves"},
                score - true_score(name, rule),
                gain.mean - truth,
                (gain.high - gain.low) / 2,
                spent,
            ]
        )
    covers, claims, clean, gain, bias, margin, spent = np.mean(found, axis=0)
    best = max(true_score(name, json.dumps(wear_from(x / 20))) for x in range(2, 19))
    shares = (f"{each:.0%}" for each in (covers, claims, clean))
    figures = f"{gain:.1f} of {best - true_score(name, rule):.1f}", f"{bias:+.1f} ± {margin:.1f}"
    return [name, f"{case.rows:,}", *shares, *figures, f"{spent:.2f}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    options = parser.parse_args()
    warnings.simplefilter("ignore", bp.Note)

    header = ["case", "rows", "covers", "claims a gain", "tests no noise", "gain over the rule"]
    header += ["error ± margin", "CPU seconds"]
    print("|", " | ".join(header), "|\n" + "|---" * len(header) + "|")
    for name in options.cases:
        print("|", " | ".join(row(name, options.runs)), "|", flush=True)


if __name__ == "__main__":
    main()
