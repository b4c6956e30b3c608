"""Compare a strategy of your own with the built-in ones, on the same seeds."""

from dataclasses import dataclass

import bdi_pomdp as bp


@dataclass
class Patient:
    """Gives up on a vanished target, unless the plan is nearly done anyway."""

    last_moves: int

    def reconsider(self, beliefs, intention):
        if not intention.plan:
            return True
        return len(intention.plan) > self.last_moves and not beliefs.has_hole_at(intention.goal)


summary = bp.evaluate(
    agents={"bold": "bold", "target-gone": "target-gone", "patient": Patient(last_moves=2)},
    dynamism=[20, 40],
    planning_cost=2,
    trials=50,
    summary=True,
)
columns = ["dynamism", "agent", "effectiveness", "difference", "difference_low", "difference_high"]
print(summary[columns].round(4).to_string(index=False))
print(summary.attrs["finding"])
