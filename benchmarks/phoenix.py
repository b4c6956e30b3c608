"""Show how the cost of a Phoenix trial grows with the agents, the fire and the map.

    python benchmarks/phoenix.py

Each case is set beside a small one of its kind. Times are CPU time, and leave out the making of
the map, which is done once for all trials.
"""

import argparse
import time

import numpy as np

from bdi_pomdp.agents.simulation import Simulation
from bdi_pomdp.trials.strategies import strategy_for
from bdi_pomdp.worlds.registry import make_world


def one_fire(side):
    """The same fire and crew, in the middle of a plain of brush."""
    middle = side // 2
    script = {0: {"x": middle + 10, "y": middle, "wind_from": "W"}}
    return {"map": {"cover": np.ones((side, side))}, "script": script, "tower_sight": 10**6}


# Ten times the area, with the same density of all that is on it.
TENFOLD = {"grid": 202, "watchtowers": 40}
CASES = {
    "default": ({}, None),
    "10 × bulldozers": ({"bulldozers": 40}, "default"),
    "10 × bulldozers, fires and area": (TENFOLD | {"bulldozers": 40, "fires": 20}, "default"),
    "fires alone": ({"bulldozers": 0}, None),
    "10 × fires and area, alone": (TENFOLD | {"bulldozers": 0, "fires": 20}, "fires alone"),
    "one fire on a plain": (one_fire(64), None),
    "100 × area": (one_fire(640), "one fire on a plain"),
}


def measure(settings, agent, trials):
    """The means of a trial's seconds, decisions, hectares burnt if unfought, and effectiveness."""
    world, rows = make_world("phoenix", settings), []
    for seed in range(trials):
        began, decisions = time.process_time(), 0
        simulation = Simulation(world, strategy_for(agent, world), seed)
        for member in simulation.decisions():
            member.decide()
            decisions += 1
        found = simulation.measures()
        area = found["area_burnt"] + found["area_saved"]
        rows.append((time.process_time() - began, decisions, area, found["effectiveness"]))
    return np.mean(rows, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--agent", default="breach")
    parser.add_argument("--trials", type=int, default=10)
    options = parser.parse_args()

    print("| Case | ms a trial | Ratio | Decisions | Hectares burnt if unfought | Effectiveness |")
    print("|---|--:|--:|--:|--:|--:|")
    times = {}
    for name, (settings, beside) in CASES.items():
        times[name], decisions, area, score = measure(settings, options.agent, options.trials)
        ratio = f"{times[name] / times[beside]:.1f}" if beside else ""
        print(
            f"| {name} | {1000 * times[name]:,.0f} | {ratio} | {decisions:,.0f} | {area:,.0f} "
            f"| {score:.2f} |"
        )


if __name__ == "__main__":
    main()
