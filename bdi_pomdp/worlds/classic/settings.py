"""The classic Tileworld's settings. Holes come and go as they do in the simplified one."""

from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.common.settings import Settings, Span

MAX_CAPACITY = 100
MAX_ARRIVALS = 10**8


class ClassicSettings(Settings):
    grid: int = Field(20, ge=3, le=500, description="Side of the square.")
    ticks: int = Field(15_000, ge=1, le=10**9, description="Length of a trial, in world ticks.")
    dynamism: int = Field(10, ge=1, le=10**6, description="World ticks per agent step.")
    gestation: Span = Field((60, 240), description="Ticks between one hole and the next.")
    life: Span = Field((240, 960), description="Ticks that a hole lasts.")
    capacity: Span = Field((1, 3), description="Tiles that fill a hole.")
    score: Span = Field((1, 100), description="A new hole's worth.")
    decay: float = Field(0.0, ge=0, le=1e9, description="Worth that a hole loses in a tick.")
    tile_density: float = Field(0.1, ge=0, le=1, description="Share of cells with a tile.")
    tile_life: Span = Field((600, 2400), description="Ticks that a tile lasts.")
    obstacle_density: float = Field(0.1, ge=0, le=1, description="Share of cells with an obstacle.")
    obstacle_life: Span = Field((1200, 4800), description="Ticks that an obstacle lasts.")
    deliberator: Literal["likely-value", "highest-score"] = Field(
        "likely-value", description="How a hole is chosen: likely-value or highest-score."
    )
    reasoning: Literal["before", "during"] = Field(
        "before", description="Whether the agent reasons before it acts, or during its moves."
    )
    planning_cost: int = Field(2, ge=0, le=10**6, description="Steps that a deliberation takes.")
    search_cost: float = Field(
        0.0, ge=0, le=10**6, description="Further steps for each 1,000 cells that it searches."
    )

    @field_validator("deliberator", "reasoning", mode="before")
    @classmethod
    def _fold(cls, name: object) -> object:
        return name.strip().casefold().replace("_", "-") if isinstance(name, str) else name

    @model_validator(mode="after")
    def _limit(self) -> Self:
        if self.capacity[1] > MAX_CAPACITY:
            raise InputError(
                f"capacity should be at most {MAX_CAPACITY}, not {self.capacity[1]}",
                setting="capacity",
            )
        if (taken := self.tile_density + self.obstacle_density) > 0.9 + 1e-9:
            raise InputError(
                f"tile_density and obstacle_density should add up to at most 0.9, not {taken:g}",
                setting="tile_density",
            )
        rate = self.tile_rate + self.obstacle_rate + 2 / sum(self.gestation)
        if rate * self.ticks > MAX_ARRIVALS:
            raise InputError(
                f"about {rate * self.ticks:,.0f} objects would appear in a trial, over the limit "
                f"of {MAX_ARRIVALS:,}; lower ticks, or lengthen tile_life and obstacle_life",
                setting="ticks",
            )
        return self

    @property
    def tile_rate(self) -> float:
        """Tiles that appear in a tick: by Little's law, their number over their mean life."""
        return self.tile_density * self.grid**2 * 2 / sum(self.tile_life)

    @property
    def obstacle_rate(self) -> float:
        return self.obstacle_density * self.grid**2 * 2 / sum(self.obstacle_life)
