"""The agents `age-aware` and `adaptive`, which follow an `AgeTable`."""

from bdi_pomdp.agents.protocols import Intention
from bdi_pomdp.policies.age_table import AgeTable
from bdi_pomdp.worlds.tileworld.geometry import distance, shared_view
from bdi_pomdp.worlds.tileworld.planner import Beliefs


class FollowAges:
    """With a table for each of several dynamisms, it counts new holes to choose among them.

    `sight` and `costs`, those of planning and of sensing, are facts about the agent itself.
    """

    def __init__(self, table: AgeTable, sight: int, costs: tuple[int, int]) -> None:
        self.table, self.sight, self.costs = table, sight, costs
        self._pace = table.pace_estimator()
        self._looks = True
        self._last_look: Beliefs | None = None
        self._steps = 0

    def should_look(self, beliefs: Beliefs, intention: Intention) -> bool:
        self._looks = self.table.should_look(len(intention.plan), self._pace.dynamism)
        return self._looks

    def reconsider(self, beliefs: Beliefs, intention: Intention) -> bool:
        deliberates = False
        if self._looks:
            if self.table.edges:
                self._count_new_holes(beliefs)
            closest = beliefs.closest(intention.goal)
            goal = intention.goal if intention.plan else None
            deliberates = self.table.reconsider(
                closest=closest,
                agent=beliefs.agent,
                intention=goal,
                closest_age=beliefs.age_at(closest),
                intention_age=beliefs.age_at(goal),
                dynamism=self._pace.dynamism,
            )
        planning, sensing = self.costs
        self._steps += 1 + sensing * self._looks + planning * (deliberates and bool(beliefs.holes))
        return deliberates

    def _count_new_holes(self, now: Beliefs) -> None:
        """A hole is new if the last look had its cell in view, and empty. Ages play no part."""
        if last := self._last_look:
            cells = (hole.cell for hole in now.holes if not last.has_hole_at(hole.cell))
            new = sum(distance(last.agent, cell) <= self.sight for cell in cells)
            share = shared_view(last.agent, now.agent, self.sight, self.table.grid)
            self._pace.observe(new, self._steps * share)
        self._last_look, self._steps = now, 0
