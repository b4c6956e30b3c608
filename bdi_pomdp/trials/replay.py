"""Record one trial frame by frame, without changing it, in a bounded amount of space."""

import json
import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

from bdi_pomdp.agents.cycle import Agent
from bdi_pomdp.agents.protocols import Intention, World
from bdi_pomdp.common.errors import InputError, unknown
from bdi_pomdp.reports.scene import LINES, MARKERS, Shape
from bdi_pomdp.trials.running import fresh, trial_error

_LONGEST_TEXT = 80
_ACTIONS_NAMED = 4


class Frame(NamedTuple):
    """How things stand at a time. Texts and shapes are places in `Replay.parts`."""

    time: float
    doing: int
    reward: float
    goal: int
    plan: int
    toggled: list[int]
    """The shapes that came or went since the frame before."""


class Deliberation(NamedTuple):
    time: float
    duration: float
    result: str
    """`new` if there was no plan; otherwise the goal was `kept` or `switched`."""
    goal: int


@dataclass
class Replay:
    """One agent's trial from `begin` to `end`. A frame holds until the next."""

    begin: float
    end: float = 0
    cut: bool = False
    """Whether the recording ended because it was full."""
    frames: list[Frame] = field(default_factory=list)
    deliberations: list[Deliberation] = field(default_factory=list)
    parts: list[Any] = field(default_factory=list)
    """Each distinct text, and each distinct shape as [role, label, x, y, x, y, ...]."""
    backdrop: list[list[Any]] = field(default_factory=list)
    legend: dict[str, str] = field(default_factory=dict)
    measures: dict[str, float] = field(default_factory=dict)


def record(
    world: World, strategy: Any, seed: int, *, begin: float, end: float, size: int
) -> Replay:
    """Run the trial that `run_trials` would, until `end` or until the JSON fills `size` bytes."""
    camera = _Camera(world, Replay(begin), size)
    try:
        return camera.film(strategy, seed, end)
    except Exception as error:
        raise trial_error(seed, error) from error


class _Camera:
    """Stands in for the world, and takes a frame whenever the agent is about to spend time."""

    def __init__(self, world: Any, replay: Replay, size: int) -> None:
        self._world, self._replay, self._room = world, replay, size
        self._places: dict[str | Shape, int] = {}
        self._shown: set[int] = set()
        self._counted, self._thinks_until = 0, -math.inf
        self._pursued: str | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._world, name)

    def film(self, strategy: Any, seed: int, end: float) -> Replay:
        world, replay = self._world, self._replay
        self._agent = agent = Agent(self, fresh(strategy), seed=seed)  # type: ignore[arg-type]
        self._scene = world.scene() if hasattr(world, "scene") else None
        if self._scene is not None:
            replay.backdrop = list(map(_flatten, _hashable(self._scene.backdrop())))
            replay.legend = dict(getattr(self._scene, "legend", {}))
        while not world.done and world.time < end and self._room > 0:
            self._pursued = str(agent.intention.goal) if agent.intention.plan else None
            agent.step()
        self._take("finished" if world.done else "stopped", agent.intention)
        replay.end = min(float(world.time), end)
        replay.cut = not world.done and world.time < end
        replay.measures = {name: float(value) for name, value in agent.measures().items()}
        return replay

    def look(self) -> Any:
        self._take("looking", self._agent.intention)
        return self._world.look()

    def act(self, action: Any) -> Any:
        doing = "deliberating on the move" if self._deliberating() else "acting"
        now = self._agent.intention
        self._take(doing, Intention(now.goal, deque([action, *now.plan]), now.moves, now.age))
        return self._world.act(action)

    def wait(self, duration: float) -> None:
        doing = "deliberating" if self._deliberating() else "waiting"
        self._take(doing, self._agent.intention, duration)
        if getattr(self._scene, "divisible_waits", False):
            while duration > 1 and self._room > 0:
                self._world.wait(1)
                if self._world.done:
                    return
                duration -= 1
                self._take(doing, self._agent.intention)
        self._world.wait(duration)

    def _deliberating(self) -> bool:
        """Whether a deliberation is under way. One that has just begun is recorded."""
        agent, time = self._agent, self._world.time
        if agent.deliberations > self._counted:
            self._counted, duration = agent.deliberations, agent.planner.planning_cost
            self._thinks_until = time + duration
            if time >= self._replay.begin:
                goal = str(agent.intention.goal)
                result = {None: "new", goal: "kept"}.get(self._pursued, "switched")
                noted = Deliberation(_short(time), _short(duration), result, self._text(goal))
                self._replay.deliberations.append(noted)
                self._room -= len(json.dumps(noted))
        return bool(time < self._thinks_until)

    def _take(self, doing: str, intention: Intention, lasting: float = 0) -> None:
        world, frames = self._world, self._replay.frames
        if world.time + lasting < self._replay.begin and not world.done:
            return
        shapes = [] if self._scene is None else self._scene.frame(self._agent.beliefs, intention)
        shown = {self._place(shape) for shape in _hashable(shapes)}
        time, toggled = _short(world.time), shown ^ self._shown
        # What took no time, such as a free look, is never on the screen.
        if frames and frames[-1].time == time:
            self._room += len(json.dumps(frames[-1])) - 1
            toggled ^= set(frames.pop().toggled)
        goal = "none" if intention.goal is None else str(intention.goal)
        texts = self._text(goal), self._text(self._describe(intention.plan))
        frames.append(Frame(time, self._text(doing), _short(world.reward), *texts, sorted(toggled)))
        self._room -= len(json.dumps(frames[-1]))
        self._shown = shown

    def _describe(self, plan: deque[Any]) -> str:
        if not plan:
            return "none"
        count = f"{len(plan):,} action{'s' * (len(plan) > 1)}"
        if self._scene is not None:
            return count
        named = ", ".join(map(str, islice(plan, _ACTIONS_NAMED)))
        return f"{count}: {named}{', …' * (len(plan) > _ACTIONS_NAMED)}"

    def _text(self, text: str) -> int:
        return self._place(text if len(text) <= _LONGEST_TEXT else text[: _LONGEST_TEXT - 1] + "…")

    def _place(self, part: str | Shape) -> int:
        if (place := self._places.get(part)) is None:
            place = self._places[part] = len(self._replay.parts)
            self._replay.parts.append(part if isinstance(part, str) else _flatten(part))
            self._room -= len(json.dumps(self._replay.parts[-1]))
        return place


def _hashable(shapes: Iterable[Any]) -> Iterator[Shape]:
    """The shapes that have points. A world may give them as plain tuples, lists or arrays."""
    for role, points, *label in shapes:
        if corners := tuple(map(tuple, points)):
            yield Shape(role, corners, *label)


def _flatten(shape: Shape) -> list[Any]:
    if shape.role not in MARKERS + LINES:
        raise InputError(f"in the scene: {unknown('role', shape.role, MARKERS + LINES)}")
    numbers = (_short(number) for x, y in shape.points for number in (x, y))
    return [shape.role, str(shape.label)[:_LONGEST_TEXT], *numbers]


def _short(number: float) -> float:
    """The number in few characters of JSON."""
    if not math.isfinite(number):
        raise InputError(f"a time, reward or coordinate should be finite, not {number}")
    rounded = round(float(number), 4)
    return int(rounded) if rounded.is_integer() else rounded
