"""Solve pomdp-py's tiger problem, then let its POMCP plan in a model of ours.

Needs the extra: pip install ".[pomdp-py]"
"""

from pathlib import Path

import pomdp_py
from pomdp_py.problems.tiger.tiger_problem import TigerProblem

import bdi_pomdp as bp
from bdi_pomdp.interop.pomdp_py import from_agent, to_agent, to_environment, to_planner


def run(planner, agent, environment, steps):
    """The usual pomdp-py loop."""
    for _ in range(steps):
        action = planner.plan(agent)
        observation, reward = environment.execute(action, agent.observation_model)
        print(f"  {action!s:<10}  reward {reward:6.1f}  observation {observation}")
        agent.update_history(action, observation)
        planner.update(agent, action, observation)


problem = TigerProblem.create()
tiger = from_agent(problem.agent, discount=0.95)
solution = bp.solve(tiger)
print(f"Its tiger, worth {solution.lower:.2f}, under our controller:")
run(to_planner(tiger, solution.controller()), problem.agent, problem.env, steps=6)

model = bp.read_model(Path(__file__).parent.parent / "models" / "replan.pomdp")
agent = to_agent(model, particles=100)
pomcp = pomdp_py.POMCP(
    max_depth=8,
    num_sims=2000,
    discount_factor=model.discount,
    exploration_const=10,
    rollout_policy=agent.policy_model,
)
print("Our model under its POMCP:")
run(pomcp, agent, to_environment(model), steps=4)
