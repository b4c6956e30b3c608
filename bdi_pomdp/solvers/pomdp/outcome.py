"""What a solver hands back, before it is put in the model's own names and sense."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bdi_pomdp.policies.alpha_vectors import Masked
from bdi_pomdp.solvers.pomdp.controllers import machine_vectors, masked_vectors, minimised
from bdi_pomdp.solvers.pomdp.evaluation import start_value
from bdi_pomdp.solvers.pomdp.layout import Layout
from bdi_pomdp.solvers.pomdp.plans import Plans
from bdi_pomdp.solvers.pomdp.problem import Array, Floats, Problem
from bdi_pomdp.solvers.pomdp.shrinking import shrink

# Policies of up to this many numbers are tidied, which then takes a fraction of a second.
_SMALL = 2 * 10**5


class Outcome(NamedTuple):
    """Bounds on reward, vectors with their actions and steps left, and the plans behind them."""

    lower: float
    upper: float
    iterations: int
    stopped: str | None
    vectors: Floats | Masked
    actions: Array
    steps_left: Array
    plans: Callable[[], tuple[Problem, Layout, Plans]] | None


def from_plans(
    problem: Problem,
    layout: Layout,
    plans: Plans,
    blind: Floats,
    upper: float,
    iterations: int,
    stopped: str | None,
    tidy: bool,
) -> Outcome:
    """The outcome whose policy is these plans. Tidying leaves few vectors, each on every state."""
    lower, tidy = start_value(problem, layout, plans), tidy and len(plans.values) <= _SMALL
    if tidy:
        rounding = 1e-11 * abs(lower)
        plans = shrink(
            problem, layout, plans, lower - rounding, max((upper - lower) / 10, rounding)
        )
        lower = start_value(problem, layout, plans)
    vectors: Floats | Masked
    if tidy and not problem.horizon and len(plans.records) * len(problem.start) <= _SMALL:
        machine = minimised(problem, layout, plans)
        vectors, actions = machine_vectors(problem, machine), machine.actions
        lower, steps_left = (
            float((vectors * problem.start).sum(axis=1).max()),
            np.ones_like(actions),
        )
    else:
        vectors, actions, steps_left = masked_vectors(problem, layout, plans, blind)
    return Outcome(
        lower,
        upper,
        iterations,
        stopped,
        vectors,
        actions,
        steps_left,
        lambda: (problem, layout, plans),
    )
