"""How often `drift` cries wolf in an unchanged world, and how often it sees a changed one.

Each repeat learns a policy, serves it on fresh seeds at several multiples of the world's dynamism,
and asks for the verdict. Beside it runs a chi-square test on the table's states, at the 1% level.
"""

import argparse
import random
import tempfile
import time
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
from scipy.stats import chi2_contingency

import bdi_pomdp as bp
from bdi_pomdp.agents.learned import Observer
from bdi_pomdp.agents.simulation import Simulation
from bdi_pomdp.trials.strategies import strategy_for
from bdi_pomdp.worlds.registry import make_world

FACTORS = (1, 1.1, 0.5, 2, 4)
INTERVAL = 5


class Courier:
    """A route is blocked now and then, more so in storms, and the courier strays from it.

    Each episode has a hidden pace of its own, so that its decisions are correlated.
    """

    def __init__(self, seed: int, factor: float) -> None:
        self.dice, self.factor = random.Random(seed), factor

    def episode(self, trigger: bp.Trigger) -> list[dict]:
        dice, states = self.dice, []
        risk = 0.04 * self.factor * dice.uniform(0.3, 1.7)
        blocked, storm, stray = False, dice.random() < 0.3, 0.0
        for step in range(100):
            states.append({"blocked": blocked, "storm": storm, "stray": stray, "step": step})
            if trigger.reconsider(states[-1]):
                blocked, stray = False, 0.0
            trigger.add(reward=0 if blocked else 1 - min(stray / 4, 1) ** 2)
            blocked = blocked or dice.random() < risk * (2 if storm else 1)
            storm ^= dice.random() < (0.07 if storm else 0.03)
            stray += dice.expovariate(4)
        trigger.end_episode()
        return states


class FromLogs:
    """The log is made at a fixed interval, so the policy meets quite other states than it did."""

    def __init__(self, seed: int, options: argparse.Namespace, folder: Path) -> None:
        self.folder, self.seed, log = folder, seed, folder / "log.csv"
        world = Courier(seed, 1)
        with bp.Trigger(
            interval=INTERVAL, log=log, exploration=0.1, seed=seed, planning_price=1.5
        ) as trigger:
            for _ in range(options.training // 100):
                world.episode(trigger)
        self.policy = bp.learn(logs=log).policy

    def serve(self, factor: float, decisions: int) -> tuple[object, list[dict]]:
        world = Courier(10**6 + self.seed, factor)
        counts = self.folder / f"{factor}-{decisions}.json"
        with bp.Trigger(self.policy, counts=counts) as trigger:
            states = [each for _ in range(decisions // 100) for each in world.episode(trigger)]
        return counts, states


class FromSimulator:
    def __init__(self, seed: int, options: argparse.Namespace, folder: Path) -> None:
        self.name, self.seed = options.world, seed
        self.dynamism = options.dynamism or make_world(self.name, {}).settings.dynamism
        learned = bp.learn(
            self.name, dynamism=self.dynamism, decisions=options.training, seed=seed, jobs=1
        )
        self.policy, self.rule = learned.policy, learned.baseline

    def serve(self, factor: float, decisions: int) -> tuple[object, list[dict]]:
        dynamism = self.dynamism * factor
        world = make_world(self.name, {"dynamism": type(self.dynamism)(dynamism)})
        counter, states = self.policy.counter(), []
        observer = Observer(world.features, strategy_for(self.rule, world))
        while len(states) < decisions:
            for agent in Simulation(world, observer, 10**6 * self.seed + len(states)).decisions():
                states.append(agent.strategy.observe(agent.beliefs, agent.intention))
                agent.proceed(counter.reconsider(**states[-1]))
            counter.end_episode()
        return counter, states


def chi_square_alarms(table, states: list[dict]) -> bool:
    """It is given only the states' own features, and leaves out has_plan and moves."""
    space = table.space
    axes = [at for at, name in enumerate(space.names) if name in states[0]]
    others = tuple(set(range(len(space.names))) - set(axes))
    before = table.visits.reshape(space.shape).sum(axis=others)
    now = np.zeros_like(before)
    for state in states:
        now[tuple(space.features[at].index(state[space.names[at]]) for at in axes)] += 1
    both = np.array([before.ravel(), now.ravel()])
    return chi2_contingency(both[:, both.any(axis=0)]).pvalue < 0.01


def cost_of_counting(table, states: list[dict]) -> str:
    asked = [{"has_plan": True, "moves": 1, **each} for each in states]
    micros = []
    for reconsider in (table.reconsider, table.counter().reconsider):
        began = time.process_time()
        for state in asked:
            reconsider(**state)
        micros.append((time.process_time() - began) / len(asked) * 1e6)
    return f"a look-up takes {micros[0]:.1f} µs, and {micros[1]:.1f} µs with counting"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--world", help="learn from this simulator, and not from a courier's logs")
    parser.add_argument("--dynamism", type=float)
    parser.add_argument("--repeats", type=int, default=20)
    parser.add_argument("--training", type=int, default=20_000, help="decisions to learn from")
    parser.add_argument("--served", type=int, nargs="+", default=[2_000, 20_000])
    parser.add_argument("--verbose", action="store_true", help="print every verdict in full")
    options = parser.parse_args()
    warnings.simplefilter("ignore", bp.Note)
    verdicts = {(size, factor): Counter() for size in options.served for factor in FACTORS}
    began = time.process_time()
    for seed in range(options.repeats):
        with tempfile.TemporaryDirectory() as folder:
            route = (FromSimulator if options.world else FromLogs)(seed, options, Path(folder))
            for (size, factor), found in verdicts.items():
                counts, states = route.serve(factor, size)
                drift = bp.drift(route.policy, counts)
                found[drift.verdict] += 1
                found["chi-square"] += chi_square_alarms(route.policy, states)
                if options.verbose:
                    print(f"seed {seed}, {size} decisions, dynamism × {factor}: {drift}\n")
    columns = "drifted", "unfamiliar", "too-few", "steady", "chi-square"
    print("decisions  dynamism", *(f"{name:>10}" for name in columns))
    for (size, factor), found in verdicts.items():
        print(f"{size:>9,}  {f'× {factor}':>8}", *(f"{found[name]:>10}" for name in columns))
    print(cost_of_counting(route.policy, states))
    print(f"{options.repeats} repeats, {time.process_time() - began:.0f} CPU seconds")


if __name__ == "__main__":
    main()
