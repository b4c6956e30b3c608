"""The NASA Tileworld's settings. The source gives no figures, so the defaults are ours."""

from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.common.settings import Settings, Span
from bdi_pomdp.worlds.grid import Cell
from bdi_pomdp.worlds.nasa.goals import PATTERNS, goal_cells, goal_text, unbuildable


class NasaSettings(Settings):
    grid: int = Field(10, ge=2, le=100, description="Side of the square.")
    tiles: int = Field(12, ge=1, le=2000, description="Tiles, scattered at the start.")
    goal: Annotated[str, BeforeValidator(goal_text)] = Field(
        "ring",
        description=f"Where tiles should lie: {', '.join(PATTERNS)}, a picture such as XX./.XX, "
        "or cells such as '2,3 2,4'.",
        json_schema_extra={"holds_cells": True},
    )
    steps: int = Field(2000, ge=1, le=10**6, description="Length of a trial.")
    dynamism: float = Field(10.0, ge=0, le=1000, description="Gusts in 100 steps, on average.")
    gust: Span = Field((1, 3), description="Cells that a gust blows a tile.")
    grasp_failure: float = Field(0.2, ge=0, le=1, description="Chance that a grasp misses.")
    move_failure: float = Field(0.05, ge=0, le=1, description="Chance that a move goes astray.")
    latency: int = Field(1, ge=0, le=1000, description="Steps that a command waits in the queue.")
    sensing_cost: int = Field(1, ge=0, le=1000, description="Steps that a look takes to run.")
    planning_cost: int = Field(2, ge=0, le=1000, description="Steps that a deliberation takes.")

    @model_validator(mode="after")
    def _require_buildable(self) -> Self:
        if (needed := len(self.pattern)) > self.tiles:
            raise unbuildable(f"it needs {needed:,} tiles, not {self.tiles:,}; raise tiles")
        if self.tiles > self.grid**2:
            raise InputError(
                f"{self.tiles:,} tiles do not fit on {self.grid**2:,} cells; "
                "lower tiles or raise grid",
                setting="tiles",
            )
        return self

    @property
    def pattern(self) -> tuple[Cell, ...]:
        """The cells of the goal."""
        return goal_cells(self.goal, self.grid)

    @property
    def look_steps(self) -> int:
        """A look waits in the queue as any command does, and the agent waits for its answer."""
        return self.latency + self.sensing_cost

    @property
    def wind_rate(self) -> float:
        """Gusts that strike one cell in a step: 2 of the 2 × grid rows and columns cross it."""
        return self.dynamism / 100 / self.grid
