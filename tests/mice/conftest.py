from dataclasses import replace

import pytest

from bdi_pomdp.worlds.mice import Kind, Scenario
from bdi_pomdp.worlds.mice.world import Mice


class Plain(Scenario):
    kinds = (
        Kind("ant", speed=1, sight=9, blocks=("ant", "wall"), carries=("ant", "box")),
        Kind("box", blocks=("box", "wall")),
        Kind("wall", fixed=True, opaque=True),
    )
    team, target = "ant", "box"

    def interact(self, board):
        pass


@pytest.fixture
def drawn():
    """A world from rows in which each letter is a kind's first. Agents count in reading order."""

    def build(*rows, base=Plain, kinds=None, methods=None, **settings):
        placed = []
        for kind in kinds or base.kinds:
            cells = [
                (x, y)
                for y, row in enumerate(rows)
                for x, letter in enumerate(row)
                if letter == kind.name[0]
            ]
            placed.append(replace(kind, count=len(cells), cells=cells))
        scenario = type("Drawn", (base,), {"kinds": placed, **(methods or {})})
        side = max(len(rows), len(rows[0]))
        return Mice(scenario=scenario, **{"grid": side, "dynamism": 1, **settings})

    return build
