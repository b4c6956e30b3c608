"""Tileworld's settings. The defaults are those of table 1 in Schut et al. (2004)."""

import math
import re
from typing import Self

from pydantic import Field, field_validator, model_validator

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.common.settings import Settings, Span

MAX_LIVE_HOLES = 100_000
MAX_DYNAMISM = 10**6


class TileworldSettings(Settings):
    grid: int = Field(20, ge=2, le=1000, description="Side of the square.")
    ticks: int = Field(15_000, ge=1, le=10**9, description="Length of a trial, in world ticks.")
    gestation: Span = Field((60, 240), description="Ticks between one hole and the next.")
    life: Span = Field((240, 960), description="Ticks that a hole lasts.")
    score: float = Field(10.0, gt=0, le=1e9, description="A hole's worth.")
    dynamism: int = Field(20, ge=1, le=MAX_DYNAMISM, description="World ticks per agent step.")
    planning_cost: int = Field(2, ge=0, le=10**6, description="Steps that a deliberation takes.")
    accessibility: float = Field(1.0, ge=0, le=1, description="Sight, as a share of the side.")
    determinism: float = Field(1.0, ge=0, le=1, description="Chance that a move goes as meant.")
    noise: float = Field(0.0, ge=0, le=1, description="Chance that a hole is seen at a wrong cell.")
    sensing_cost: int = Field(0, ge=0, le=10**6, description="Steps that a look takes.")
    spell: int = Field(
        0,
        ge=0,
        le=10**9,
        description="Ticks between changes of the dynamism; 0 for none.",
        json_schema_extra={"added_later": True},
    )
    dynamism_range: Span = Field(
        (5, 80),
        description="What each spell draws from, and what `adaptive` is made for.",
        json_schema_extra={"added_later": True},
    )

    @field_validator("dynamism", mode="before")
    @classmethod
    def _refuse_range(cls, given: object) -> object:
        if isinstance(given, str) and re.fullmatch(r"\d+-\d+", given):
            raise ValueError("should be one number (a range goes in dynamism_range)")
        return given

    @field_validator("dynamism_range")
    @classmethod
    def _limit_range(cls, span: tuple[int, int]) -> tuple[int, int]:
        if span[1] > MAX_DYNAMISM:
            raise ValueError(f"should end at {MAX_DYNAMISM:,} or below")
        return span

    @model_validator(mode="after")
    def _limit_holes(self) -> Self:
        if self.most_holes > MAX_LIVE_HOLES:
            raise InputError(
                f"life and gestation allow {self.most_holes:,} holes at once, over the limit of "
                f"{MAX_LIVE_HOLES:,}; shorten life or lengthen gestation",
                setting="life",
            )
        return self

    @property
    def most_holes(self) -> int:
        """No more holes than this are ever live at once."""
        return min(self.life[1], self.ticks) // self.gestation[0] + 1

    @property
    def most_steps(self) -> int:
        """No trial has more steps than this."""
        slowest = min(self.dynamism, self.dynamism_range[0]) if self.spell else self.dynamism
        return -(-self.ticks // slowest)

    @property
    def headway(self) -> float:
        """The cells that a move gains, on average."""
        # A slip undoes a seventh of a move. A lost agent still arrives by chance.
        return max(self.determinism - (1 - self.determinism) / 7, 1 / self.grid)

    @property
    def sight(self) -> int:
        """How many cells away the agent sees."""
        # Without the nudge, 0.29 × 100 would round down to 28.
        return math.floor(self.accessibility * self.grid + 1e-9)

    @property
    def mean_gestation(self) -> float:
        return sum(self.gestation) / 2
