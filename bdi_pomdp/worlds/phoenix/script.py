"""A trial's weather and ignitions: those of the user's script, and random ones for the rest."""

import math
import warnings
from collections.abc import Iterator, Mapping
from itertools import count
from numbers import Real
from statistics import NormalDist
from typing import NamedTuple

from bdi_pomdp.common.errors import Give, InputError, Note, unknown
from bdi_pomdp.worlds.phoenix.fire import Event, Weather
from bdi_pomdp.worlds.phoenix.settings import STEP_MINUTES, PhoenixSettings
from bdi_pomdp.worlds.phoenix.terrain import Terrain
from bdi_pomdp.worlds.streams import scramble, uniform

WEATHER, IGNITIONS = range(2)
LIMITS = {"minute": 10**9, "wind_speed": 100, "wind_from": 360, "moisture": 100}
COLUMNS = (*LIMITS, "x", "y", "note")
_POINTS = "n nne ne ene e ese se sse s ssw sw wsw w wnw nw nnw"
COMPASS = {point: 22.5 * at for at, point in enumerate(_POINTS.split())}
COMPASS |= {"north": 0, "east": 90, "south": 180, "west": 270}
MAX_SCRIPT_BYTES = 10**7

# Each with its place, for messages.
Rows = Iterator[tuple[str, Mapping[str, object]]]


class Script(NamedTuple):
    """Both lists are in order, by the world's minutes."""

    weather: list[tuple[float, dict[str, float]]]
    ignitions: list[tuple[float, int]]


def read_script(settings: PhoenixSettings, terrain: Terrain) -> Script:
    script, given, latest = Script([], []), settings.script, 0.0
    if given is None:
        return script
    for place, row in _file_rows(given) if isinstance(given, str) else _dict_rows(given):
        try:
            latest = _add(script, row, latest, terrain)
        except InputError as error:
            raise InputError(f"{place}: {error}", setting="script") from None
    if not (script.weather or script.ignitions):
        raise InputError("the script has no events; add some, or leave it out", setting="script")
    if latest > 60 * settings.hours:
        cause = f"the script runs to minute {latest:g}, but a trial ends at {60 * settings.hours:g}"
        warnings.warn(Note(cause, remedies=[Give("hours", "N")]), stacklevel=2)
    if script.weather:
        settings.note_unused(("wind_period", "wind_shift"), "the script sets the weather")
    if script.ignitions:
        settings.note_unused(("fires",), "the script starts the fires")
    return script


def _file_rows(path: str) -> Rows:
    # These bring pandas, which a worker need not load.
    from bdi_pomdp.formats.cells import cell_text, folded
    from bdi_pomdp.formats.csv_tables import csv_sheet
    from bdi_pomdp.formats.text import SAVE_AS_UTF8, read_text

    text = read_text(path, limit=MAX_SCRIPT_BYTES, remedy=SAVE_AS_UTF8)
    sheet = csv_sheet(text, path, labels=COLUMNS, numbers=())
    names = [folded(name) for name in sheet.header]
    for name in filter(None, names):
        if name not in COLUMNS:
            raise InputError(f"{sheet.header_place}: {unknown('column', name, COLUMNS)}")
        if names.count(name) > 1:
            raise InputError(f"{sheet.header_place}: two columns are named {name!r}; keep one")
    sheet.column("minute")
    for line, *cells in sheet.rows.astype(object).fillna("").itertuples():
        row = {
            name: text if math.isnan(number := sheet.number(text)) else number
            for name, text in zip(names, map(cell_text, cells), strict=True)
            if text
        }
        yield f"{sheet.row_place} {line}", row


def _dict_rows(script: Mapping[object, object]) -> Rows:
    for minute, rows in script.items():
        for row in rows if isinstance(rows, list | tuple) else [rows]:
            if not isinstance(row, Mapping) or "minute" in row:
                raise InputError(
                    "the script should be a dict by minute, such as {0: {'x': 5, 'y': 9}}, "
                    f"but has {minute!r}: {row!r:.60}",
                    setting="script",
                )
            # JSON and TOML keep their keys as text.
            is_numeral = isinstance(minute, str) and minute.replace(".", "", 1).isdecimal()
            number = float(str(minute)) if is_numeral else minute
            yield f"the script, at minute {minute}", {"minute": number, **row}


def _add(script: Script, row: Mapping[str, object], latest: float, terrain: Terrain) -> float:
    """Add a row's events, and return its minute."""
    limits = LIMITS | {"x": terrain.width - 1, "y": terrain.height - 1}
    for name in row:
        if name not in COLUMNS:
            raise InputError(unknown("column", name, COLUMNS))
    values = {name: _number(name, row[name], most) for name, most in limits.items() if name in row}
    if not values:
        return latest
    if (minute := values.pop("minute", None)) is None:
        raise InputError("the minute is missing")
    if minute < latest:
        raise InputError(f"minute {minute:g} comes after minute {latest:g}; put them in order")
    if "x" in values or "y" in values:
        x, y = values.pop("x", 0.5), values.pop("y", 0.5)
        if x % 1 or y % 1:
            raise InputError("a fire needs both x and y, as whole numbers of cells")
        if terrain.burn[cell := terrain.cell(int(x), int(y))] == math.inf:
            raise InputError(f"a fire cannot start at x {x:g}, y {y:g}, which is water or rock")
        script.ignitions.append((minute, cell))
    if values:
        script.weather.append((minute, values))
    return minute


def _number(name: str, value: object, most: float) -> float:
    is_point = name == "wind_from" and isinstance(value, str)
    number = COMPASS.get(str(value).strip().casefold()) if is_point else value
    if not (isinstance(number, Real) and 0 <= float(number) <= most):
        wanted = f"a number from 0 to {most:,}" + ", or a point such as NW" * (name == "wind_from")
        shown = f"{value:g}" if isinstance(value, float) else f"{value!r:.40}"
        raise InputError(f"{name} should be {wanted}, not {shown}")
    return float(number)


def trial_events(
    settings: PhoenixSettings, script: Script, terrain: Terrain, seed: int
) -> tuple[Weather, list[Event]]:
    """The first weather, and all that follows, in order."""
    winds, sparks = scramble(seed, WEATHER), scramble(seed, IGNITIONS)
    first = weather = Weather(settings.wind_speed, 360 * uniform(winds, 0), settings.moisture)
    timed: list[tuple[float, Weather | int]] = []
    for minute, change in script.weather or _wind_shifts(settings, first, winds):
        timed.append((minute, weather := weather._replace(**change)))
    timed += script.ignitions or _lightning(settings, terrain, sparks)
    events = [Event(minute / STEP_MINUTES / settings.dynamism, what) for minute, what in timed]
    return first, sorted(events, key=lambda event: event.time)


def _wind_shifts(
    settings: PhoenixSettings, first: Weather, key: int
) -> Iterator[tuple[float, dict[str, float]]]:
    minute, bearing = 0.0, first.wind_from
    for number in count(1, 3):
        gap, turn, gust = (uniform(key, number + draw) for draw in range(3))
        minute -= settings.wind_period * math.log1p(-gap)
        if minute >= 60 * settings.hours:
            return
        bearing = (bearing + settings.wind_shift * NormalDist().inv_cdf(turn or 0.5)) % 360
        yield minute, {"wind_from": bearing, "wind_speed": settings.wind_speed * (0.5 + gust)}


def _lightning(settings: PhoenixSettings, terrain: Terrain, key: int) -> list[tuple[float, int]]:
    """One fire at the start, and the others in the first half of the trial."""
    return [
        (
            30 * settings.hours * uniform(key, 2 * number) if number else 0,
            int(terrain.tinder[int(len(terrain.tinder) * uniform(key, 2 * number + 1))]),
        )
        for number in range(settings.fires)
    ]
