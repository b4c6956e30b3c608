"""The first and last steps that the point-based solvers share."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from bdi_pomdp.solvers.clock import Stopped
from bdi_pomdp.solvers.pomdp.arrays import Floats
from bdi_pomdp.solvers.pomdp.beliefs import BeliefGraph, new_graph
from bdi_pomdp.solvers.pomdp.blocks import BlockModel, block_sizes
from bdi_pomdp.solvers.pomdp.controllers import (
    VectorSet,
    machine_vectors,
    masked_vectors,
    minimised,
)
from bdi_pomdp.solvers.pomdp.evaluation import start_value, sweep_work
from bdi_pomdp.solvers.pomdp.flat_model import FlatPOMDP, flatten, value_range
from bdi_pomdp.solvers.pomdp.partitioning import split
from bdi_pomdp.solvers.pomdp.plans import Plans
from bdi_pomdp.solvers.pomdp.progress import POMDPClock
from bdi_pomdp.solvers.pomdp.raw_solution import POMDPRequest, RawSolution
from bdi_pomdp.solvers.pomdp.relaxations import (
    Relaxation,
    blind_solution,
    blind_values,
    value_at_start,
)
from bdi_pomdp.solvers.pomdp.shrinking import shrink

# Policies of up to this many numbers, and this much work to back up, are quick to shrink.
_SMALL, _QUICK = 2 * 10**5, 5 * 10**7


class SearchSpace(NamedTuple):
    """A model in both forms, with its first bounds.

    `blind[action][state]` bounds the value from below, and `guide[state][action]` from above.
    """

    flat: FlatPOMDP
    model: BlockModel
    blind: Floats
    guide: Floats
    tolerance: float

    @property
    def slack(self) -> float:
        """An error that may be made at every step without keeping the gap from the tolerance."""
        return 0.05 * self.tolerance / self.flat.effective_horizon

    def new_graph(self) -> BeliefGraph:
        """A graph that drops the entries of a belief which cannot add up to the slack."""
        floor, ceiling = value_range(self.flat)
        harmless = self.slack / max(ceiling - floor, self.tolerance)
        return new_graph(self.model, harmless / block_sizes(self.model).max())


class SearchResult(NamedTuple):
    """The plans from the best at the start, and the upper bound. `tidy` allows shrinking them."""

    plans: Plans
    upper: float
    iterations: int
    stopped: str | None
    tidy: bool


def solve_by_points(
    request: POMDPRequest,
    clock: POMDPClock,
    relaxation: Relaxation,
    search: Callable[[SearchSpace, POMDPRequest, POMDPClock], SearchResult],
) -> RawSolution:
    """Bound the value by blind policies and a relaxation, split the model, and search."""
    flat, precision = flatten(request.model, request.horizon, clock), request.tolerance / 10
    blind = blind_values(flat, precision, clock)
    guide = relaxation(flat, precision, clock, blind)
    try:
        clock.spend(0)
        model = split(flat, clock)
        clock.spend(len(model.states))
    except Stopped as stop:
        return blind_solution(flat, blind, value_at_start(flat, guide), str(stop))
    space = SearchSpace(flat, model, blind, guide, request.tolerance)
    plans, upper, iterations, stopped, tidy = search(space, request, clock)
    if tidy and len(plans.values) <= _SMALL and sweep_work(model, plans) <= _QUICK:
        with suppress(Stopped):
            lower = start_value(model, plans)
            rounding = 1e-11 * abs(lower)
            plans = shrink(
                model, plans, lower - rounding, max((upper - lower) / 10, rounding), clock
            )
            if not flat.horizon and len(plans.records) * len(flat.start) <= _SMALL:
                # So few vectors can each hold a value for every state.
                machine = minimised(model, plans)
                vectors = machine_vectors(flat, machine, clock)
                lower = float((vectors * flat.start).sum(axis=1).max())
                policy = VectorSet(vectors, machine.actions)
                return RawSolution(lower, upper, iterations, stopped, policy, (model, plans))
    policy = masked_vectors(flat, model, plans, blind)
    return RawSolution(
        start_value(model, plans), upper, iterations, stopped, policy, (model, plans)
    )
