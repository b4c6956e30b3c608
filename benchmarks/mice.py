"""The cost of a MICE trial against its number of agents, at the default's density.

    python benchmarks/mice.py --populations 1,10,100

The figures are CPU time under the rule `plan-broken`. A larger population runs fewer trials.
"""

import argparse
import math
import time

from bdi_pomdp.agents.simulation import Simulation
from bdi_pomdp.worlds.mice.world import Mice


def measure(scenario: str, population: int, trials: int) -> tuple[int, float]:
    """The agents at the start, and the seconds that a trial takes."""
    world = Mice(scenario=scenario, population=population, grid=round(20 * math.sqrt(population)))
    agents, began = len(world.board.present), time.process_time()
    for seed in range(trials):
        Simulation(world, world.rules()["plan-broken"], seed).run()
    return agents, (time.process_time() - began) / trials


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--populations", default="1,10,100", help="multiples of the default")
    parser.add_argument("--trials", type=int, default=20, help="at the default population")
    options = parser.parse_args()

    print("| Scenario | Agents | A trial | Cost of an agent, against the first row |")
    print("|---|---|---|---|")
    for scenario in ("pursuit", "tileworld"):
        costs = []
        for population in map(int, options.populations.split(",")):
            agents, seconds = measure(scenario, population, math.ceil(options.trials / population))
            costs.append(seconds / agents)
            ratio = costs[-1] / costs[0]
            print(f"| {scenario} | {agents:,} | {seconds:.2f} s | {ratio:.2f} |", flush=True)


if __name__ == "__main__":
    main()
