"""Tileworld's rules in plain Python. `engine` holds their compiled twin, tested equal to them."""

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

from bdi_pomdp.agents.capabilities import Measures
from bdi_pomdp.agents.learned import Explorer, Trace
from bdi_pomdp.agents.protocols import StrategyLike
from bdi_pomdp.agents.strategies import Rules
from bdi_pomdp.common.errors import InputError
from bdi_pomdp.worlds import streams
from bdi_pomdp.worlds.meta_model import MetaModel
from bdi_pomdp.worlds.streams import pick, pick_cell, scramble, uniform
from bdi_pomdp.worlds.tileworld import features as tile_features
from bdi_pomdp.worlds.tileworld import strategies
from bdi_pomdp.worlds.tileworld.geometry import MOVES, Cell, distance, moved, slipped
from bdi_pomdp.worlds.tileworld.meta_models import META_MODELS
from bdi_pomdp.worlds.tileworld.planner import Beliefs, ClosestHolePlanner, SeenHole
from bdi_pomdp.worlds.tileworld.scene import TileworldScene
from bdi_pomdp.worlds.tileworld.settings import TileworldSettings
from bdi_pomdp.worlds.tileworld.spells import PACES, next_spell, spell_from


class LiveHole(NamedTuple):
    cell: Cell
    born: int
    dies: int


class Tileworld:
    """Holes come and go on a grid, and the agent fills one by standing on it.

    An action is a move (dx, dy), and a percept holds the agent's cell and the holes in sight.

    Args:
        settings: those of docs/reference/worlds/tileworld.md, such as `grid` and `dynamism`.

    Example:
        >>> import bdi_pomdp as bp
        >>> world = bp.Tileworld(dynamism=1, planning_cost=0)
        >>> bp.Agent(world, "cautious").run()["effectiveness"] > 0.95
        True
    """

    Settings = TileworldSettings
    meta_models: ClassVar[Sequence[MetaModel]] = META_MODELS
    truncated = True
    # With K = 1, `sense` is `nearer-hole`. Tuning `survival` would overrun a learner's budget.
    candidates: ClassVar = {"sense:K": (2, 3, 4, 6, 8), "survival": ()}
    features = staticmethod(tile_features.features)

    def __init__(self, **settings: object) -> None:
        self.settings = TileworldSettings.read(settings)
        self._sight = self.settings.sight
        self.reset(0)

    def reset(self, seed: int) -> None:
        self._hole_key, self._slip_key, self._noise_key, self._pace_key = (
            scramble(int(seed), each)
            for each in (streams.HOLES, streams.SLIPS, streams.NOISE, PACES)
        )
        settings = self.settings
        self._spell = spell_from(0, 0, settings.dynamism, settings.spell, settings.ticks)
        self.time = self.filled = self.appeared = 0
        self.done = False
        self.holes: list[LiveHole] = []
        self.agent = pick_cell(self.settings.grid, uniform(scramble(int(seed), streams.START), 0))
        self._tick = self._reports = 0
        self._next_birth = pick(*self.settings.gestation, uniform(self._hole_key, 0))

    @property
    def reward(self) -> float:
        return self.filled * self.settings.score

    def look(self) -> Beliefs:
        """Fill the holes underfoot and report those in sight, as they are when the look begins."""
        settings, agent = self.settings, self.agent
        self._fill()
        reports = []
        for cell, born, _ in self.holes:
            if distance(agent, cell) > self._sight:
                continue
            if settings.noise:
                self._reports += 1
                if uniform(self._noise_key, 2 * self._reports) < settings.noise:
                    cell = pick_cell(settings.grid, uniform(self._noise_key, 2 * self._reports + 1))
            if cell != agent:
                reports.append(SeenHole(cell, self._tick - born))
        if settings.sensing_cost:
            self.wait(settings.sensing_cost)
        return Beliefs(agent, tuple(reports))

    def act(self, action: Cell) -> None:
        settings = self.settings
        if action not in MOVES:
            raise InputError(f"a move is (dx, dy), with each -1, 0 or 1, not {action!r}")
        chance = uniform(self._slip_key, 2 * self.time) if settings.determinism < 1 else 0
        if chance >= settings.determinism:
            action = slipped(action, uniform(self._slip_key, 2 * self.time + 1))
        self.agent = moved(self.agent, action, settings.grid)
        self.wait(1)
        self._fill()

    def wait(self, duration: float) -> None:
        """Let holes come and go."""
        settings, key = self.settings, self._hole_key
        self.time += int(duration)
        spell = self._spell
        while self.time >= spell.end and spell.end_tick < settings.ticks:
            chance, span = uniform(self._pace_key, spell.end_tick), settings.dynamism_range
            self._spell = spell = next_spell(spell, span, settings.spell, settings.ticks, chance)
        tick = spell.first_tick + (self.time - spell.start) * spell.dynamism
        self._tick = tick = min(tick, settings.ticks)
        self.done = tick == settings.ticks
        self.holes = holes = [hole for hole in self.holes if hole.dies > tick]
        while (born := self._next_birth) <= tick:
            draw = 3 * self.appeared
            dies = born + pick(*settings.life, uniform(key, draw + 1))
            if dies > tick:
                holes.append(LiveHole(pick_cell(settings.grid, uniform(key, draw + 2)), born, dies))
            self._next_birth += pick(*settings.gestation, uniform(key, draw + 3))
            self.appeared += 1

    def _fill(self) -> None:
        for hole in self.holes:
            if hole.cell == self.agent and not self.done:
                self.holes = [other for other in self.holes if other is not hole]
                self.filled += 1

    def planner(self) -> ClosestHolePlanner:
        return ClosestHolePlanner(self.settings)

    def measures(self) -> dict[str, float]:
        return {"effectiveness": self.filled / max(self.appeared, 1)}

    def rules(self) -> Rules:
        return strategies.rules(self.settings)

    @property
    def edges(self) -> dict[str, list[int]]:
        return tile_features.edges(self.settings)

    def scene(self) -> TileworldScene:
        return TileworldScene(self)

    def run_compiled(self, strategy: StrategyLike, seeds: Sequence[int]) -> Measures | None:
        """Each measure of each trial from the compiled engine, or None if it lacks the strategy."""
        from bdi_pomdp.worlds.tileworld import engine

        program = self._program(strategy)
        return None if program is None else engine.run(self.settings, program, seeds)

    def explore_compiled(
        self, explorer: Explorer, seeds: Sequence[int], cap: int, record: bool
    ) -> Trace | None:
        """What `agents.learned.explore` gives, from the compiled engine; or None, as above."""
        from bdi_pomdp.worlds.tileworld.learned_program import explore

        program = self._program(explorer)
        return None if program is None else explore(self.settings, program, seeds, cap, record)

    def _program(self, strategy: object) -> Any:
        from bdi_pomdp.worlds.tileworld.programs import program_for

        # A subclass may have changed the rules.
        return program_for(strategy) if type(self) is Tileworld else None
