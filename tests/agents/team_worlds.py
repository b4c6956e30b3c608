"""A small shared world whose best policy is known."""

import random

import numpy as np

import bdi_pomdp as bp

SHIFT = 12


class Shift(bp.Planner):
    def __init__(self, planning_cost, planning_price):
        self.planning_cost, self.planning_price = planning_cost, planning_price

    def options(self, beliefs, intention):
        return [beliefs["seam"]]

    def plan(self, beliefs, goal):
        return [goal] * SHIFT


class Mine:
    """A step of digging earns 1 at the member's rich seam, which moves, and 0.3 elsewhere.

    Scouts plan in one step, so they should follow the seam. Drills take a whole shift, and should
    not. The last member drops out at `lost_at`.
    """

    def __init__(self, size=2, steps=100, look_time=0.0, lost_at=1e9, price=0.0, pace=1.0):
        self.members = [f"{('scout', 'drill')[n % 2]} {n // 2 + 1}" for n in range(size)]
        self.steps, self.look_time, self.lost_at = steps, look_time, lost_at
        self.price, self.pace = price, pace

    def reset(self, seed):
        self.time, self.reward, self.done = 0, 0.0, False
        self.offsets = {each: random.Random(f"{seed} {each}").random() for each in self.members}
        self.begun, self.looks = [], []

    def seam(self, member):
        return int(self.time / 9 + 5 * self.offsets[member])

    def planner(self, member):
        return Shift(1 if member.startswith("scout") else SHIFT, self.price)

    def is_active(self, member):
        return member != self.members[-1] or self.time < self.lost_at

    def begin_look(self, member):
        return self.look_time

    def look(self, member):
        self.looks.append((member, self.time))
        return {"role": member.split()[0], "seam": self.seam(member)}

    def begin(self, member, action):
        self.begun.append(1 if action == self.seam(member) else 0.3)
        return self.pace

    def advance(self, time):
        self.reward, self.begun = self.reward + sum(self.begun), []
        self.time, self.done = time, time >= self.steps
        return []

    def features(self, beliefs, intention):
        return {"role": beliefs["role"], "moved": beliefs["seam"] != intention.goal}

    def scene(self):
        return MineScene(self)


class MineScene:
    """The spoil heap is ground, and grows by a row of 100 cells in each step."""

    divisible_waits = True

    def __init__(self, world):
        self.world = world

    def backdrop(self):
        return [("grass", np.argwhere(np.ones((100, 100))))]

    def frame(self, beliefs, intention):
        yield "burnt", np.argwhere(np.ones((100, min(int(self.world.time), 100))))

    def member_frame(self, member, beliefs, intention):
        row = 10 + 20 * self.world.members.index(member)
        yield "agent", [(5 * self.world.seam(member), row)], member[0]
        if intention.plan:
            yield (
                "plan",
                [(5 * intention.goal, row), (5 * intention.goal + len(intention.plan), row)],
            )
