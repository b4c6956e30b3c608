"""Put a compiled policy into an agent loop of your own."""

from pathlib import Path

import bdi_pomdp as bp

policy = bp.load_policy(Path(__file__).parents[1] / "compiled_policies" / "dynamism20-cost4.npz")


def strategy(beliefs, intention):
    """Anything that knows these three cells can ask the table."""
    goal = intention.goal if intention.plan else None
    return policy.reconsider(closest=beliefs.closest(goal), agent=beliefs.agent, intention=goal)


world = bp.Tileworld(dynamism=20, planning_cost=4)
agent = bp.Agent(world, strategy, seed=1)
while not world.done:
    agent.step()
print(agent.measures())
