"""The agent's vehicle: the controls of the paper's table 2, and a kinematic bicycle model.

Places and directions are complex numbers, so that turning is multiplying. Units are SI, and angles
grow to the left.
"""

import cmath
import math
from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple

from bdi_pomdp.common.errors import InputError, unknown

# Seconds from one setting of the controls to the next.
PERIOD = 0.5
LENGTH, WIDTH, WHEELBASE = 4.5, 1.8, 2.8
FULL_LOCK = 35.0
# The most that the tyres give, and what they lose by rolling, in m/s².
GRIP, ROLLING = 9.0, 0.1
# Newtons at the road for each newton metre of the engine: one gear of 6 to 1, wheels of 0.3 m.
GEARING = 20.0
AIR_DENSITY, DRAG_COEFFICIENT = 1.2, 0.35

# "cruise", "straighten", or a pair such as ("gas", 40).
Control = str | tuple[str] | tuple[str, float]
_RANGES = {
    "gas": (0, 100, "percent"),
    "brake": (0, 100, "percent"),
    "steer": (-FULL_LOCK, FULL_LOCK, "degrees"),
}
_PLAIN = "cruise", "straighten"


class Model(NamedTuple):
    mass: float
    height: float
    torque: float
    brakes: float

    @property
    def acceleration(self) -> float:
        """At full gas, before rolling and the air take their part."""
        return min(self.torque * GEARING / self.mass, GRIP)

    @property
    def deceleration(self) -> float:
        return min(self.brakes / self.mass, GRIP)

    @property
    def drag(self) -> float:
        """The air slows the vehicle by this times the square of its speed."""
        return AIR_DENSITY * DRAG_COEFFICIENT * WIDTH * self.height / (2 * self.mass)

    @property
    def gentle(self) -> float:
        """The deceleration that others may expect of it."""
        return min(2.5, self.deceleration / 2)


@dataclass(slots=True)
class Vehicle:
    acceleration: float
    deceleration: float
    drag: float
    position: complex = 0j
    heading: complex = 1 + 0j
    speed: float = 0
    throttle: float = 0
    brake: float = 0
    wheel_angle: float = 0

    def apply(self, control: Control) -> None:
        """Set a control, which holds until it is set again. One foot works both pedals."""
        match control:
            case ("gas", percent):
                self.throttle, self.brake = float(percent), 0
            case ("brake", percent):
                self.throttle, self.brake = 0, float(percent)
            case ("steer", angle):
                self.wheel_angle = float(angle)
            case "straighten" | ("straighten",):
                self.wheel_angle = 0

    def move(self) -> float:
        """Go along an arc for one period, at a constant acceleration. Returns the arc's length."""
        speed = self.speed
        push = (self.throttle * self.acceleration - self.brake * self.deceleration) / 100
        push -= ROLLING + self.drag * speed * speed
        self.speed = max(speed + push * PERIOD, 0)
        if self.speed:
            distance = (speed + self.speed) * PERIOD / 2
        elif speed:
            distance = speed * speed / (-2 * push)
        else:
            return 0
        curvature = math.tan(math.radians(self.wheel_angle)) / WHEELBASE
        if abs(curvature) * speed * speed > GRIP:
            curvature = math.copysign(GRIP / (speed * speed), curvature)
        if half := curvature * distance / 2:
            swing = cmath.rect(1, half)
            self.position += self.heading * swing * distance * (math.sin(half) / half)
            self.heading *= swing * swing
        else:
            self.position += self.heading * distance
        return distance


def check_control(control: object) -> None:
    name, *values = control if isinstance(control, tuple | list) and control else (control,)
    if not isinstance(name, str):
        raise InputError(f'a control is a name or a pair such as ("gas", 40), not {control!r:.60}')
    if name in _RANGES:
        low, high, unit = _RANGES[name]
        value = values[0] if len(values) == 1 else None
        is_number = isinstance(value, float | Real) and not isinstance(value, bool)
        if not (is_number and low <= value <= high):  # type: ignore[operator]
            given = ", ".join(map(str if is_number else repr, values)) or "nothing"
            raise InputError(f"{name} takes {low:g} to {high:g} {unit}, not {given:.60}")
    elif name not in _PLAIN:
        raise InputError(unknown("control", name, [*_PLAIN, *_RANGES]))
    elif values:
        raise InputError(f"{name} takes no value, but was given {values[0]!r:.60}")
