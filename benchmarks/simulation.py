"""Simulation speed beside a single-purpose numba loop, and the cost of one look-up."""

import argparse
import subprocess
import sys
import time
import timeit

import numba
import numpy as np

import bdi_pomdp as bp
from bdi_pomdp.trials.running import run_trials
from bdi_pomdp.trials.strategies import strategy_for

AGENTS = "bold,cautious,every:4,target-gone,nearer-hole,any-hole,dds,paper,compiled,monitor"


@numba.njit
def single_purpose(trials, dynamism, planning_cost, random):
    """A bold agent in the default world, and nothing else: no noise, no slips, one measure."""
    xs, ys, deaths = np.empty(32, np.int64), np.empty(32, np.int64), np.empty(32, np.int64)
    total = 0.0
    for _ in range(trials):
        x, y = int(random.random() * 20), int(random.random() * 20)
        goal_x, goal_y, live, appeared, filled, tick = x, y, 0, 0, 0, 0
        birth = 60 + int(random.random() * 181)
        while tick < 15_000:
            while birth <= tick:
                xs[live], ys[live] = int(random.random() * 20), int(random.random() * 20)
                deaths[live] = birth + 240 + int(random.random() * 721)
                birth += 60 + int(random.random() * 181)
                live, appeared = live + 1, appeared + 1
            for hole in range(live - 1, -1, -1):
                reached = xs[hole] == x and ys[hole] == y
                if reached or deaths[hole] <= tick:
                    filled += deaths[hole] > tick
                    live -= 1
                    xs[hole], ys[hole], deaths[hole] = xs[live], ys[live], deaths[live]
            if live and x == goal_x and y == goal_y:
                least = 99
                for hole in range(live):
                    distance = max(abs(xs[hole] - x), abs(ys[hole] - y))
                    if distance < least:
                        least, goal_x, goal_y = distance, xs[hole], ys[hole]
                tick += planning_cost * dynamism
            across, down = goal_x - x, goal_y - y
            x += np.sign(across) * (abs(across) >= abs(down))
            y += np.sign(down) * (abs(down) >= abs(across))
            tick += dynamism
        total += filled / appeared
    return total / trials


def fastest(contestants, repeats):
    """Each contestant's least time and its result, over interleaved rounds after a warm-up."""
    best = {}
    for _ in range(repeats + 1):
        for name, run in contestants.items():
            started = time.perf_counter()
            result = run()
            seconds = time.perf_counter() - started
            best[name] = min(best.get(name, (np.inf, 0)), (seconds, result))
    return best


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=10_000)
    parser.add_argument("--agents", default=AGENTS)
    options = parser.parse_args()
    world, trials = bp.Tileworld(), options.trials

    def own_rule(beliefs, intention):
        return not intention.plan or not beliefs.has_hole_at(intention.goal)

    def runner(agent, count):
        strategy = strategy_for(agent, world)
        return lambda: run_trials(world, strategy, range(count))["effectiveness"].mean()

    baseline, own = "single-purpose loop (bold)", "a plain-Python strategy"
    contestants = {baseline: lambda: single_purpose(trials, 20, 2, np.random.default_rng(0))}
    contestants |= {agent: runner(agent, trials) for agent in options.agents.split(",")}
    contestants[own] = runner(own_rule, 100)
    best = fastest(contestants, 5)
    print("| Agent | Million steps a second | Against the loop | Effectiveness |")
    print("|---|---|---|---|")
    for name, (seconds, score) in best.items():
        speed = (100 if name == own else trials) * 750 / seconds
        ratio = speed * best[baseline][0] / (trials * 750)
        print(f"| {name} | {speed / 1e6:.3g} | {ratio:.2g} | {score:.3f} |")

    policy = strategy_for("compiled", world).table
    call = timeit.Timer(lambda: policy.reconsider(closest=(3, 4), agent=(0, 0), intention=(9, 9)))
    print(f"\n`reconsider` from Python: {min(call.repeat(5, 100_000)) * 10:.2f} µs")
    for arguments in (["-c", "pass"], ["-m", "bdi_pomdp", "--help"]):
        command = [sys.executable, *arguments]
        launch = timeit.Timer(lambda line=command: subprocess.run(line, capture_output=True))
        print(f"`python {' '.join(arguments)}`: {min(launch.repeat(5, 1)):.3f} s")


if __name__ == "__main__":
    main()
