"""Solve a POMDP file, check the answer by simulation, and run its controller."""

from pathlib import Path

import numpy as np

import bdi_pomdp as bp

model = bp.read_model(Path(__file__).parent.parent / "models" / "replan.pomdp")
solution = bp.solve(model)
print(f"The optimal value is from {solution.lower:.4f} to {solution.upper:.4f}.")

controller = solution.controller()
returns = model.simulate(controller, trials=10_000, seed=0)
margin = 2 * returns.std() / len(returns) ** 0.5
print(f"A controller of {controller.nodes} nodes has the exact value {controller.value:.4f}.")
print(f"In simulation it earns {returns.mean():.2f} ± {margin:.2f}.\n")

# At run time there is no belief to update: each step is one look-up.
generator = np.random.default_rng(1)
state, node = "good", controller.start
for _ in range(12):
    action = controller.action(node)
    state, observation, reward = model.sample(state, action, generator)
    print(f"{action:<10}  reward {reward:4}  sees {observation:<5}  (the plan is {state})")
    node = controller.step(node, observation)
