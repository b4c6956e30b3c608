"""Phoenix's settings.

The agents' clock counts steps of five minutes. Fire and weather run on the world's clock, which
is `dynamism` times as fast. The length of a trial and the minutes of a script are the world's.
"""

import os
import warnings
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field, InstanceOf, PlainSerializer, model_validator

from bdi_pomdp.common.errors import InputError, Note
from bdi_pomdp.common.settings import Settings
from bdi_pomdp.worlds.phoenix.layers import MAX_SIDE, Layers, checked_layers

STEP_MINUTES = 5
GENERATED = "generated"

# Arrays are recorded by their digest.
Map = Annotated[
    str | InstanceOf[Layers],
    PlainSerializer(lambda map: map if isinstance(map, str) else f"arrays {map.digest}"),
]
Script = str | dict[Any, Any] | None


class PhoenixSettings(Settings):
    map: Map = Field(GENERATED, description="An .npz file of layers, or generated.")
    grid: int = Field(64, ge=2, le=MAX_SIDE, description="Cells along a generated map's side.")
    map_seed: int = Field(0, ge=0, le=2**32, description="Which map is generated.")
    cell_size: float = Field(100, ge=10, le=200, description="Metres along a cell's side.")
    script: Script = Field(None, description="A CSV file of changes of weather, and ignitions.")
    hours: float = Field(10, gt=0, le=1000, description="Length of a trial, on the world's clock.")
    dynamism: float = Field(
        1, ge=0.05, le=100, description="How fast fire and weather run; 1 is real time."
    )
    planning_cost: float = Field(
        1, ge=0, le=10**4, description="Steps of 5 minutes that the boss takes to deliberate."
    )
    fires: int = Field(2, ge=1, le=1000, description="Fires that start in a trial.")
    wind_speed: float = Field(15, ge=0, le=100, description="The mean wind, in km/h.")
    wind_period: float = Field(90, ge=1, le=10**9, description="Mean minutes between wind shifts.")
    wind_shift: float = Field(
        40, ge=0, le=180, description="Standard deviation of a shift, in degrees."
    )
    moisture: float = Field(8, ge=0, le=100, description="Moisture of the fuel, in percent.")
    bulldozers: int = Field(4, ge=0, le=1000, description="Bulldozers under the boss.")
    sight: float = Field(200, ge=0, le=1000, description="Metres that a bulldozer sees.")
    fuel_hours: float = Field(6, gt=0, le=10**6, description="Hours of work in a full tank.")
    watchtowers: int = Field(4, ge=0, le=1000, description="Watchtowers, on high ground.")
    tower_sight: float = Field(3000, ge=0, le=10**6, description="Metres that a watchtower sees.")
    report_delay: float = Field(
        10, ge=0, le=10**6, description="Minutes before a watchtower's report reaches the boss."
    )
    building_value: float = Field(
        10, ge=0, le=10**4, description="Hectares that a building is worth."
    )

    @model_validator(mode="before")
    @classmethod
    def _tidy(cls, given: dict[str, object]) -> dict[str, object]:
        """Checked here, since a complaint about a field would quote its whole value."""
        given = {k: os.fspath(v) if isinstance(v, os.PathLike) else v for k, v in given.items()}
        if isinstance(map := given.get("map", GENERATED), Mapping):
            try:
                given["map"] = checked_layers(map)
            except InputError as error:
                raise InputError(f"the map {error}", setting="map") from None
        elif not isinstance(map, str | Layers):
            wanted = "an .npz file, or a dict of arrays such as {'cover': ...}"
            raise InputError(f"map should be {wanted}", setting="map")
        if not isinstance(given.get("script"), str | Mapping | None):
            wanted = "a CSV file, or a dict by minute such as {0: {'x': 5, 'y': 9}}"
            raise InputError(f"script should be {wanted}", setting="script")
        return given

    @property
    def tank(self) -> float:
        """The steps of work in a full tank."""
        return self.fuel_hours * 60 / STEP_MINUTES

    def note_unused(self, names: tuple[str, ...], reason: str) -> None:
        """Say so if one of these settings was changed in vain."""
        for name in names:
            if getattr(self, name) != type(self).model_fields[name].default:
                warnings.warn(f"{name} has no effect, since {reason}", Note, stacklevel=2)
