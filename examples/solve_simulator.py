"""Solve a problem that is given only as a step function, and see what the policy really earns.

A robot in a corridor must stop at the dock. Its wheels slip, and it feels only the walls.
"""

import bdi_pomdp as bp

LENGTH, DOCK = 6, 3


def step(place, action, rng):
    """Returns the next state, the observation, the reward, and whether the episode is over."""
    if action == "stop":
        return place, "nothing", 10 if place == DOCK else -10, True
    if rng.random() < 0.1:
        return place, "nothing", -0.1, False
    aim = place + (1 if action == "right" else -1)
    if 0 <= aim < LENGTH:
        return aim, "nothing", -0.1, False
    return place, "bump", -0.1, False


model = bp.POMDP.from_simulator(step, range(LENGTH), ["left", "right", "stop"], discount=0.95)
print(model)
solution = bp.solve(model, tolerance=0.01)
print(f"The estimate is worth {solution.lower:.2f} to {solution.upper:.2f}.")
print("Its policy earns", model.evaluate_in_simulator(solution))
