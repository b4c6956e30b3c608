"""A smolagents agent goes from planning every second step to a learned policy.

The model is a script, so nothing leaves this machine.
"""

import random

from smolagents import ChatMessage, LogLevel, Model, ToolCallingAgent, tool

import bdi_pomdp as bp
from bdi_pomdp.interop.smolagents import plan_when

dice = random.Random(0)


class Script(Model):
    """Its plan goes stale now and then, and its tool calls fail until it plans again."""

    stale, calls = False, 0

    def generate(self, messages, stop_sequences=(), **options):
        self.calls += 1
        if "<end_plan>" in stop_sequences:
            self.stale = False
            return ChatMessage("assistant", "Work through the list.")
        self.stale = self.stale or dice.random() < 0.08
        arguments = f'{{"item": {-1 if self.stale else 1}}}'
        return ChatMessage("assistant", f'{{"name": "work", "arguments": {arguments}}}')


@tool
def work(item: int) -> str:
    """Do one item of the list.

    Args:
        item: its number.
    """
    return "done" if item > 0 else "no such item"


def features(step):
    return {"failed": step.observations != "done"}


def run(trigger, tasks):
    agent = ToolCallingAgent([work], Script(), max_steps=15, verbosity_level=LogLevel.OFF)
    plan_when(agent, trigger, features, reward=lambda step: step.observations == "done")
    done = 0
    for _ in range(tasks):
        agent.run("Work through the list.")
        done += sum(getattr(step, "observations", "") == "done" for step in agent.memory.steps)
    return done / agent.model.calls


with bp.Trigger(interval=2, log="agent.csv", exploration=0.1, seed=0, planning_price=1) as trigger:
    run(trigger, 45)
print(bp.learn(logs="agent.csv", output="agent.npz").verdict)
guessed, learned = run(bp.Trigger(interval=2), 4), run(bp.Trigger("agent.npz"), 4)
print(f"Items for each model call: {guessed:.2f} by the interval, {learned:.2f} by the policy")
assert learned > 1.1 * guessed
