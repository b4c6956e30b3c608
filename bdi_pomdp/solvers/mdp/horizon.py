"""A finite horizon, by backward induction."""

import math

import numpy as np

from bdi_pomdp.common.memory import require_memory
from bdi_pomdp.models.mdp import MDP
from bdi_pomdp.models.operator import Choices, Values
from bdi_pomdp.solvers.mdp.context import Bounded, SolveContext
from bdi_pomdp.solvers.mdp.explicit import ExplicitOperator


def solve_horizon(
    model: MDP, horizon: int, values: Values, context: SolveContext
) -> tuple[Bounded, Choices]:
    """The first step's values, given those after the last, and the actions as [step][state].

    The only error is rounding. If a limit stops the induction, the steps not reached repeat the
    earliest that was, and nothing is proven.
    """
    actions = model.pair_actions.astype(np.min_scalar_type(-model.n_actions))
    what = f"a policy for each of {horizon:,} steps"
    require_memory(horizon * model.n_states * actions.itemsize, what, "shorten the horizon")
    schedule = np.empty((horizon, model.n_states), actions.dtype)
    operator, earlier = ExplicitOperator(model.pairs, context), np.empty_like(values)
    bound = 0.0
    for step in reversed(range(horizon)):
        bound = bound * operator.discounts[1] + operator.rounding(values)
        operator.backup(values, earlier)
        values, earlier = earlier, values
        schedule[step] = actions[operator.policy[: model.n_states]]
        context.count(math.inf if step else bound)
        if step and context.exhausted:
            schedule[:step], bound = schedule[step], math.inf
            break
    return Bounded(values, bound, operator.policy), schedule
