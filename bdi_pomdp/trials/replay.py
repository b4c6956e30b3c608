"""Record one trial frame by frame, without changing it, in a bounded amount of space."""

import json
import math
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice

from bdi_pomdp.agents.capabilities import is_watchable
from bdi_pomdp.agents.protocols import Action, Intention, Percept, StrategyLike
from bdi_pomdp.agents.simulation import AnyWorld, Simulation, Team
from bdi_pomdp.common.errors import InputError, unknown
from bdi_pomdp.reports.replay import Deliberation, FlatShape, Frame, Replay
from bdi_pomdp.reports.scene import ROLES, Shape
from bdi_pomdp.trials.running import MAX_DECISIONS, trial_error

_LONGEST_TEXT = 80
_ACTIONS_NAMED = 4


def record(
    world: AnyWorld,
    strategy: StrategyLike | Team,
    seed: int,
    *,
    begin: float,
    end: float,
    size: int,
) -> Replay:
    """Run the trial that `run_trials` would, until `end` or until the JSON fills `size` bytes."""
    try:
        return _Camera(Simulation(world, strategy, seed), Replay(begin), size).film(end)
    except (Exception, SystemExit) as error:
        raise trial_error(seed, error) from error


class _Camera:
    """Stands in for the first agent's body, and takes a frame before it spends any time."""

    def __init__(self, simulation: Simulation, replay: Replay, size: int) -> None:
        self._simulation, self._replay, self._room = simulation, replay, size
        self._agent, world = simulation.agents[0], simulation.world
        self._body, self._agent.body = self._agent.body, self  # type: ignore[assignment]
        self._scene = world.scene() if is_watchable(world) else None
        self._places: dict[str | Shape, int] = {}
        self._shown: set[int] = set()
        self._counted = 0
        self._pursued: str | None = None

    def __getattr__(self, name: str) -> object:
        return getattr(self._body, name)

    def film(self, end: float) -> Replay:
        world, replay = self._simulation.world, self._replay
        if self._scene is not None:
            replay.backdrop = list(map(_flatten, _hashable(self._scene.backdrop())))
            replay.legend = dict(getattr(self._scene, "legend", {}))
        for agent in self._simulation.decisions(MAX_DECISIONS):
            if agent is self._agent:
                self._pursued = str(agent.intention.goal) if agent.intention.plan else None
            agent.decide()
            if world.time >= end or self._room <= 0:
                break
        self._take("finished" if world.done else "stopped", self._agent.intention)
        replay.end = min(float(world.time), end)
        replay.cut = not world.done and world.time < end
        replay.measures = {k: float(value) for k, value in self._simulation.measures().items()}
        return replay

    def look(self) -> Percept:
        self._take("looking", self._agent.intention)
        return self._body.look()

    def act(self, action: Action) -> bool | None:
        doing = "deliberating on the move" if self._deliberating() else "acting"
        now = self._agent.intention
        self._take(doing, Intention(now.goal, deque([action, *now.plan]), now.moves, now.age))
        return self._body.act(action)

    def wait(self, duration: float) -> None:
        doing = "deliberating" if self._deliberating() else "waiting"
        self._take(doing, self._agent.intention, duration)
        if getattr(self._scene, "divisible_waits", False):
            while duration > 1 and self._room > 0:
                self._body.wait(1)
                if self._body.done:
                    return
                duration -= 1
                self._take(doing, self._agent.intention)
        self._body.wait(duration)

    def _deliberating(self) -> bool:
        """Whether a deliberation is under way. One that has just begun is recorded."""
        agent, time = self._agent, self._body.time
        if agent.deliberations > self._counted:
            self._counted, duration = agent.deliberations, agent.planner.planning_cost
            began = agent.thinks_until - duration
            if time >= self._replay.begin:
                goal = str(agent.intention.goal)
                result = {None: "new", goal: "kept"}.get(self._pursued, "switched")
                noted = Deliberation(_short(began), _short(duration), result, self._text(goal))
                self._replay.deliberations.append(noted)
                self._room -= len(json.dumps(noted))
        return bool(time < agent.thinks_until)

    def _take(self, doing: str, intention: Intention, lasting: float = 0) -> None:
        world, frames = self._body, self._replay.frames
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
        reward = _short(self._agent.reward)
        frames.append(Frame(time, self._text(doing), reward, *texts, sorted(toggled)))
        self._room -= len(json.dumps(frames[-1]))
        self._shown = shown

    def _describe(self, plan: deque[Action]) -> str:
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


def _hashable(shapes: Iterable[Shape]) -> Iterator[Shape]:
    """The shapes that have points. A world may give them as plain tuples, lists or arrays."""
    for role, points, *label in shapes:
        if corners := tuple((x, y) for x, y in points):
            yield Shape(role, corners, *label)


def _flatten(shape: Shape) -> FlatShape:
    if shape.role not in ROLES:
        raise InputError(f"in the scene: {unknown('role', shape.role, ROLES)}")
    numbers = (_short(number) for x, y in shape.points for number in (x, y))
    return [shape.role, str(shape.label)[:_LONGEST_TEXT], *numbers]


def _short(number: float) -> float:
    """The number in few characters of JSON."""
    if not math.isfinite(number):
        raise InputError(f"a time, reward or coordinate should be finite, not {number}")
    rounded = round(float(number), 4)
    return int(rounded) if rounded.is_integer() else rounded
