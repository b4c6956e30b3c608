"""Find the solver that suits a model of your own, and see that its answer was checked."""

import numpy as np

import bdi_pomdp as bp

# A machine wears through 200 levels. Run it for a falling return, or pay to replace it.
levels = 200
run = 0.9 * np.eye(levels) + 0.1 * np.eye(levels, k=1)
run[-1, -1] = 1
replace = np.zeros((levels, levels))
replace[:, 0] = 1
rewards = np.column_stack([np.linspace(1, 0, levels), np.full(levels, -20)])
machine = bp.MDP([run, replace], rewards, discount=0.999)

runs = bp.compare(
    models={"machine": machine, "stock": "inventory:100"},
    solvers=["auto", "value-iteration", "policy-iteration"],
    repeats=2,
)
print(runs[["model", "solver", "outcome", "seconds", "iterations", "error"]].to_string(index=False))
