"""How often `learn` claims a gain where there is none, and what useless features cost it."""

import argparse
import random
import time
import warnings

import numpy as np

import bdi_pomdp as bp
from bdi_pomdp.trials.running import run_trials
from bdi_pomdp.trials.strategies import strategy_for


class Renewer(bp.Planner):
    def __init__(self, cost):
        self.planning_cost = cost

    def options(self, beliefs, intention):
        return ["work"]

    def plan(self, beliefs, goal):
        return ["step"] * 100


class Machine:
    """A plan wears out and earns less, and a new one takes two steps.

    Wear comes in `jolts`, or `steadily`, or `never`, and then planning is free. `useless` features
    are a clock and a count of the decisions, which start anywhere, a number for each trial, and
    noise.
    """

    truncated = True

    def __init__(self, wears="jolts", useless=0, offered=False):
        self.wears, self.useless, self.offered = wears, useless, offered
        self.candidates = {"wear:K": [0.1, 0.2, 0.3, 0.4, 0.6]} if offered else {}

    def reset(self, seed):
        self.dice, self.noise = random.Random(seed), random.Random(f"noise {seed}")
        self.time, self.reward, self.wear, self.done = 0, 0.0, 1.0 * (self.wears != "never"), False
        self.looks, self.tag, self.began = 0, self.noise.random(), self.noise.randrange(1000)

    def look(self):
        self.looks += 1
        useless = [self.time + self.began, self.looks + self.began, self.tag]
        useless += [self.noise.random() for _ in range(self.useless - 3)]
        return [self.wear, *useless[: self.useless]]

    def act(self, action):
        self.reward += 1 - 0.9 * self.wear + self.dice.gauss(0, 0.2)
        jolt = (0.4 if self.dice.random() < 0.1 else 0.02) * self.dice.random()
        self.wear = min(self.wear + {"jolts": jolt, "steadily": 0.1, "never": 0}[self.wears], 1)
        self.time += 1
        self.done = self.time >= 100

    def wait(self, duration):
        self.time, self.wear = self.time + duration, 0.0
        self.done = self.time >= 100

    def planner(self):
        # A deliberation that changes nothing still changes the luck.
        planner = Renewer(0 if self.wears == "never" else 2)
        planner.choose = lambda *_: self.dice.random()
        return planner

    def features(self, beliefs, intention):
        return {"wear": beliefs[0], **{f"x{n}": each for n, each in enumerate(beliefs[1:])}}

    def rules(self):
        def threshold(level):
            return lambda beliefs, intention: beliefs[0] >= level or not intention.plan

        return {"wear:K": threshold} if self.offered else {}


CASES = {
    "the choice changes nothing": {"wears": "never", "useless": 4},
    "an interval is best": {"wears": "steadily", "useless": 4},
    "a rule offered is best": {"offered": True, "useless": 4},
    "a threshold is best, 1 feature": {},
    "the same, 20 features": {"useless": 19},
}


def row(name, options):
    world, found = Machine(**CASES[name]), []
    for seed in range(1, options.runs + 1):
        began = time.process_time()
        learned = bp.learn(world, decisions=options.decisions, seed=seed, jobs=1)
        seconds = time.process_time() - began
        scores = run_trials(world, strategy_for(learned, world), range(options.trials))
        clean = not any(each.startswith("x") for each in learned.policy.space.names)
        found.append([" beats " in learned.verdict, clean, scores["effectiveness"].mean(), seconds])
    claims, clean, score, seconds = np.mean(found, axis=0)
    counts = (f"{share * options.runs:.0f} of {options.runs}" for share in (claims, clean))
    return [name, *counts, f"{score:.2f}", f"{seconds:.1f}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=40)
    parser.add_argument("--decisions", type=int, default=20_000)
    parser.add_argument("--trials", type=int, default=200, help="to score each table")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    options = parser.parse_args()
    warnings.simplefilter("ignore", bp.Note)

    header = ["case", "claims a gain", "tests no useless feature", "score", "CPU seconds"]
    print("|", " | ".join(header), "|\n" + "|---" * len(header) + "|")
    for name in options.cases:
        print("|", " | ".join(row(name, options)), "|", flush=True)


if __name__ == "__main__":
    main()
