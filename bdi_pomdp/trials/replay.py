"""Record one trial frame by frame, without changing it, in a bounded amount of space."""

import math
from collections import deque
from collections.abc import Iterable
from itertools import islice
from typing import cast

from bdi_pomdp.agents.capabilities import is_watchable
from bdi_pomdp.agents.cycle import Reasoner
from bdi_pomdp.agents.protocols import Action, Intention, Percept, StrategyLike
from bdi_pomdp.agents.simulation import AnyWorld, Simulation
from bdi_pomdp.agents.teams import MemberBody, Schedule, Team
from bdi_pomdp.reports.replay import Deliberation, Replay, Track
from bdi_pomdp.reports.scene import Scene, Shape
from bdi_pomdp.trials.film import Film, flat_shapes, short
from bdi_pomdp.trials.running import MAX_DECISIONS, trial_error

_ACTIONS_NAMED = 4
# A large team has many moments in a step, and frames closer than this would only fill the page.
_TEAM_FRAME_GAP = 0.25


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
        simulation, replay = Simulation(world, strategy, seed), Replay(begin=begin)
        film, scene = Film(replay, size), world.scene() if is_watchable(world) else None
        if scene is not None:
            replay.backdrop = flat_shapes(scene.backdrop())
            replay.legend = dict(getattr(scene, "legend", {}))
        if simulation.schedule is None:
            _SoloCamera(simulation.agents[0], replay, film, scene).run(simulation, end)
        else:
            _TeamCamera(simulation.schedule, film, scene).run(end)
        replay.end = min(float(world.time), end)
        replay.cut = not world.done and world.time < end
        replay.measures = {name: float(value) for name, value in simulation.measures().items()}
        return replay
    except (Exception, SystemExit) as error:
        raise trial_error(seed, error) from error


class _Witness:
    """Stands in for an agent's body, and notes what the agent is about before it spends time."""

    def __init__(self, agent: Reasoner, track: Track, film: Film, scene: Scene | None) -> None:
        self.agent, self.track, self._film, self._scene = agent, track, film, scene
        self._body, agent.body = agent.body, self  # type: ignore[assignment]
        self.doing, self.intention = "waiting", agent.intention
        self._counted = 0
        self._pursued: str | None = None

    def __getattr__(self, name: str) -> object:
        return getattr(self._body, name)

    def decide(self) -> None:
        intention = self.agent.intention
        self._pursued = str(intention.goal) if intention.plan else None
        self.agent.decide()

    def begin_look(self) -> bool:
        self.note("looking", self.agent.intention)
        return cast(MemberBody, self._body).begin_look()

    def look(self) -> Percept:
        self.note("looking", self.agent.intention)
        return self._body.look()

    def act(self, action: Action) -> bool | None:
        doing = "deliberating on the move" if self._deliberating() else "acting"
        now = self.agent.intention
        self.note(doing, Intention(now.goal, deque([action, *now.plan]), now.moves, now.age))
        return self._body.act(action)

    def wait(self, duration: float) -> None:
        doing = "deliberating" if self._deliberating() else "waiting"
        self.note(doing, self.agent.intention, duration)
        self._pass(duration)

    def note(self, doing: str, intention: Intention, lasting: float = 0) -> None:
        self.doing, self.intention = doing, intention

    def texts(self) -> tuple[str, str, str]:
        goal, plan = self.intention.goal, self.intention.plan
        described = f"{len(plan):,} action{'s' * (len(plan) > 1)}" if plan else "none"
        if plan and self._scene is None:
            named = ", ".join(map(str, islice(plan, _ACTIONS_NAMED)))
            described += f": {named}{', …' * (len(plan) > _ACTIONS_NAMED)}"
        return self.doing, "none" if goal is None else str(goal), described

    def _pass(self, duration: float) -> None:
        self._body.wait(duration)

    def _deliberating(self) -> bool:
        """Whether a deliberation is under way. One that has just begun is recorded."""
        agent, time, film = self.agent, self._body.time, self._film
        if agent.deliberations > self._counted:
            self._counted, duration = agent.deliberations, agent.planner.planning_cost
            began = agent.thinks_until - duration
            if time >= film.replay.begin:
                goal = str(agent.intention.goal)
                result = {None: "new", goal: "kept"}.get(self._pursued, "switched")
                noted = Deliberation(short(began), short(duration), result, film.text(goal))
                film.add_deliberation(self.track, noted)
        return bool(time < agent.thinks_until)


class _SoloCamera(_Witness):
    """Takes a frame of all that it notes."""

    def run(self, simulation: Simulation, end: float) -> None:
        if during_actions := getattr(self._scene, "during_actions", None):
            during_actions(self._note_again)
        for _ in simulation.decisions(MAX_DECISIONS):
            self.decide()
            if self._body.time >= end or self._film.room <= 0:
                break
        self.note("finished" if self._body.done else "stopped", self.agent.intention)

    def note(self, doing: str, intention: Intention, lasting: float = 0) -> None:
        super().note(doing, intention)
        world, agent = self._body, self.agent
        if world.time + lasting >= self._film.replay.begin or world.done:
            shapes = [] if self._scene is None else self._scene.frame(agent.beliefs, intention)
            self._film.add_frame(self.track, world.time, agent.reward, self.texts(), shapes)

    def _note_again(self) -> None:
        if self._film.room > 0:
            self.note(self.doing, self.intention)

    def _pass(self, duration: float) -> None:
        if getattr(self._scene, "divisible_waits", False):
            while duration > 1 and self._film.room > 0:
                self._body.wait(1)
                if self._body.done:
                    return
                duration -= 1
                self.note(self.doing, self.agent.intention)
        self._body.wait(duration)


class _TeamCamera:
    """Takes a frame of the world and of every member, once all have begun what they do next."""

    def __init__(self, schedule: Schedule, film: Film, scene: Scene | None) -> None:
        self._schedule, self._film, self._scene = schedule, film, scene
        self._witnesses = {
            agent: _Witness(agent, Track(str(agent.member)), film, scene)
            for agent in schedule.agents
        }
        film.replay.members = [witness.track for witness in self._witnesses.values()]

    def run(self, end: float) -> None:
        schedule, world, film = self._schedule, self._schedule.world, self._film
        is_divisible = getattr(self._scene, "divisible_waits", False)
        taken, decisions = -math.inf, 0
        while not world.done and world.time < end and film.room > 0 and decisions < MAX_DECISIONS:
            for agent in schedule.gather():
                self._witnesses[agent].decide()
                decisions += 1
            schedule.resume()
            latest = math.floor(schedule.now) + 1 if is_divisible else math.inf
            until = schedule.next_moment(latest)
            if until > max(film.replay.begin, taken + _TEAM_FRAME_GAP):
                self._take()
                taken = schedule.now
            schedule.advance(latest)
        for agent, witness in self._witnesses.items():
            witness.note("finished" if world.done else "stopped", agent.intention)
        self._take(is_last=True)

    def _take(self, is_last: bool = False) -> None:
        schedule, film, time = self._schedule, self._film, self._schedule.world.time
        draw_member = getattr(self._scene, "member_frame", lambda *_: ())
        for agent, witness in self._witnesses.items():
            if not agent.active:
                witness.note("out", Intention())
            shapes = draw_member(agent.member, agent.beliefs, witness.intention)
            film.add_frame(witness.track, time, 0, witness.texts(), shapes)
            film.drop_repeat(witness.track)
        doings = [witness.doing for witness in self._witnesses.values()]
        thinking = sum(doing.startswith("deliberating") for doing in doings)
        doing = f"{thinking} of {len(doings) - doings.count('out')} deliberating"
        if is_last:
            doing = "finished" if schedule.world.done else "stopped"
        reward = schedule.world.reward - schedule.paid
        film.add_frame(film.replay, time, reward, (doing, "", ""), self._common_shapes())

    def _common_shapes(self) -> Iterable[Shape]:
        first = next(iter(self._witnesses.values()))
        return self._scene.frame(first.agent.beliefs, first.intention) if self._scene else ()
