"""Put a compiled policy into an agent loop of your own."""

from pathlib import Path

import bdi_pomdp as bp

folder = Path(__file__).parents[1] / "compiled_policies"
policy = bp.load_policy(folder / "age-aware-dynamism20-cost4.npz")


def strategy(beliefs, intention):
    """Anything that knows these three cells can ask the table. The ages are optional."""
    goal = intention.goal if intention.plan else None
    closest = beliefs.closest(goal)
    return policy.reconsider(
        closest=closest,
        agent=beliefs.agent,
        intention=goal,
        closest_age=beliefs.age_at(closest),
        intention_age=beliefs.age_at(goal),
    )


world = bp.Tileworld(dynamism=20, planning_cost=4)
agent = bp.Agent(world, strategy, seed=1)
while not world.done:
    agent.step()
print(agent.measures())
