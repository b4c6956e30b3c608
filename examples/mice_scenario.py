"""A third MICE scenario: mice forage for crumbs, and a cat that blocks their way eats them too.

bdi-pomdp watch --world mice --scenario examples/mice_scenario.py:Foraging -o replay.html
"""

import bdi_pomdp as bp
from bdi_pomdp.worlds.mice import Kind, Scenario


class Foraging(Scenario):
    kinds = (
        Kind("mouse", 3, speed=1, sight=5, blocks=["mouse", "cat", "wall"], message_range=10),
        Kind("cat", 2, speed=0.5, blocks=["cat", "wall"], opaque=True, role="hazard"),
        Kind("crumb", 15, life=(40, 120), role="item"),
        Kind("wall", 40, fixed=True, opaque=True, role="obstacle"),
    )
    team, target = "mouse", "crumb"

    def interact(self, board):
        for eater in board.agents("mouse") + board.agents("cat"):
            for crumb in board.at(eater.cell, "crumb"):
                board.remove(crumb)
                if eater.kind.name == "mouse":
                    board.credit([eater])


if __name__ == "__main__":
    agents = ["bold", "cautious", "plan-broken"]
    trials = bp.evaluate(world="mice", scenario=Foraging, agents=agents, steps=100, trials=5)
    print(trials.groupby("agent").effectiveness.mean())
