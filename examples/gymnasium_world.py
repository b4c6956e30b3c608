"""Learn when to plan again on Gymnasium's frozen lake. Needs the extra `gymnasium`."""

import gymnasium

import bdi_pomdp as bp

DOWN, RIGHT = 1, 2
LAKE = ["SFFFFFFF", *["FFFFFFFF"] * 3, *["HHHHHFFF"] * 3, "HHHHHFFG"]


class Skater(bp.Planner):
    """Goes right along the shore and then down, round the open water."""

    planning_cost = 3

    def options(self, cell, intention):
        return ["the far corner"]

    def plan(self, cell, goal):
        row, column = divmod(cell, 8)
        return [RIGHT] * (7 - column) + [DOWN] * (7 - row)


def features(cell, intention):
    """How many columns the slips have cost, and whether the plan is about to turn."""
    plan = intention.plan
    return {
        "columns_short": 7 - cell % 8 - plan.count(RIGHT),
        "going_down": bool(plan) and plan[0] == DOWN,
    }


if __name__ == "__main__":
    lake = gymnasium.make(
        "FrozenLake-v1", desc=LAKE, success_rate=0.7, reward_schedule=(0, -100, -1)
    )
    world = bp.GymnasiumWorld(lake, Skater(), features, time_cost=1)
    print(bp.learn(world, decisions=200_000))
