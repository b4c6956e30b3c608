"""A behaviour tree goes from re-planning every fifth tick to a learned policy."""

import random

import py_trees
from py_trees.common import Access, Status

import bdi_pomdp as bp
from bdi_pomdp.interop.py_trees import Replan

dice = random.Random(0)
board = py_trees.blackboard.Client(name="Robot")
for key in ("blocked", "metres"):
    board.register_key(key, Access.WRITE)


class Plan(py_trees.behaviour.Behaviour):
    """It takes two more ticks, in which the robot stands still."""

    def initialise(self):
        self.ticks_left = 3

    def update(self):
        self.ticks_left -= 1
        if self.ticks_left:
            return Status.RUNNING
        board.blocked = False
        return Status.SUCCESS


class Follow(py_trees.behaviour.Behaviour):
    def __init__(self, name, trigger):
        super().__init__(name)
        self.trigger = trigger

    def update(self):
        if not board.blocked:
            board.metres += 1
            self.trigger.add(reward=1)
        board.blocked = board.blocked or dice.random() < 0.05
        return Status.RUNNING


def drive(trigger, missions):
    replan = Replan("When it pays", Plan("Plan"), trigger, ["blocked"])
    root = py_trees.composites.Sequence("Drive", False, [replan, Follow("Follow", trigger)])
    board.metres = 0
    for _ in range(missions):
        board.blocked = False
        for _ in range(100):
            root.tick_once()
        trigger.end_episode()
    return board.metres / missions


with bp.Trigger(interval=5, log="drive.csv", exploration=0.1, seed=0) as recording:
    drive(recording, 20)
print(bp.learn(logs="drive.csv", output="drive.npz").verdict)
guessed, learned = drive(bp.Trigger(interval=5), 10), drive(bp.Trigger("drive.npz"), 10)
print(f"Metres in a mission: {guessed:.0f} by the interval, {learned:.0f} by the policy")
assert learned > 1.2 * guessed
