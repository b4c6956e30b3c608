"""The settings and missions of driving. Clocks, maps and incidents are those of the city."""

from typing import Annotated, Literal, Self

from pydantic import Field, WrapSerializer, WrapValidator, model_validator

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.common.settings import Span
from bdi_pomdp.worlds.city.settings import USUAL, CitySettings, Mission
from bdi_pomdp.worlds.driving.vehicle import Model

MAX_SECONDS = 10**6
LEAST_SIGNAL_PERIOD = 20
LEAST_ACCELERATION, LEAST_DECELERATION = 0.3, 3.0

NEVER = 10**9, 10**9
MISSIONS = {
    "delivery": Mission((60, 180), (300, 900), 20),
    "taxi": Mission((120, 420), (180, 480), 10, passengers=True, due_at_pick_up=True),
    "ambulance": Mission((180, 480), (360, 720), 30, passengers=True, emergency=True),
    "police": Mission((120, 360), (240, 480), 0, emergency=True),
    "joy-ride": Mission(NEVER, NEVER, 0),
}
MODELS = {
    "delivery": Model(mass=3000, height=2.5, torque=350, brakes=18_000),
    "taxi": Model(mass=1600, height=1.5, torque=250, brakes=12_000),
    "ambulance": Model(mass=4200, height=2.7, torque=500, brakes=26_000),
    "police": Model(mass=1900, height=1.5, torque=450, brakes=16_000),
    "joy-ride": Model(mass=1400, height=1.2, torque=500, brakes=13_000),
}

# As with the city's spans, "usual" is the mission's own, and so holds across a sweep of missions.
OrUsual = Annotated[
    float | None,
    WrapValidator(lambda value, read: None if value == "usual" else read(value)),
    WrapSerializer(lambda value, write: "usual" if value is None else write(value)),
]


class DrivingSettings(CitySettings):
    mission: Literal["delivery", "taxi", "ambulance", "police", "joy-ride"] = Field(  # type: ignore[assignment]
        "delivery", description="delivery, taxi, ambulance, police or joy-ride."
    )
    grid: int = Field(8, ge=2, le=500, description="Junctions along a side of the generated map.")
    ticks: int = Field(1800, ge=1, le=10**8, description="Length of a trial, in world ticks.")
    planning_cost: float = Field(
        0.5, ge=0, le=10**6, description="Steps of 10 seconds that a deliberation takes."
    )
    closures: float = Field(4, ge=0, le=100, description="Closed streets per 100 junctions.")
    closure_life: Span = Field((300, 900), description="Ticks that a closure lasts.")
    jams: float = Field(4, ge=0, le=100, description="Traffic jams per 100 junctions.")
    jam_life: Span = Field((120, 600), description="Ticks that a jam lasts.")
    slowdown: float = Field(3, ge=1, le=100, description="Times slower that cars go in a jam.")
    pedestrians: float = Field(
        0.1, ge=0, le=1, description="Chance that someone comes to a crossing in 10 seconds."
    )
    report_delay: float = Field(
        60, ge=0, le=10**9, description="Seconds before a closure or a jam is reported."
    )
    cars: float = Field(5, ge=0, le=40, description="Other cars per kilometre of lane.")
    start: str = Field(
        "centre", description="Where the vehicle starts: an address, X/Y in metres, or centre."
    )
    mass: OrUsual = Field(None, ge=100, le=10**5, description="The vehicle's, in kg.")
    height: OrUsual = Field(None, ge=0.5, le=5, description="The vehicle's, in metres.")
    torque: OrUsual = Field(None, gt=0, le=10**5, description="The engine's, in N m.")
    brakes: OrUsual = Field(None, gt=0, le=10**7, description="Their force, in N.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.seconds > MAX_SECONDS:
            raise InputError(
                f"a trial would last {self.seconds:,.0f} seconds, over the limit of "
                f"{MAX_SECONDS:,}; lower ticks or raise dynamism",
                setting="ticks",
            )
        if 0 < self.signal_period < LEAST_SIGNAL_PERIOD:
            raise InputError(
                f"signal_period should be 0 or at least {LEAST_SIGNAL_PERIOD} seconds, to leave "
                f"time for green before amber, not {self.signal_period:g}",
                setting="signal_period",
            )
        for name in ("gestation", "life"):
            if self.mission == "joy-ride" and getattr(self, name) != USUAL:
                raise InputError(f"a joy-ride has no jobs, and so no {name}", setting=name)
        model = self.vehicle
        for name, gives, least in (
            ("torque", model.acceleration, LEAST_ACCELERATION),
            ("brakes", model.deceleration, LEAST_DECELERATION),
        ):
            if gives < least:
                raise InputError(
                    f"{name} of {getattr(model, name):g} gives {model.mass:g} kg only "
                    f"{gives:.2g} m/s², and {least:g} is the least; raise {name} or lower mass",
                    setting=name,
                )
        return self

    @property
    def work(self) -> Mission:
        """The mission, with any gestation and life that were given in place of its own."""
        return self._with_spans(MISSIONS[self.mission])

    @property
    def vehicle(self) -> Model:
        usual = MODELS[self.mission]._asdict()
        return Model(*(getattr(self, name) or value for name, value in usual.items()))

    @property
    def seconds(self) -> float:
        """How long a trial lasts on the driver's clock."""
        return self.ticks * self.tick_seconds
