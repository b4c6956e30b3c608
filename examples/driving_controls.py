"""Drive the raw controls in Gymnasium: keep the lane, and take every right turn that is open.

Needs the extra `gymnasium`.
"""

import math

import bdi_pomdp as bp

WHEELBASE, FULL_LOCK = 2.8, 35


def drive(seen):
    """The pedal and the wheel, each from -1 to 1."""
    turn = next((way for way in ("right", "straight") if seen[f"{way}_open"]), "left")
    room = min(seen["car_ahead"], seen["pedestrian_ahead"]) - 7
    if seen["inside"]:
        speed, distance = 4, max(seen[f"{turn}_distance"], 4)
        bearing, heading = seen[f"{turn}_angle"], seen[f"{turn}_heading"]
        bearing = bearing if distance > 4 else heading
    else:
        if seen["red"] or seen["amber"] or not seen[f"{turn}_clear"]:
            room = min(room, seen["to_intersection"] - 4)
        speed, distance = min(seen["limit"] - 1, 4 + seen["to_intersection"] / 8), 12
        heading = -seen["angle"]
        bearing = heading - math.degrees(seen["offset"] / distance)
    curvature = math.radians(6 * bearing - 2 * heading) / distance
    wheel = math.degrees(math.atan(curvature * WHEELBASE)) / FULL_LOCK
    pedal = (min(speed, room / 2) - seen["speed"]) / 4
    return [max(-1, min(value, 1)) for value in (pedal, wheel)]


environment = bp.driving_environment(mission="joy-ride", ticks=180)
observation, info = environment.reset(seed=0)
truncated = False
while not truncated:
    seen = dict(zip(environment.observation_names, observation, strict=True))
    observation, reward, terminated, truncated, info = environment.step(drive(seen))
print(info["measures"])
print(environment.world.trace().tail())
