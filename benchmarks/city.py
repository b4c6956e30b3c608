"""The city's cost against the size of its map.

    python benchmarks/city.py --sides 15,32,100,200

Each map is a street grid, written as GraphML and read back. A route from corner to corner is set
beside networkx's. Deadlines grow with the map, so that the driver has as much to plan on each.
"""

import argparse
import pickle
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np

from bdi_pomdp.trials.running import run_trials
from bdi_pomdp.trials.strategies import strategy_for
from bdi_pomdp.worlds.city.maps import street_grid
from bdi_pomdp.worlds.city.routing import quickest_routes
from bdi_pomdp.worlds.city.world import City

COLUMNS = (
    "Junctions",
    "Read the map",
    "× networkx's reader",
    "Another world from it",
    "Pickled",
    "One route",
    "× networkx's route",
    "Trial of `new-job`",
    "Trial of `cautious`",
)


def timed(work: Callable[[], Any], repeats: int = 1) -> float:
    """The least of the times, in seconds."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return min(times)


def row(side: int, trials: int, folder: Path) -> list[str]:
    graph, path = street_grid(side), folder / f"{side}.graphml"
    nx.write_graphml(graph, path)
    stretch = max(1, side / 15)
    settings = {"map": path, "life": (round(900 * stretch), round(2700 * stretch))}
    reading = timed(lambda: City(**settings))
    their_reading = timed(lambda: nx.read_graphml(path))
    again = timed(lambda: City(**settings), 3)

    world = City(**settings)
    roads, corners = world.roads, np.array([0, side**2 - 1], np.int32)
    weighted = nx.DiGraph()
    weighted.add_weighted_edges_from(zip(roads.start, roads.end, roads.seconds, strict=True))
    route = timed(lambda: quickest_routes(*roads.arrays, roads.free_flow, corners[:1], corners), 5)
    their_route = timed(lambda: nx.dijkstra_path_length(weighted, 0, side**2 - 1), 3)

    def trial(name: str) -> str:
        strategy = strategy_for(name, world)
        return f"{timed(lambda: run_trials(world, strategy, range(trials))) / trials:.3f} s"

    return [
        f"{roads.junctions:,}",
        f"{reading:.2f} s",
        f"{reading / their_reading:.2f}",
        f"{1000 * again:.1f} ms",
        f"{len(pickle.dumps(world)) / 1e6:.2f} MB",
        f"{1000 * route:.3f} ms",
        f"{route / their_route:.3f}",
        trial("new-job"),
        trial("cautious"),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--sides", default="15,32,100,200", help="junctions along a side")
    parser.add_argument("--trials", type=int, default=2)
    options = parser.parse_args()

    # Keep the compilation of kernels off the clock.
    run_trials(world := City(ticks=2000), strategy_for("bold", world), [0])
    print("|", " | ".join(COLUMNS), "|")
    print("|---" * len(COLUMNS) + "|")
    with tempfile.TemporaryDirectory() as folder:
        for side in options.sides.split(","):
            print("|", " | ".join(row(int(side), options.trials, Path(folder))), "|", flush=True)


if __name__ == "__main__":
    main()
