"""A replay's frames in little space: each text and shape is stored once, and then only changes."""

import json
import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from bdi_pomdp.common.errors import InputError, unknown
from bdi_pomdp.reports.replay import Deliberation, FlatShape, Frame, Replay, Track
from bdi_pomdp.reports.scene import GROUNDS, MARKERS, ROLES, Point, Shape

_LONGEST_TEXT = 80
# More markers than this are stored one by one, so that a change to one does not repeat the rest.
_FEW_MARKERS = 16


class Film:
    """Writes into a replay, and counts the bytes that are left."""

    def __init__(self, replay: Replay, size: int) -> None:
        self.replay, self.room = replay, size
        self._places: dict[str | Shape, int] = {}
        # What each track now shows, by its id.
        self._shown: dict[int, set[int]] = {}

    def add_frame(
        self,
        track: Track,
        time: float,
        reward: float,
        texts: Sequence[str],
        shapes: Iterable[Shape],
    ) -> None:
        """`texts` say what is being done, the goal and the plan."""
        shown = {self._place(piece) for shape in _hashable(shapes) for piece in _pieces(shape)}
        time, toggled = short(time), shown ^ self._shown.get(id(track), set())
        frames, (doing, goal, plan) = track.frames, map(self.text, texts)
        # What took no time, such as a free look, is never on the screen.
        if frames and frames[-1].time == time:
            self.room += len(json.dumps(frames[-1])) - 1
            toggled ^= set(frames.pop().toggled)
        frames.append(Frame(time, doing, short(reward), goal, plan, sorted(toggled)))
        self.room -= len(json.dumps(frames[-1]))
        self._shown[id(track)] = shown

    def drop_repeat(self, track: Track) -> None:
        """Take back the last frame if it changes nothing."""
        frames = track.frames
        if len(frames) > 1 and not frames[-1].toggled and frames[-1][1:-1] == frames[-2][1:-1]:
            self.room += len(json.dumps(frames.pop()))

    def add_deliberation(self, track: Track, deliberation: Deliberation) -> None:
        track.deliberations.append(deliberation)
        self.room -= len(json.dumps(deliberation))

    def text(self, text: str) -> int:
        return self._place(text if len(text) <= _LONGEST_TEXT else text[: _LONGEST_TEXT - 1] + "…")

    def _place(self, part: str | Shape) -> int:
        if (place := self._places.get(part)) is None:
            place = self._places[part] = len(self.replay.parts)
            self.replay.parts.append(part if isinstance(part, str) else _flatten(part))
            self.room -= len(json.dumps(self.replay.parts[-1]))
        return place


def flat_shapes(shapes: Iterable[Shape]) -> list[FlatShape]:
    return list(map(_flatten, _hashable(shapes)))


def short(number: float) -> float:
    """The number in few characters of JSON."""
    if not math.isfinite(number):
        raise InputError(f"a time, reward or coordinate should be finite, not {number}")
    rounded = round(float(number), 4)
    return int(rounded) if rounded.is_integer() else rounded


def _hashable(shapes: Iterable[Shape]) -> Iterator[Shape]:
    """The shapes that have points. A world may give them as plain tuples, lists or arrays."""
    for role, points, *label in shapes:
        if corners := _runs(points) if role in GROUNDS else tuple((x, y) for x, y in points):
            yield Shape(role, corners, *label)


def _runs(cells: Iterable[Point]) -> tuple[Point, ...]:
    """The first and the last cell of each unbroken run along a row."""
    points = np.array(cells if isinstance(cells, np.ndarray) else list(cells), float)
    if not len(points):
        return ()
    points = points[np.lexsort(points.T)]
    breaks = (np.diff(points, axis=0) != (1, 0)).any(axis=1)
    ends = np.hstack([points[np.append(True, breaks)], points[np.append(breaks, True)]])
    return tuple((x, y) for x, y in ends.reshape(-1, 2).tolist())


def _pieces(shape: Shape) -> list[Shape]:
    """The parts of a shape that may come and go by themselves."""
    role, points, label = shape
    if role in GROUNDS:
        return [Shape(role, points[at : at + 2]) for at in range(0, len(points), 2)]
    if role in MARKERS and len(points) > _FEW_MARKERS:
        return [Shape(role, (point,), label) for point in points]
    return [shape]


def _flatten(shape: Shape) -> FlatShape:
    if shape.role not in ROLES:
        raise InputError(f"in the scene: {unknown('role', shape.role, ROLES)}")
    numbers = (short(number) for x, y in shape.points for number in (x, y))
    return [shape.role, str(shape.label)[:_LONGEST_TEXT], *numbers]
