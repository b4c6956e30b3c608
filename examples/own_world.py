"""Your own world, learned and evaluated: a courier whose route goes stale as the traffic shifts."""

import random

import bdi_pomdp as bp


class Router(bp.Planner):
    def __init__(self, planning_cost):
        self.planning_cost = planning_cost

    def options(self, beliefs, intention):
        return ["deliver"]

    def plan(self, beliefs, goal):
        return ["drive"] * beliefs["left"]


class Courier:
    """Each jam on the route slows every block, until the courier stops to plan a way round."""

    def __init__(self, jam_chance=0.1, planning_cost=4):
        self.jam_chance, self.planning_cost = jam_chance, planning_cost

    def reset(self, seed):
        self.dice = random.Random(seed)
        self.time, self.reward, self.done = 0, 0, False
        self.left, self.jams = self.dice.randint(5, 20), 0

    def look(self):
        return {"left": self.left, "jams": self.jams}

    def act(self, action):
        self.time += 1 + self.jams
        self.left -= 1
        self.jams += self.dice.random() < self.jam_chance
        if not self.left:
            self.reward, self.left = self.reward + 1, self.dice.randint(5, 20)
        self.done = self.time >= 500

    def wait(self, duration):
        self.time, self.jams = self.time + duration, 0
        self.done = self.time >= 500

    def planner(self):
        return Router(self.planning_cost)

    def features(self, beliefs, intention):
        return {"jams": beliefs["jams"], "blocks_left": beliefs["left"]}


if __name__ == "__main__":
    learned = bp.learn(Courier, decisions=100_000, output="courier.npz")
    print(learned.verdict)
    trials = bp.evaluate(world=Courier, agents=["bold", learned.baseline, "courier.npz"], trials=50)
    print(trials.groupby("agent").effectiveness.mean())
    bp.export(learned.policy, "courier_policy.py")
