"""Tileworld's meta-level models. The code that builds or draws one is imported on use."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, cast

from bdi_pomdp.agents.protocols import StrategyLike
from bdi_pomdp.common.errors import InputError
from bdi_pomdp.common.files import PathLike
from bdi_pomdp.common.memory import require_memory
from bdi_pomdp.policies.age_table import AgeTable
from bdi_pomdp.policies.base import Description, Policy
from bdi_pomdp.policies.controller import Controller
from bdi_pomdp.policies.table import Table
from bdi_pomdp.worlds.meta_model import MetaModel, Situation, TableOperator
from bdi_pomdp.worlds.tileworld import abstraction, monitor
from bdi_pomdp.worlds.tileworld.age_aware import FollowAges
from bdi_pomdp.worlds.tileworld.monitor_report import describe_monitor
from bdi_pomdp.worlds.tileworld.strategies import FollowTable

if TYPE_CHECKING:
    from bdi_pomdp.models.pomdp import POMDP
    from bdi_pomdp.worlds.tileworld.world import Tileworld

MAX_GRID = 100
# `adaptive` has a table for each step of this ratio in its range, up to so many tables.
_PACE_RATIO, _MAX_PACES = 2**0.5, 16
_ANY_GRID = "choose a smaller grid, or use the age-aware model, which takes any grid"

_HOLES = ("grid", "gestation", "life", "dynamism")
_AGENT = ("planning_cost", "accessibility", "determinism", "sensing_cost")


class _GridModel(MetaModel):
    """A model whose policy fits one size of grid. It is known by its shape, whatever its record."""

    cached = True

    def grid_of(self, policy: Policy) -> int | None:
        return abstraction.grid_of(policy.space) if isinstance(policy, Table) else None

    def recognises(self, policy: Policy) -> bool:
        return self.grid_of(policy) is not None

    def check(self, world: "Tileworld", vectors: int = 1) -> None:
        if (grid := world.settings.grid) > MAX_GRID:
            cause = f"grid {grid} is over the limit of {MAX_GRID} for the {self.name} model"
            raise InputError(cause, remedies=[_ANY_GRID])

    def note(self, world: "Tileworld") -> str:
        if not world.settings.noise:
            return ""
        return f"the {self.name} model takes every look as true; the monitor model allows for noise"

    def _require_grid(self, policy: Policy, world: "Tileworld") -> None:
        if (grid := self.grid_of(policy)) != world.settings.grid:
            raise InputError(
                f"the policy was made for grid {grid}, not {world.settings.grid}; "
                f"use grid {grid}, or compile it again"
            )


class _CellTable(_GridModel):
    """A model over ⟨closest hole, agent, intention⟩."""

    implicit = True

    def check(self, world: "Tileworld", vectors: int = 1) -> None:
        grid = world.settings.grid
        parts, cells, closest = abstraction.state_space(grid).shape
        # A row holds the values, a byte and a bit for each choice, and sums by distance.
        row = closest * (8 * vectors + 1.125) + 8 * (grid + 4)
        require_memory(
            parts * cells * row + 32 * cells**2,
            f"the {self.name} model for grid {grid}",
            _ANY_GRID,
        )
        super().check(world)

    def follow(self, policy: Policy, world: "Tileworld") -> StrategyLike:
        self._require_grid(policy, world)
        return FollowTable(cast(Table, policy))

    def account(
        self, policy: Policy, situation: Situation | None, output: PathLike | None
    ) -> Description:
        from bdi_pomdp.worlds.tileworld.table_report import account

        return account(cast(Table, policy), cast(int, self.grid_of(policy)), situation, output)


class CostAware(_CellTable):
    name, agent_name, reads = "cost-aware", "compiled", (*_HOLES, *_AGENT)
    fallback = "age-aware"

    def build(self, world: "Tileworld", discount: float, threads: int | None) -> TableOperator:
        from bdi_pomdp.worlds.tileworld.cost_aware_model import CostAwareModel

        return CostAwareModel(world.settings, discount, threads=threads)


class Paper(_CellTable):
    # Its table is the same at any discount, and a low one is solved soonest.
    name, reads, discount = "paper", ("grid",), 0.5

    def build(self, world: "Tileworld", discount: float, threads: int | None) -> TableOperator:
        from bdi_pomdp.worlds.tileworld.paper_model import PaperModel

        return PaperModel(world.settings.grid, discount, threads=threads)


class NoisyLooks(_GridModel):
    name, reads, tolerance = "monitor", (*_HOLES, *_AGENT, "noise"), 2e-2

    def grid_of(self, policy: Policy) -> int | None:
        return monitor.grid_of(policy) if isinstance(policy, Controller) else None

    def build(self, world: "Tileworld", discount: float, threads: int | None) -> "POMDP":
        from bdi_pomdp.worlds.tileworld.monitor_model import monitor_model

        return monitor_model(world.settings, discount)

    def follow(self, policy: Policy, world: "Tileworld") -> StrategyLike:
        self._require_grid(policy, world)
        return monitor.Monitor(cast(Controller, policy))

    def note(self, world: "Tileworld") -> str:
        return ""

    def explain(self, policy: Policy) -> str:
        return "\n".join(describe_monitor(cast(Controller, policy)))


class AgeAware(_GridModel):
    """Its discount is for one round of work, which lasts from a few steps to thousands."""

    name, reads = "age-aware", (*_HOLES, *_AGENT)
    implicit, solver, discount, tolerance = True, "modified-policy-iteration", 0.8, 1e-4

    def grid_of(self, policy: Policy) -> int | None:
        return policy.grid if isinstance(policy, AgeTable) else None

    def check(self, world: "Tileworld", vectors: int = 1) -> None:
        return

    def dynamisms(self, world: "Tileworld") -> Sequence[int]:
        return [world.settings.dynamism]

    def build(self, world: "Tileworld", discount: float, threads: int | None) -> TableOperator:
        from bdi_pomdp.worlds.tileworld.age_aware_model import AgeAwareModel

        return AgeAwareModel(world.settings, self.dynamisms(world), discount)

    def follow(self, policy: Policy, world: "Tileworld") -> StrategyLike:
        self._require_grid(policy, world)
        costs = world.settings.planning_cost, world.settings.sensing_cost
        return FollowAges(cast(AgeTable, policy), world.settings.sight, costs)

    def account(
        self, policy: Policy, situation: Situation | None, output: PathLike | None
    ) -> Description:
        from bdi_pomdp.worlds.tileworld.age_aware_report import account

        return account(cast(AgeTable, policy), situation, output)


class Adaptive(AgeAware):
    name, reads = "adaptive", ("grid", "gestation", "life", "dynamism_range", *_AGENT)

    def dynamisms(self, world: "Tileworld") -> Sequence[int]:
        low, high = world.settings.dynamism_range
        gaps = min(math.ceil(math.log(high / low, _PACE_RATIO) - 1e-9), _MAX_PACES - 1)
        return sorted({round(low * (high / low) ** (k / max(gaps, 1))) for k in range(gaps + 1)})


META_MODELS = (CostAware(), AgeAware(), Adaptive(), Paper(), NoisyLooks())
