import networkx as nx
import pytest

from bdi_pomdp.worlds.city.beliefs import Job
from bdi_pomdp.worlds.city.world import City

# Nothing happens unless a test puts it there.
STILL = {"closures": 0, "jams": 0, "pedestrians": 0, "gestation": 10**6, "planning_cost": 0}


@pytest.fixture
def ladder(tmp_path):
    """Make a still city whose two-way roads take 10 s each along the rails and 5 s on the rungs.

    5 - 6 - 7 - 8 - 9
    |   |   |   |   |
    0 - 1 - 2 - 3 - 4
    """
    graph = nx.Graph()
    graph.add_nodes_from((n, {"x": n % 5 * 100, "y": n // 5 * 50}) for n in range(10))
    graph.add_edges_from(((n, n + 1) for n in range(9) if n != 4), length=100, maxspeed=36)
    graph.add_edges_from(((n, n + 5) for n in range(5)), length=50, maxspeed=36)
    nx.write_graphml(graph, tmp_path / "ladder.graphml")

    class Scripted(City):
        def __init__(self, jobs=(), **settings):
            self.script = jobs
            super().__init__(
                **{**STILL, "map": tmp_path / "ladder.graphml", "ticks": 900, **settings}
            )

        def reset(self, seed):
            super().reset(seed)
            self.junction = 0
            for origin, destination, deadline in self.script:
                self.offer(origin, destination, deadline)

        def offer(self, origin, destination, deadline):
            self.jobs += (Job(self.offered, origin, destination, self.seconds, deadline),)
            self.offered += 1

        def road(self, start, end):
            return next(road for road in self.roads.leaving(start) if self.roads.end[road] == end)

    return Scripted
