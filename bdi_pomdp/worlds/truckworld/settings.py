"""Truckworld's settings. A step is a minute, and a trial starts at six in the morning.

Orders, storms and bombs run on the world's clock, of which `dynamism` ticks pass in a minute.
"""

import json
import os
from collections.abc import Mapping

from pydantic import Field, model_validator

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.common.settings import Settings, Span

DAY = 24 * 60
DAWN, DUSK = 6, 20


class TruckworldSettings(Settings):
    map: str = Field("valley", description="A TOML file of places and roads, or valley for ours.")
    trucks: int = Field(1, ge=1, le=100, description="Trucks, which start at the first place.")
    minutes: int = Field(DAY, ge=1, le=10**6, description="Length of a trial.")
    dynamism: float = Field(
        1, ge=0.01, le=100, description="World ticks per minute; 1 is real time."
    )
    planning_cost: float = Field(2, ge=0, le=10**6, description="Minutes of a deliberation.")
    gestation: Span = Field((40, 120), description="Ticks between one order and the next.")
    life: Span = Field((180, 360), description="Ticks from an order to its deadline.")
    boxed: float = Field(0.2, ge=0, le=1, description="Chance that a crate is in a closed box.")
    storms: float = Field(0.5, ge=0, le=100, description="Storms per place in 1,440 ticks.")
    mud_life: float = Field(120, ge=0, le=10**6, description="Ticks that mud outlasts a storm.")
    sticking: float = Field(
        0.3, ge=0, le=1, description="Chance that a muddy road stops a truck without chains."
    )
    bombs: float = Field(0.5, ge=0, le=100, description="Lit bombs per place in 1,440 ticks.")
    tank: float = Field(100, gt=0, le=10**6, description="Litres in a full tank.")
    money: int = Field(20, ge=0, le=10**9, description="Coins that each truck starts with.")
    bay_capacity: int = Field(2, ge=1, le=1000, description="Objects that each bay holds.")
    camera_noise: float = Field(
        0.05, ge=0, le=1, description="Chance by day that the camera mistakes a colour or mud."
    )
    night_noise: float = Field(0.2, ge=0, le=1, description="The same chance by night.")
    sonar_noise: float = Field(
        0.05, ge=0, le=1, description="Chance that the sonar reports an object at an empty place."
    )
    scale_noise: float = Field(
        2, ge=0, le=10**6, description="Standard deviation of the scale, in kilograms."
    )
    xray_noise: float = Field(
        0.1, ge=0, le=1, description="Chance that the X-ray mistakes an object's kind."
    )
    radio_range: float = Field(
        30, ge=0, le=10**9, description="Kilometres by road that a radio carries; 0 for no radios."
    )

    @model_validator(mode="before")
    @classmethod
    def _map_as_text(cls, given: dict[str, object]) -> dict[str, object]:
        """A map given as Python values is kept as JSON, which results and policies can record."""
        if isinstance(map := given.get("map"), os.PathLike):
            return {**given, "map": os.fspath(map)}
        if isinstance(map, Mapping):
            return {**given, "map": json.dumps(map, default=_plain)}
        if not isinstance(given.get("map", ""), str):
            wanted = "a file, or a dict of places and roads"
            raise InputError(f"map should be {wanted}, not {map!r:.60}", setting="map")
        return given


def _plain(value: object) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, type) and hasattr(value, "kind"):
        return value.kind
    if hasattr(value, "tolist"):
        return value.tolist()
    cause = f"a map holds dicts, lists, text and numbers, not {value!r:.60}"
    raise InputError(cause, setting="map")


def hour_of(time: float) -> float:
    return (DAWN + time / 60) % 24


def is_night(time: float) -> bool:
    return not DAWN <= hour_of(time) < DUSK


def camera_noise_at(time: float, settings: TruckworldSettings) -> float:
    return settings.night_noise if is_night(time) else settings.camera_noise
