"""The settings of MICE, and the scenario's kinds as they are under them."""

import math
from collections import Counter
from dataclasses import replace

from pydantic import Field, field_serializer, field_validator

from bdi_pomdp.common.errors import Give, InputError, unknown
from bdi_pomdp.common.settings import Settings
from bdi_pomdp.worlds.grid import Grid
from bdi_pomdp.worlds.mice.kinds import (
    MAX_AGENTS,
    MAX_SIGHT,
    MAX_SPEED,
    MAX_STEPS,
    Kind,
    as_names,
)
from bdi_pomdp.worlds.mice.pursuit import Pursuit
from bdi_pomdp.worlds.mice.scenario import Scenario
from bdi_pomdp.worlds.mice.tileworld import TileRace
from bdi_pomdp.worlds.registry import import_object

SCENARIOS = {"pursuit": Pursuit, "tileworld": TileRace}
MAX_TURNS = 10**8
_OF_THE_TEAM = {"sight", "message_range", "message_delay"}
_OWN = "None keeps the scenario's own."


class MiceSettings(Settings):
    scenario: str | type = Field(
        "pursuit",
        description="pursuit, tileworld or module:Class.",
        json_schema_extra={"names_code": True},
    )
    grid: int = Field(20, ge=1, le=2000, description="Side of the square.")
    steps: int = Field(200, ge=1, le=MAX_STEPS, description="Length of a trial.")
    dynamism: float = Field(
        2, ge=0.001, le=1000, description="How fast all agents outside the team act and age."
    )
    planning_cost: int = Field(
        1, ge=0, le=MAX_STEPS, description="Steps that a deliberation takes."
    )
    population: float = Field(1, gt=0, le=MAX_AGENTS, description="Multiplies every kind's count.")
    team_size: int | None = Field(
        None, ge=1, le=MAX_AGENTS, description=f"Agents of each kind in the team. {_OWN}"
    )
    targets: int | None = Field(
        None, ge=1, le=MAX_AGENTS, description=f"Evaders or holes at the start. {_OWN}"
    )
    sight: int | None = Field(
        None, ge=0, le=MAX_SIGHT, description=f"How far the team senses, in cells. {_OWN}"
    )
    message_range: int | None = Field(
        None, ge=0, le=MAX_STEPS, description=f"How far its messages go, in cells. {_OWN}"
    )
    message_delay: float | None = Field(
        None, ge=0, le=MAX_STEPS, description=f"Steps that its messages take. {_OWN}"
    )

    @field_validator("scenario", mode="before")
    @classmethod
    def _fold(cls, given: object) -> object:
        if isinstance(given, str) and ":" not in given:
            return given.strip().casefold()
        return given

    @field_serializer("scenario")
    def _name(self, given: str | type) -> str:
        return given if isinstance(given, str) else f"{given.__module__}:{given.__qualname__}"

    def scenario_class(self) -> type[Scenario]:
        found: object = self.scenario
        if isinstance(found, str):
            if ":" not in found and found not in SCENARIOS:
                cause = unknown("scenario", found, [*SCENARIOS, "module:Class"])
                raise InputError(cause, setting="scenario")
            found = SCENARIOS.get(found) or import_object(found)
        if not (isinstance(found, type) and issubclass(found, Scenario)):
            cause = f"{self._name(self.scenario)} is no subclass of bdi_pomdp.worlds.mice.Scenario"
            raise InputError(cause, setting="scenario")
        return found

    def kinds_of(self, scenario: Scenario) -> list[Kind]:
        """The scenario's kinds with these settings applied, or a line on why they cannot be."""
        try:
            _check_scenario(scenario)
        except InputError as error:
            raise error.within(f"the scenario {type(scenario).__name__}") from None
        counts = {kind.name: self._count(kind, scenario) for kind in scenario.kinds}
        self._check_room(counts)
        kinds = [self._adjusted(kind, counts[kind.name], scenario) for kind in scenario.kinds]
        self._check_cells(kinds)
        turns = self.steps * sum(kind.count * max(kind.speed, bool(kind.life)) for kind in kinds)
        if turns > MAX_TURNS:
            raise InputError(
                f"agents would take {turns:,.0f} turns in a trial, over the limit of "
                f"{MAX_TURNS:,}; use fewer agents or steps",
                setting="steps",
            )
        return kinds

    def _count(self, kind: Kind, scenario: Scenario) -> int:
        if self.team_size and kind.name in as_names(scenario.team):
            return self.team_size
        if self.targets and kind.name == scenario.target:
            return self.targets
        return max(round(kind.count * self.population), min(kind.count, 1))

    def _adjusted(self, kind: Kind, count: int, scenario: Scenario) -> Kind:
        if kind.name in as_names(scenario.team):
            given = self.model_dump(include=_OF_THE_TEAM, exclude_none=True)
            return replace(kind, count=count, **given)
        if (speed := kind.speed * self.dynamism) > MAX_SPEED:
            raise InputError(
                f"at dynamism {self.dynamism:g} the kind {kind.name!r} would act {speed:g} times "
                f"a step, over the limit of {MAX_SPEED}",
                setting="dynamism",
            )
        return replace(kind, count=count, speed=speed)

    def _check_room(self, counts: dict[str, int]) -> None:
        total = sum(counts.values())
        if total > MAX_AGENTS:
            raise InputError(f"{total:,} agents are over the limit of {MAX_AGENTS:,}")
        if total > self.grid**2:
            listed = ", ".join(f"{count:,} {name}" for name, count in counts.items())
            raise InputError(
                f"{total:,} agents ({listed}) do not fit on {self.grid**2:,} cells",
                setting="grid",
                remedies=[Give("grid", math.isqrt(total - 1) + 1, "or more"), "use fewer agents"],
            )

    def _check_cells(self, kinds: list[Kind]) -> None:
        for cell, times in Counter(cell for kind in kinds for cell in kind.cells).items():
            if times > 1 or not Grid(self.grid, self.grid).holds(cell):
                fault = f"is given {times} times" if times > 1 else f"is off a grid of {self.grid}"
                raise InputError(f"the starting cell {cell} {fault}", setting="grid")


def _check_scenario(scenario: Scenario) -> None:
    for member in ("kinds", "team", "target"):
        if not getattr(scenario, member, None):
            raise InputError(f"it needs `{member}`")
    if type(scenario).interact is Scenario.interact:
        raise InputError("it needs a method `interact(self, board)`, which gives the reward")
    listed = scenario.kinds
    if not (isinstance(listed, list | tuple) and all(isinstance(each, Kind) for each in listed)):
        raise InputError("`kinds` should be a list or tuple of Kind")
    kinds, team = {kind.name: kind for kind in listed}, as_names(scenario.team)
    for name, times in Counter(kind.name for kind in listed).items():
        if times > 1:
            raise InputError(f"the kind {name!r} is defined {times} times")
    carried = [name for kind in listed for name in kind.carries]
    named = [name for kind in listed for name in (*kind.blocks, *(kind.senses or ()))]
    for name in (*team, scenario.target, *carried, *named):
        if name not in kinds:
            raise InputError(unknown("kind", name, kinds))
    for name in carried:
        if kinds[name].fixed:
            raise InputError(f"the kind {name!r} is fixed, so it cannot be carried")
    for name in team:
        if not (kinds[name].speed and kinds[name].count) or kinds[name].life:
            raise InputError(f"the team's kind {name!r} needs a speed and a count, and no life")
