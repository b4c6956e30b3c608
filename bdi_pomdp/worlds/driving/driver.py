"""The stock driver. It follows its lane and takes the turn that it is told, by percepts alone."""

import cmath
import math
from typing import NamedTuple

from bdi_pomdp.worlds.driving.cars import SHORT_OF_LINE, SPACING, stopping_distance
from bdi_pomdp.worlds.driving.layout import LEAST_LENGTH, STRAIGHT
from bdi_pomdp.worlds.driving.pedestrians import SHORT_OF_CROSSING
from bdi_pomdp.worlds.driving.senses import Me, Opening, Senses
from bdi_pomdp.worlds.driving.vehicle import FULL_LOCK, PERIOD, ROLLING, WHEELBASE, Control, Model

# Times the limit that it drives with a siren.
HASTE = 1.5
TURNING_SPEED, U_TURN_SPEED = 4.5, 3.0
# A turn of more radians than this needs the middle of the junction, so far past its exit.
U_TURN, U_TURN_DEPTH = 2.6, 10.0
# Metres ahead that it steers for at the least, and periods of travel.
LEAST_AIM, AIM_PERIODS = 5.0, 3.0


class Order(NamedTuple):
    """With no turn, the driver stops at the next junction."""

    turn: int | None = None
    lane: int = 0
    halt: float = math.inf
    """Where to stop: metres along the road turned into, or with no turn along this one."""


class Driver:
    def __init__(self, model: Model, siren: bool) -> None:
        self._siren, self._haste = siren, HASTE if siren else 1
        self._acceleration, self._deceleration = model.acceleration, model.deceleration
        self._drag, self._gentle = model.drag, model.gentle
        # The next street may be as short as any, and the driver must be able to stop in it.
        self._crossing_speed = self._safe_speed(LEAST_LENGTH - 2 * SHORT_OF_LINE, 0)

    def must_choose(self, speed: float, to_intersection: float) -> bool:
        """Whether it is about to brake for the junction, for want of a turn."""
        return to_intersection < stopping_distance(speed, self._gentle) + speed * PERIOD + SPACING

    def drive(self, senses: Senses, order: Order) -> tuple[Control, Control]:
        me = senses.me()
        top, turn = me.limit * self._haste, order.turn
        if me.inside:
            opening = senses.opening(me, senses.exits()[0] if turn is None else turn, order.lane)
            room = abs(opening.mouth) + min(opening.free - SPACING, order.halt)
            top, curvature = min(top, self._turning_speed(opening)), _turning(opening, me.speed)
        else:
            room = min(
                senses.car_ahead(me) - SPACING, senses.pedestrian_ahead(me) - SHORT_OF_CROSSING
            )
            if turn is None:
                room = min(room, me.to_intersection - SHORT_OF_LINE, order.halt - me.along)
            elif self.must_choose(me.speed, me.to_intersection):
                opening = senses.opening(me, turn, order.lane)
                top = min(top, self._approach_speed(me, opening))
                room = min(room, self._room_at_junction(me, opening, senses.signal(), order.halt))
            aim = _aim(me.speed)
            curvature = _curvature(math.atan2(-me.offset, aim) - me.angle, -me.angle, aim)
        angle = math.degrees(math.atan(curvature * WHEELBASE))
        steer = "steer", max(min(angle, FULL_LOCK), -FULL_LOCK)
        return self._pedal(me.speed, min(top, self._safe_speed(room, me.speed))), steer

    def _room_at_junction(self, me: Me, opening: Opening, signal: str | None, halt: float) -> float:
        can_stop = me.speed**2 < 1.6 * self._deceleration * (me.to_intersection - 1)
        held = signal in ("red", "amber") and not self._siren
        if (held or not opening.clear) and can_stop:
            return me.to_intersection - SHORT_OF_LINE
        beyond = max(abs(opening.mouth), me.to_intersection)
        return beyond + min(opening.free - SPACING, halt)

    def _approach_speed(self, me: Me, opening: Opening) -> float:
        speed = self._turning_speed(opening)
        room = me.to_intersection + speed * speed / (2 * self._gentle) - speed * PERIOD
        return max(speed, self._safe_speed(room, me.speed))

    def _turning_speed(self, opening: Opening) -> float:
        turn = abs(cmath.phase(opening.direction))
        speed = U_TURN_SPEED if turn > U_TURN else TURNING_SPEED if turn > STRAIGHT else math.inf
        return min(speed, self._crossing_speed, opening.limit * self._haste)

    def _safe_speed(self, room: float, speed: float) -> float:
        """The highest speed, a period from now, from which gentle braking stops within the room."""
        lag, room = self._gentle * PERIOD / 2, room - speed * PERIOD / 2
        return math.sqrt(lag * lag + 2 * self._gentle * room) - lag if room > 0.2 else 0

    def _pedal(self, speed: float, wanted: float) -> Control:
        if not wanted:
            return "brake", 100
        push = (wanted - speed) / PERIOD + ROLLING + self._drag * speed * speed
        if push > 0:
            return "gas", min(100 * push / self._acceleration, 100)
        return "brake", min(-100 * push / self._deceleration, 100)


def _aim(speed: float) -> float:
    return max(LEAST_AIM, AIM_PERIODS * PERIOD * speed)


def _turning(opening: Opening, speed: float) -> float:
    mouth, direction = opening.mouth, opening.direction
    turn, ahead = cmath.phase(direction), (mouth / direction).real
    if abs(turn) > U_TURN:
        return 0 if ahead < U_TURN_DEPTH else math.inf
    target = mouth + direction * max(_aim(speed) - abs(mouth), 0)
    return _curvature(cmath.phase(target), turn, abs(target))


def _curvature(bearing: float, turn: float, distance: float) -> float:
    """That of the cubic which leaves along the heading, and meets a target at the given turn."""
    return (6 * bearing - 2 * turn) / distance
