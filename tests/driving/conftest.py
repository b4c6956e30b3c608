import networkx as nx
import pytest

import bdi_pomdp as bp

EMPTY = {"cars": 0, "pedestrians": 0, "closures": 0, "jams": 0, "planning_cost": 0}


@pytest.fixture
def crossroads(tmp_path):
    """Make an empty city of two streets at 10 m/s that cross at (0, 0), with arms of 224 m.

    Junctions have a radius of 12 m, so each arm has 200 m of lane and eight doors a side. The
    vehicle stands 12.5 m along West Street, heading east.
    """

    def make(signal=False, **settings):
        graph = nx.Graph()
        graph.add_node("middle", x=0, y=0, highway="traffic_signals" if signal else "crossing")
        arms = {"West": (-224, 0), "East": (224, 0), "North": (0, 224), "South": (0, -224)}
        for name, (x, y) in arms.items():
            graph.add_node(name, x=x, y=y)
            graph.add_edge("middle", name, length=224, maxspeed=36, name=f"{name} Street")
        nx.write_graphml(graph, path := tmp_path / "crossroads.graphml")
        usual = {**EMPTY, "map": path, "start": "115 West Street", "mission": "joy-ride"}
        return bp.Driving(**usual | settings)

    return make
