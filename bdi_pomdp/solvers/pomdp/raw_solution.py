"""What a POMDP solver is given and what it returns: always as rewards, and without names."""

from typing import NamedTuple

from bdi_pomdp.models.pomdp import POMDP
from bdi_pomdp.solvers.pomdp.blocks import BlockModel
from bdi_pomdp.solvers.pomdp.controllers import MooreMachine, ValuedMachine, VectorSet
from bdi_pomdp.solvers.pomdp.plans import Plans


class POMDPRequest(NamedTuple):
    """The checked arguments of `solve`. Every solver takes one, and a clock."""

    model: POMDP
    horizon: int | None
    tolerance: float
    threads: int = 1
    seed: int = 0


class RawSolution(NamedTuple):
    """Bounds on the value at the start, and a policy. `auto` names the `solver` that it chose.

    A controller is built from `plans`: plans with their model, or a machine.
    """

    lower: float
    upper: float
    iterations: int
    stopped: str | None
    policy: VectorSet
    plans: tuple[BlockModel, Plans] | MooreMachine | ValuedMachine | None
    solver: str = ""
