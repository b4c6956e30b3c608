"""The city's settings and missions.

The driver's clock counts seconds, and a step is ten of them. The city's clock counts ticks, of
which `dynamism` pass in a step: at 10, a tick is a second.
"""

import os
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, WrapSerializer, WrapValidator, model_validator

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.common.settings import Settings, Span

STEP_SECONDS = 10
MAX_OPEN_JOBS = 1_000


class Mission(NamedTuple):
    gestation: tuple[int, int]
    life: tuple[int, int]
    stop_seconds: float
    """The time that loading or unloading takes."""
    passengers: bool = False
    """A passenger rides alone, and is brought to the destination however late it gets."""
    due_at_pick_up: bool = False
    emergency: bool = False
    """Every job ends at the hospital, and red lights are passed."""


MISSIONS = {
    "delivery": Mission((240, 720), (900, 2700), 60),
    "taxi": Mission((180, 720), (300, 900), 20, passengers=True, due_at_pick_up=True),
    "ambulance": Mission((300, 1500), (720, 1500), 120, passengers=True, emergency=True),
}

# A span may be "usual": the mission's own. It is recorded so, and so holds across a sweep of them.
USUAL = 0, 0
JobSpan = Annotated[
    Span,
    WrapValidator(lambda value, read: USUAL if value in ("usual", USUAL) else read(value)),
    WrapSerializer(lambda ends, write: "usual" if ends == USUAL else write(ends)),
]


class CitySettings(Settings):
    mission: Literal["delivery", "taxi", "ambulance"] = Field(
        "delivery", description="delivery, taxi or ambulance."
    )
    map: str = Field("grid", description="A GraphML file of roads, or grid to generate them.")
    grid: int = Field(15, ge=2, le=500, description="Junctions along a side of the generated map.")
    ticks: int = Field(14_400, ge=1, le=10**8, description="Length of a trial, in world ticks.")
    dynamism: float = Field(
        10, ge=0.1, le=10**4, description="World ticks per step of 10 seconds; 10 is real time."
    )
    planning_cost: float = Field(
        1, ge=0, le=10**6, description="Steps of 10 seconds that a deliberation takes."
    )
    gestation: JobSpan = Field(USUAL, description="Ticks between one job and the next.")
    life: JobSpan = Field(USUAL, description="Ticks from a job's offer to its deadline.")
    closures: float = Field(2, ge=0, le=100, description="Closed streets per 100 junctions.")
    closure_life: Span = Field((600, 3600), description="Ticks that a closure lasts.")
    jams: float = Field(2, ge=0, le=100, description="Traffic jams per 100 junctions.")
    jam_life: Span = Field((300, 1200), description="Ticks that a jam lasts.")
    slowdown: float = Field(3, ge=1, le=100, description="Times longer that a jammed road takes.")
    signal_period: float = Field(
        60, ge=0, le=3600, description="Seconds from one green to the next; 0 turns signals off."
    )
    pedestrians: float = Field(
        0.1, ge=0, le=1, description="Chance that someone is crossing at a junction."
    )
    sight: int = Field(1, ge=0, le=10, description="Roads ahead that the driver sees, every way.")
    report_delay: float = Field(
        120, ge=0, le=10**9, description="Seconds before a closure or a jam is reported."
    )

    @model_validator(mode="before")
    @classmethod
    def _tidy(cls, given: dict[str, object]) -> dict[str, object]:
        given = dict(given)
        if isinstance(path := given.get("map"), os.PathLike):
            given["map"] = os.fspath(path)
        if isinstance(mission := given.get("mission"), str):
            given["mission"] = mission.strip().casefold()
        return given

    @model_validator(mode="after")
    def _limit_jobs(self) -> Self:
        most = min(self.work.life[1], self.ticks) // self.work.gestation[0] + 1
        if most > MAX_OPEN_JOBS:
            raise InputError(
                f"life and gestation allow {most:,} jobs at once, over the limit of "
                f"{MAX_OPEN_JOBS:,}; shorten life or lengthen gestation",
                setting="life",
            )
        return self

    @property
    def work(self) -> Mission:
        """The mission, with any gestation and life that were given in place of its own."""
        return self._with_spans(MISSIONS[self.mission])

    def _with_spans(self, usual: Mission) -> Mission:
        gestation = usual.gestation if self.gestation == USUAL else self.gestation
        return usual._replace(
            gestation=gestation, life=usual.life if self.life == USUAL else self.life
        )

    @property
    def tick_seconds(self) -> float:
        """How long a tick lasts on the driver's clock."""
        return STEP_SECONDS / self.dynamism
