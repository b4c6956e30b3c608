"""The first and last steps that the point-based solvers share."""

from typing import NamedTuple

from bdi_pomdp.solvers.pomdp.arrays import Floats
from bdi_pomdp.solvers.pomdp.beliefs import BeliefGraph, new_graph
from bdi_pomdp.solvers.pomdp.blocks import BlockModel, block_sizes, split
from bdi_pomdp.solvers.pomdp.clock import Clock
from bdi_pomdp.solvers.pomdp.controllers import (
    VectorSet,
    machine_vectors,
    masked_vectors,
    minimised,
)
from bdi_pomdp.solvers.pomdp.evaluation import start_value
from bdi_pomdp.solvers.pomdp.flat_model import FlatPOMDP, flatten, value_range
from bdi_pomdp.solvers.pomdp.plans import Plans
from bdi_pomdp.solvers.pomdp.raw_solution import POMDPRequest
from bdi_pomdp.solvers.pomdp.relaxations import Relaxation, blind_values
from bdi_pomdp.solvers.pomdp.shrinking import shrink

# Policies of up to this many numbers are shrunk, which then takes a fraction of a second.
_SMALL = 2 * 10**5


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

    def policy(self, plans: Plans, upper: float, tidy: bool) -> tuple[float, VectorSet, Plans]:
        """The plans' value at the start, their vectors, and the plans that are left.

        To `tidy` is to leave few vectors, each on every state, at no loss beyond rounding.
        """
        flat, model = self.flat, self.model
        if tidy and len(plans.values) <= _SMALL:
            lower = start_value(model, plans)
            rounding = 1e-11 * abs(lower)
            plans = shrink(model, plans, lower - rounding, max((upper - lower) / 10, rounding))
            if not flat.horizon and len(plans.records) * len(flat.start) <= _SMALL:
                machine = minimised(model, plans)
                vectors = machine_vectors(flat, machine)
                lower = float((vectors * flat.start).sum(axis=1).max())
                return lower, VectorSet(vectors, machine.actions), plans
        return start_value(model, plans), masked_vectors(flat, model, plans, self.blind), plans


def set_up(request: POMDPRequest, clock: Clock, relaxation: Relaxation) -> SearchSpace:
    """Split the model into blocks, and bound it by blind policies and by a relaxation."""
    flat, precision = flatten(request.model, request.horizon), request.tolerance / 10
    model, blind = split(flat), blind_values(flat, precision, clock)
    return SearchSpace(flat, model, blind, relaxation(flat, precision, clock), request.tolerance)
