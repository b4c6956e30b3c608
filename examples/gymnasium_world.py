"""Learn when to plan again on Gymnasium's frozen lake. Needs the extra `gymnasium`."""

import gymnasium

import bdi_pomdp as bp

DOWN, RIGHT = 1, 2
LAKE = ["SFFFFFFF", *["FFFFFFFF"] * 6, "FFFFFFFG"]


class Skater(bp.Planner):
    planning_cost = 0.5

    def options(self, cell, intention):
        return ["the far corner"]

    def plan(self, cell, goal):
        row, column = divmod(cell, 8)
        return [RIGHT] * (7 - column) + [DOWN] * (7 - row)


def features(cell, intention):
    """How many of the plan's moves would now only push against the shore."""
    row, column = divmod(cell, 8)
    rights, downs = intention.plan.count(RIGHT), intention.plan.count(DOWN)
    return {"wasted": max(column + rights - 7, 0) + max(row + downs - 7, 0)}


if __name__ == "__main__":
    lake = gymnasium.make("FrozenLake-v1", desc=LAKE, success_rate=0.7, reward_schedule=(0, -1, -1))
    world = bp.GymnasiumWorld(lake, Skater(), features, time_cost=1)
    print(bp.learn(world, decisions=200_000))
