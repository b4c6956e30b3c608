"""The simulation's own cost for each decision, as a team grows.

    python benchmarks/teams.py

The world does next to nothing. Its members are in step, or each has a pace of its own, so that a
moment has only one of them.
"""

import time

import bdi_pomdp as bp
from bdi_pomdp.agents.simulation import Simulation
from bdi_pomdp.agents.strategies import Bold

DECISIONS = 100_000
SIZES = 4, 40, 400, 4000


class Walk(bp.Planner):
    planning_cost = 1

    def options(self, beliefs, intention):
        return ["on"]

    def plan(self, beliefs, goal):
        return ["step"] * 10


class Crowd:
    reward, done = 0, False

    def __init__(self, size, spread):
        self.members, self.spread = range(size), spread

    def reset(self, seed):
        self.time = 0

    def planner(self, member):
        return Walk()

    def look(self, member):
        return member

    def begin(self, member, action):
        return 1 + self.spread * (member * 2**0.5 % 1)

    def advance(self, time):
        self.time = time
        return []


def microseconds(size, spread):
    simulation = Simulation(Crowd(size, spread), Bold())
    began = time.process_time()
    simulation.run(DECISIONS)
    return 1e6 * (time.process_time() - began) / DECISIONS


def main():
    print("| Members |", " | ".join(f"{size:,}" for size in SIZES), "|")
    print("|---" * (len(SIZES) + 1) + "|")
    for name, spread in (("in step", 0), ("each at its own pace", 1)):
        costs = [microseconds(size, spread) for size in SIZES]
        cells = (f"{cost:.1f} µs (× {cost / costs[0]:.1f})" for cost in costs)
        print(f"| {name} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
