"""The driving world's raw controls as a Gymnasium environment."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bdi_pomdp.common.errors import InputError, import_extra
from bdi_pomdp.worlds.driving.senses import Me, degrees
from bdi_pomdp.worlds.driving.vehicle import FULL_LOCK
from bdi_pomdp.worlds.driving.world import Driving

gymnasium: Any = import_extra("gymnasium", "gymnasium")

# A distance is cut off here, which also stands for nothing in sight.
FAR = 200.0
_FLAG, _ANGLE, _DISTANCE = (0, 1), (-180, 180), (0, FAR)
_TURNS = {"left": 90, "straight": 0, "right": -90}
_EXIT = {"open": _FLAG, "clear": _FLAG, "distance": _DISTANCE, "angle": _ANGLE, "heading": _ANGLE}
# Users keep agents that were trained on these, so their order and ranges must stay as they are.
_RANGES = {
    "speed": (0, 100),
    "limit": (0, 100),
    "wheel_angle": (-FULL_LOCK, FULL_LOCK),
    "inside": _FLAG,
    "lane": _FLAG,
    "offset": (-20, 20),
    "angle": _ANGLE,
    "to_intersection": _DISTANCE,
    "red": _FLAG,
    "amber": _FLAG,
    "car_ahead": _DISTANCE,
    "pedestrian_ahead": _DISTANCE,
    "job_distance": (0, 10 * FAR),
    "job_angle": _ANGLE,
    "job_ahead": _DISTANCE,
    **{f"{turn}_{part}": ends for turn in _TURNS for part, ends in _EXIT.items()},
}
_LOW, _HIGH = np.array(list(_RANGES.values()), np.float32).T.copy()

Observation = NDArray[np.float32]
Info = dict[str, object]


class DrivingEnv(gymnasium.Env):
    """`info` holds the counts of violations so far, and at the end the trial's `measures`."""

    observation_names = tuple(_RANGES)

    def __init__(self, world: Driving) -> None:
        self.world, self._was_reset = world, False
        self.action_space = gymnasium.spaces.Box(-1, 1, (2,), np.float32)
        self.observation_space = gymnasium.spaces.Box(_LOW, _HIGH)

    def reset(
        self, *, seed: int | None = None, options: Mapping[str, object] | None = None
    ) -> tuple[Observation, Info]:
        """A seed gives the world's trial of that seed."""
        if options:
            raise InputError("reset takes no options; give settings to driving_environment")
        super().reset(seed=seed)
        self.world.reset(int(self.np_random.integers(2**32)) if seed is None else seed)
        self._was_reset = True
        return self._observation(), dict(self.world.streets.violations)

    def step(self, action: ArrayLike) -> tuple[Observation, float, bool, bool, Info]:
        world = self.world
        if world.done or not self._was_reset:
            raise gymnasium.error.ResetNeeded("the trial is not under way; call reset")
        (pedal, wheel), before = _checked(action), world.reward
        pedals = ("gas", 100 * pedal) if pedal >= 0 else ("brake", -100 * pedal)
        world.control(pedals, ("steer", FULL_LOCK * wheel))
        info: Info = dict(world.streets.violations)
        if world.done:
            info["measures"] = {name: float(value) for name, value in world.measures().items()}
        return self._observation(), float(world.reward - before), False, world.done, info

    def _observation(self) -> Observation:
        senses, wheel_angle = self.world.senses, self.world.streets.vehicle.wheel_angle
        me, signal = senses.me(), senses.signal()
        values = [
            *(me.speed, me.limit, wheel_angle, me.inside, me.lane, me.offset),
            *(math.degrees(me.angle), me.to_intersection, signal == "red", signal == "amber"),
            *(senses.car_ahead(me), senses.pedestrian_ahead(me), *self._job(me), *self._exits(me)),
        ]
        return np.clip(np.array(values, np.float32), _LOW, _HIGH)

    def _job(self, me: Me) -> tuple[float, float, float]:
        """The nearest stop that can be made now."""
        world = self.world
        jobs = world.jobs.now()
        doors = [job.destination for job in jobs if job.aboard] or [job.origin for job in jobs]
        if not doors:
            return math.inf, 0, math.inf
        seen = min(map(world.senses.building, doors), key=abs)
        here = (at for way, at in map(world.buildings.door, doors) if way.number == me.segment)
        ahead = min((at - me.along for at in here if at > me.along - 1), default=math.inf)
        return abs(seen), degrees(seen), ahead

    def _exits(self, me: Me) -> list[float]:
        """For each turn, the exit that is nearest to it, if one is within 45 degrees."""
        streets, own = self.world.streets, self.world.streets.way
        exits = [(math.degrees(own.turn_to(way)), way) for way in streets.layout.exits(own)]
        values: list[float] = []
        for wanted in _TURNS.values():
            turn, way = min(exits, key=lambda each: abs(each[0] - wanted))
            if abs(turn - wanted) > 45:
                values += 0, 0, FAR, 0, 0
                continue
            mouth, direction, *_, clear = self.world.senses.opening(me, way.number, 0)
            is_open = not streets.is_barred(way)
            values += is_open, clear, abs(mouth), degrees(mouth), degrees(direction)
        return values


def _checked(action: ArrayLike) -> tuple[float, float]:
    try:
        pedal, wheel = map(float, np.asarray(action, float).reshape(2))
    except (TypeError, ValueError):
        shown = " ".join(repr(action).split())
        raise InputError(f"an action is two numbers, (pedal, wheel), not {shown:.60}") from None
    for name, value in ("pedal", pedal), ("wheel", wheel):
        if not -1 <= value <= 1:
            raise InputError(f"the {name} should be from -1 to 1, not {value}")
    return pedal, wheel
