"""What happens by itself: storms, orders and bombs. All are drawn before the trial starts."""

import math
import random
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.worlds.streams import pick
from bdi_pomdp.worlds.truckworld.maps import Map, Road
from bdi_pomdp.worlds.truckworld.settings import DAY, TruckworldSettings, hour_of

MAX_EVENTS = 200_000
STORM_TICKS, DRYING_TICKS = (20, 60), 30
# Storms are nine times as likely at the peak hour as twelve hours later.
PEAK_HOUR, SWING = 16, 0.8


class Storm(NamedTuple):
    place: str
    begins: float
    ends: float


class Order(NamedTuple):
    """What the dispatcher announces. If there are boxes, the crate is in one of them."""

    crate: str
    origin: str
    destination: str
    offered: float
    deadline: float
    boxes: tuple[str, ...] = ()


class Closed(NamedTuple):
    """The dispatcher's word that an order is delivered or overdue."""

    crate: str


class Weather:
    """The storms that have begun. Each wets the roads that meet at its place."""

    def __init__(self, settings: TruckworldSettings) -> None:
        self._drying = DRYING_TICKS / settings.dynamism
        self._mud_life = settings.mud_life / settings.dynamism
        self._rain_ends: dict[str, float] = {}

    def add(self, storm: Storm) -> None:
        self._rain_ends[storm.place] = max(self.rain_ends(storm.place), storm.ends)

    def rain_ends(self, place: str) -> float:
        return self._rain_ends.get(place, -math.inf)

    def is_wet(self, road: Road, time: float) -> bool:
        return time < max(map(self.rain_ends, road.ends)) + self._drying

    def is_muddy(self, road: Road, time: float) -> bool:
        return road.dirt and time < max(map(self.rain_ends, road.ends)) + self._mud_life


def storms(map: Map, settings: TruckworldSettings, dice: random.Random) -> Iterator[Storm]:
    """A Poisson process, thinned by the hour. It starts early, so that dawn may find mud."""
    pace, places = settings.dynamism, list(map.places)
    shares = list(accumulate(place.rain for place in map.places.values()))
    start = -(STORM_TICKS[1] + settings.mud_life) / pace
    peak_rate = settings.storms * shares[-1] * pace / DAY * (1 + SWING)
    for time in _arrivals(peak_rate, start, settings.minutes, dice):
        likelihood = 1 + SWING * math.cos(2 * math.pi * (hour_of(time) - PEAK_HOUR) / 24)
        if dice.random() * (1 + SWING) < likelihood:
            (place,) = dice.choices(places, cum_weights=shares)
            yield Storm(place, time, time + pick(*STORM_TICKS, dice.random()) / pace)


def bombs(
    map: Map, settings: TruckworldSettings, dice: random.Random
) -> Iterator[tuple[float, str]]:
    places = list(map.places)
    rate = settings.bombs * len(places) * settings.dynamism / DAY
    for time in _arrivals(rate, 0, settings.minutes, dice):
        yield time, places[pick(0, len(places) - 1, dice.random())]


def orders(
    map: Map, settings: TruckworldSettings, dice: random.Random
) -> Iterator[tuple[Order, int | None]]:
    """Each order, still without names, and which of two boxes its crate is in, if in any."""
    places, time = list(map.places), 0.0
    while time < settings.minutes:
        one, other, life, boxed, box, gap = (dice.random() for _ in range(6))
        origin = pick(0, len(places) - 1, one)
        destination = (origin + pick(1, len(places) - 1, other)) % len(places)
        deadline = time + pick(*settings.life, life) / settings.dynamism
        order = Order("", places[origin], places[destination], time, deadline)
        yield order, pick(0, 1, box) if boxed < settings.boxed else None
        time += pick(*settings.gestation, gap) / settings.dynamism


def check_event_count(map: Map, settings: TruckworldSettings) -> None:
    ticks = settings.minutes * settings.dynamism
    rain = sum(place.rain for place in map.places.values())
    expected = {
        "storms": settings.storms * rain * (ticks + settings.mud_life) / DAY,
        "bombs": settings.bombs * len(map.places) * ticks / DAY,
        "orders": 2 * ticks / sum(settings.gestation),
    }
    for name, count in expected.items():
        if count > MAX_EVENTS:
            raise InputError(
                f"a trial would have about {count:,.0f} {name}, over the limit of "
                f"{MAX_EVENTS:,}; lower minutes or dynamism",
                setting="minutes",
            )


def _arrivals(rate: float, start: float, end: float, dice: random.Random) -> Iterator[float]:
    time = start
    while rate and (time := time + dice.expovariate(rate)) < end:
        yield time
