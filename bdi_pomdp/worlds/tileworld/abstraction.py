"""The paper's abstraction of Tileworld (section 4.2): ⟨closest hole, agent, intention⟩."""

from bdi_pomdp.agents.protocols import Intention
from bdi_pomdp.policies import features
from bdi_pomdp.policies.space import StateSpace
from bdi_pomdp.worlds.tileworld.geometry import Cell
from bdi_pomdp.worlds.tileworld.planner import Beliefs


def state_space(grid: int, symmetric: bool = True) -> StateSpace:
    """The intention varies slowest, since acting never changes it."""
    optional = {"intention": True, "agent": False, "closest": True}
    cells = [features.GridCell(name, grid, may_be_none) for name, may_be_none in optional.items()]
    return StateSpace(cells, symmetric)


def abstract(beliefs: Beliefs, intention: Intention) -> dict[str, Cell | None]:
    """The state that an agent with these beliefs is in."""
    goal = intention.goal
    return {"closest": beliefs.closest(goal), "agent": beliefs.agent, "intention": goal}


def grid_of(space: StateSpace) -> int | None:
    """The side of the grid, if this is the abstraction's space."""
    grid = getattr(space.features[0], "grid", None) if space.features else None
    return grid if grid and space.describe() == state_space(grid).describe() else None
